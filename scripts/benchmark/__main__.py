"""Time lvngsl beside stock PyG, on one core and in one run. Use an idle machine.

    python -m scripts.benchmark                                 # the two GCN tables
    python -m scripts.benchmark models rewiring
    python -m scripts.benchmark --case "dataset=cora model=gat model.heads=8"

Epoch times are milliseconds per split, and include validation.
"""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from lvngsl.errors import UserError, exit_on_user_error
from scripts.benchmark import stopwatch, timing
from scripts.benchmark.commands import time_commands
from scripts.benchmark.output import Row, print_table
from scripts.benchmark.timing import Case

GRAPH_DATASETS = ["mutag", "enzymes", "proteins", "imdb_binary", "reddit_binary", "collab"]
SUITE = ["mutag", "enzymes", "proteins", "imdb_binary", "nci1", "cora", "citeseer", "pubmed", "texas", "wisconsin"]
SMALL_SUITE = [name for name in SUITE if name not in ("nci1", "pubmed")]
BACKBONES = ["gin", "sage", "cheb", "rgcn", "rgin", "sgc", "appnp", "gat", "gatv2"]
REWIRING_OVERRIDES = {
    "fosr": "",
    "sdrf": "",
    "borf": "",
    "digl": "rewiring.alpha=0.1 rewiring.eps=0.05",
    "gtr": "rewiring.num_edges=20",
    "laser": "",
    "panda": "",
    "lvn_directed": "",
}
LEARNERS = ["vngsl", "idgl", "gen", "prognn", "lds", "geom_gcn", "fastgcn"]
LOOPS: dict[str, Callable[..., Any]] = {
    "lvngsl": timing.set_up_lvngsl_epoch,
    "usual": timing.set_up_stock_epoch,
    "careful": partial(timing.set_up_stock_epoch, careful=True),
    "products alone": timing.set_up_products,
}


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options

    def measure_papers(self) -> Iterator[Row]:
        """The GCN of protocol=lvn_paper."""
        for dataset in self._select_datasets(SUITE):
            yield self.compare_loops(f"dataset={dataset}", ("usual", "careful", "products alone"))

    def measure_default(self) -> Iterator[Row]:
        """The GCN of protocol=standard."""
        for dataset in self._select_datasets(SUITE):
            yield self.compare_loops(f"dataset={dataset} protocol=standard")

    def measure_models(self) -> Iterator[Row]:
        """The other backbones under protocol=standard: geometric means over the datasets, and the worst of them."""
        for model in BACKBONES:
            cases = (f"dataset={name} model={model} protocol=standard" for name in self._select_datasets(SMALL_SUITE))
            rows = list(map(self.compare_loops, cases))
            ratios = [row["vs usual"] for row in rows]
            product_ratios = [row["lvngsl"] / row["products alone"] for row in rows if row["products alone"]]
            yield {
                "model": model,
                "mean vs usual": statistics.geometric_mean(ratios),
                "worst vs usual": min(ratios),
                "mean over products": statistics.geometric_mean(product_ratios) if product_ratios else None,
                "worst over products": max(product_ratios, default=None),
            }

    def measure_methods(self) -> Iterator[Row]:
        """The rewirings that change the network, under protocol=lvn_paper."""
        for dataset in self._select_datasets(["mutag", "enzymes", "cora"]):
            for rewiring in ["lvn", "panda", "laser"] + ["last_layer_fa"] * (dataset in GRAPH_DATASETS):
                yield self.compare_loops(f"dataset={dataset} rewiring={rewiring}", ("usual",))

    def measure_shapes(self) -> Iterator[Row]:
        """The default GCN with other sizes and blocks."""
        changes = ["width=16", "width=95", "width=235", "width=512", "depth=8", "norm=layer", "activation=gelu"]
        for dataset in self._select_datasets(["enzymes", "chameleon_filtered"]):
            for change in changes:
                yield self.compare_loops(f"dataset={dataset} model.{change} protocol=standard")

    def measure_learners(self) -> Iterator[Row]:
        """Structure learners on the public split, beside a GCN of VN-GSL's size."""
        for dataset in self._select_datasets(["cora", "pubmed"]):
            base = f"dataset={dataset} split=public protocol=citation"
            vngsl = self._create_case(f"{base} model=vngsl").compose_plan()[0].resolve_defaults().model
            gcn = self._create_case(f"{base} model.width={vngsl.width} model.depth={vngsl.depth}")
            for model in LEARNERS:
                if dataset == "cora" or model not in ("prognn", "lds"):
                    cases = {"lvngsl": self._create_case(f"{base} model={model}"), "gcn": gcn}
                    setups = {name: partial(timing.set_up_lvngsl_epoch, case) for name, case in cases.items()}
                    ours, plain = stopwatch.time_interleaved(setups, self.options.seconds).values()
                    row: Row = {"dataset": dataset, "model": model, "peak MB": round(ours.peak_mb)}
                    yield row | {"lvngsl": 1000 * ours.seconds, "over gcn": ours.seconds / plain.seconds}

    def measure_rewiring(self) -> Iterator[Row]:
        """CPU seconds to rewire a whole dataset, the peak memory, and the time of 300 epochs of the usual loop."""
        for dataset in self._select_datasets([*GRAPH_DATASETS, "cora"]):
            timings = {
                name: stopwatch.time_once(
                    timing.time_rewiring, self._create_case(f"dataset={dataset} rewiring={name} {extra}")
                )
                for name, extra in REWIRING_OVERRIDES.items()
            }
            row: Row = {"dataset": dataset} | {name: measurement.seconds for name, measurement in timings.items()}
            row["peak MB"] = round(max(measurement.peak_mb for measurement in timings.values()))
            row["300 epochs"] = 300 * self._time_usual_epoch(dataset)
            yield row

    def measure_loading(self) -> Iterator[Row]:
        """CPU seconds to read a dataset from its raw files, and then from the cache."""
        for dataset in self._select_datasets(["collab", "reddit_binary", "pubmed"]):
            with tempfile.TemporaryDirectory() as cache:
                load = partial(
                    stopwatch.time_once, timing.time_loading, self._create_case(f"dataset={dataset}"), Path(cache)
                )
                first, again = load(), load()
            yield {"dataset": dataset, "first": first.seconds, "peak MB": round(first.peak_mb), "again": again.seconds}

    def measure_commands(self) -> Iterator[Row]:
        """Whole commands on one core, beside the same number of epochs of the usual loop and nothing else."""
        for index, dataset in enumerate(self._select_datasets(["mutag", "cora"])):
            usual = self._time_usual_epoch(dataset)
            yield from time_commands(dataset, ["device=cpu", *self.options.set], usual, all_interfaces=index == 0)

    def measure_padding(self) -> Iterator[Row]:
        """The percentage of rows that are padding when 50 splits are stacked, as on a GPU."""
        for dataset in self._select_datasets(["proteins", "reddit_binary"]):
            yield {
                "dataset": dataset,
                "%": 100 * timing.compute_padding_fraction(self._create_case(f"dataset={dataset}")),
            }

    def compare_loops(self, overrides: str, reference_loops: tuple[str, ...] = ("usual", "products alone")) -> Row:
        setups = {name: partial(LOOPS[name], self._create_case(overrides)) for name in ("lvngsl", *reference_loops)}
        timings = stopwatch.time_interleaved(setups, self.options.seconds)
        row: Row = {"case": overrides.removeprefix("dataset="), "peak MB": round(timings["lvngsl"].peak_mb)}
        row |= {name: 1000 * measurement.seconds for name, measurement in timings.items()}
        return row | {
            f"vs {name}": row[name] / row["lvngsl"] for name in ("usual", "careful") if name in reference_loops
        }

    def _time_usual_epoch(self, dataset: str) -> float:
        setup = partial(timing.set_up_stock_epoch, self._create_case(f"dataset={dataset}"), is_whole=True)
        return stopwatch.time_interleaved({"usual": setup}, self.options.seconds)["usual"].seconds

    def _create_case(self, overrides: str) -> Case:
        return Case(("device=cpu", *self.options.set, *overrides.split()), self.options.max_arcs)

    def _select_datasets(self, defaults: list[str]) -> list[str]:
        return self.options.datasets or defaults


def main() -> None:
    tables = [
        "papers",
        "default",
        "models",
        "methods",
        "shapes",
        "learners",
        "rewiring",
        "loading",
        "commands",
        "padding",
    ]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {', '.join(tables)}")
    parser.add_argument("--case", action="append", default=[], help="lvngsl-train overrides for a custom row")
    parser.add_argument("--datasets", nargs="+", help="replace each table's default datasets")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="an override for every row")
    parser.add_argument("--seconds", type=float, default=1.5, help="duration of each measurement")
    parser.add_argument("--max-arcs", type=int, default=500_000, help="epochs of larger sets use every k-th graph")
    options = parser.parse_args()
    benchmark = Benchmark(options)
    with exit_on_user_error():
        if unknown := set(options.tables) - set(tables):
            raise UserError(f"There is no table '{unknown.pop()}'. Choose from: {', '.join(tables)}.")
        for name in options.tables or ([] if options.case else ["papers", "default"]):
            table = getattr(benchmark, f"measure_{name}")
            print_table(f"{name}: {table.__doc__}", table())
        if options.case:
            print_table("cases", map(benchmark.compare_loops, options.case))


if __name__ == "__main__":
    main()
