"""``lvngsl-data``: lists the datasets, and downloads them in advance for machines without network access."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from lvngsl.errors import UserError


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    common = argparse.ArgumentParser(add_help=False)
    default = os.environ.get("LVNGSL_DATA", "data")
    common.add_argument("--data-dir", type=Path, default=default, help="a PyG root (default: LVNGSL_DATA, or data)")
    parser = argparse.ArgumentParser(prog="lvngsl-data", description="List datasets, or download and check them.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("list", parents=[common], help="show which datasets are on disk")
    fetch = commands.add_parser("fetch", parents=[common], help="download what is missing, and read it as a check")
    fetch.add_argument("names", nargs="+", metavar="NAME", help="a name that dataset= takes, tu:NAME, or all")
    return parser.parse_args(argv)


def list_downloads(data_dir: Path) -> dict[str, tuple[str, Path]]:
    """Return the task and the directory of raw files for each downloadable dataset."""
    from lvngsl.data.benchmarks import NODE_BENCHMARKS, TU_NAMES
    from lvngsl.data.catalogue import MOLECULE_BENCHMARKS

    graph_datasets = {name: ("graph", data_dir / directory / "raw") for name, directory in TU_NAMES.items()}
    graph_datasets |= {name: ("graph", source.get_directory(data_dir)) for name, source in MOLECULE_BENCHMARKS.items()}
    return graph_datasets | {name: ("node", data_dir / directory) for name, (_, directory) in NODE_BENCHMARKS.items()}


def fetch_dataset(name: str, data_dir: Path) -> str:
    from lvngsl.data import TU, named
    from lvngsl.store.cache import Cache

    source = TU(name.removeprefix("tu:")) if name.startswith("tu:") else named(name)
    with tempfile.TemporaryDirectory() as cache_directory:
        dataset = source.load(data_dir, Cache(Path(cache_directory)))
    outputs = f"{dataset.num_classes} classes" if dataset.values is None else f"{dataset.values.shape[1]} target(s)"
    return f"{len(dataset.graphs):,} graph(s), {dataset.graphs.num_nodes:,} nodes, {outputs}"


def main(argv: Sequence[str] | None = None) -> None:
    options = parse_arguments(argv)
    data_dir = options.data_dir.expanduser().absolute()
    downloads, failed = list_downloads(data_dir), []
    if options.command == "list":
        for name, (task, directory) in downloads.items():
            print(f"{name:20}{task:7}{'present' if any(directory.glob('*')) else 'missing':9}{directory}")
        return
    for name in downloads if "all" in options.names else options.names:
        try:
            print(f"{name}: {fetch_dataset(name, data_dir)}", flush=True)
        except UserError as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed.append(name)
    if failed:
        sys.exit(f"error: Could not fetch {', '.join(failed)}.")


if __name__ == "__main__":
    main()
