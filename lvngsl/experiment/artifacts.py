"""The files that ``keep_weights``, ``keep_predictions`` and ``keep_graph`` put beside a result."""

import dataclasses
import functools
import sys
from pathlib import Path

import safetensors.torch
import xxhash

from lvngsl.data.dataset import Dataset
from lvngsl.data.splits import Split
from lvngsl.experiment.runtime import Runtime
from lvngsl.spreadsheet import escape_formula
from lvngsl.store.results import GRAPH_SUFFIX, PREDICTIONS_SUFFIX, WEIGHTS_SUFFIX, Result, ResultDirectory
from lvngsl.training.stack import Stack

_KEEP_SETTINGS = {WEIGHTS_SUFFIX: "keep_weights", PREDICTIONS_SUFFIX: "keep_predictions", GRAPH_SUFFIX: "keep_graph"}


def get_requested_suffixes(runtime: Runtime) -> list[str]:
    return [suffix for suffix, setting in _KEEP_SETTINGS.items() if getattr(runtime, setting)]


def report_escaped_names(runtime: Runtime, dataset: Dataset) -> None:
    """Print a notice if the requested CSV files will differ from the dataset in any id or class name."""
    if (runtime.keep_predictions or runtime.keep_graph) and (names := _find_escaped_names(dataset)):
        _print_escape_notice(len(names), names[0])


def _find_escaped_names(dataset: Dataset) -> list[str]:
    return [name for names in dataset.names for name in names or () if escape_formula(name) != name]


@functools.cache  # a sweep opens an experiment for every configuration
def _print_escape_notice(name_count: int, example: str) -> None:
    print(
        f"A spreadsheet would run {name_count:,} id(s) or class name(s), such as {example!r}, as formulas, so the CSV "
        "files give them a leading apostrophe. A .parquet file beside each CSV file has the exact names.",
        file=sys.stderr,
    )


def get_suffixes_to_write(runtime: Runtime, directory: ResultDirectory, result: Result) -> set[str]:
    """Return the requested suffixes, and those already on disk, which retraining makes stale."""
    existing = [suffix for suffix in _KEEP_SETTINGS if directory.get_path(result.split, suffix).exists()]
    return {*get_requested_suffixes(runtime), *existing} if result.status == "ok" else set()


def attach_digests(result: Result, files: dict[str, bytes]) -> Result:
    """Return ``result`` with the digest of each of ``files``, by suffix, in its provenance."""
    digests = {suffix: xxhash.xxh3_64_hexdigest(content) for suffix, content in files.items()}
    return dataclasses.replace(result, provenance=result.provenance | {"file_digests": digests})


def drop_damaged_results(
    results: dict[int, Result], directory: ResultDirectory, suffixes: list[str]
) -> dict[int, Result]:
    """Return the ``results`` whose files with ``suffixes`` are intact. The other splits are trained again."""

    def has_intact_files(result: Result) -> bool:
        digests = result.provenance.get("file_digests", {})
        return all(_is_intact(directory.get_path(result.split, suffix), digests.get(suffix)) for suffix in suffixes)

    return {split: result for split, result in results.items() if result.status != "ok" or has_intact_files(result)}


def _is_intact(path: Path, digest: str | None) -> bool:
    """Release 0.1 stored no ``digest``, so its files are checked only for truncation."""
    content = path.read_bytes()
    if digest is not None:
        return xxhash.xxh3_64_hexdigest(content) == digest
    if path.suffix == ".csv":
        return content.endswith(b"\n")
    try:
        safetensors.deserialize(content)
    except safetensors.SafetensorError:
        return False
    return True


def serialize_artifacts(suffixes: set[str], stack: Stack, split: Split, dataset: Dataset) -> dict[str, bytes]:
    """Return the content of each file of a stack of one, by suffix."""
    files = {}
    if WEIGHTS_SUFFIX in suffixes:
        weights = {name: value.cpu().contiguous() for name, value in stack.best_weights.items()}
        files[WEIGHTS_SUFFIX] = safetensors.torch.save(weights)
    if suffixes - {WEIGHTS_SUFFIX}:
        from lvngsl.experiment import exports
        from lvngsl.report.splits_csv import write_csv  # both import pandas

        network, tables = stack.get_best_network(), {}
        if PREDICTIONS_SUFFIX in suffixes:
            tables[PREDICTIONS_SUFFIX] = exports.build_prediction_table(stack, network, split, dataset)
        if GRAPH_SUFFIX in suffixes:
            tables[GRAPH_SUFFIX] = exports.build_edge_table(stack, network, dataset)
        files |= {suffix: write_csv(table).encode() for suffix, table in tables.items()}
        if _find_escaped_names(dataset):
            files |= {suffix.replace(".csv", ".parquet"): table.to_parquet() for suffix, table in tables.items()}
    return files
