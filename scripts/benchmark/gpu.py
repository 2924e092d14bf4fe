"""Time lvngsl on a GPU beside the usual PyG loop on the same card. Use an idle machine.

    python -m scripts.benchmark.gpu                   # every table
    python -m scripts.benchmark.gpu gcn
    python -m scripts.benchmark.gpu --case "dataset=actor model=sage"

Epoch times are milliseconds per split, with 50 splits stacked, and include validation.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from lvngsl.errors import UserError, exit_on_user_error
from lvngsl.launch.summary import Summary
from lvngsl.store.results import find_results
from scripts.benchmark import stopwatch, timing
from scripts.benchmark.output import Row, print_table

_DATASETS = ["mutag", "proteins", "imdb_binary", "reddit_binary", "texas", "cora", "pubmed"]
_OTHER_CASES = [
    "dataset=mutag rewiring=lvn",
    "dataset=mutag rewiring=panda",
    "dataset=enzymes model=gin model.width=100",
    "dataset=squirrel",
    "dataset=citeseer model=sage",
    "dataset=cora model=gat",
    "dataset=cora model=vngsl",
]
_NO_STOPPING = "train.patience=1000000", "train.max_epochs=1000000"


def time_epochs(overrides: str, seconds: float) -> Row:
    def create_case(*extra: str) -> timing.Case:
        return timing.Case(("device=cuda", *_NO_STOPPING, *extra, *overrides.split()), max_arcs=sys.maxsize)

    setups: dict[str, stopwatch.Setup] = {
        "triton": partial(timing.set_up_lvngsl_epoch, create_case("kernels=triton")),
        "portable": partial(timing.set_up_lvngsl_epoch, create_case("kernels=false")),
        "usual": partial(timing.set_up_stock_epoch, create_case()),
    }
    row: Row = {"case": overrides.removeprefix("dataset=")}
    for name, setup in setups.items():
        row[name] = 1000 * stopwatch.time_in_process(setup, seconds)
        torch.cuda.empty_cache()
    return row | {"vs usual": row["usual"] / row["triton"]}


def time_commands(dataset: str) -> Iterator[Row]:
    """The first command fills the caches. The second must give the same scores, and the CPU's similar ones."""
    with tempfile.TemporaryDirectory() as scratch:
        scores = []
        for index, device in enumerate(["cuda", "cuda", "cpu"]):
            output_directory = Path(scratch, str(index))
            overrides = f"dataset={dataset}", f"device={device}", f"output_dir='{output_directory}'", "quiet=true"
            cache_override = f"cache_dir='{scratch}/cache'"
            command = [
                sys.executable,
                "-m",
                "lvngsl.train",
                *overrides,
                "protocol=lvn_paper",
                "kernels=triton",
                cache_override,
            ]
            start = time.perf_counter()
            subprocess.run(command, env=os.environ | {"WANDB_MODE": "offline"}, check=True, stdout=subprocess.DEVNULL)
            row: Row = {"dataset": dataset, "device": device, "seconds": time.perf_counter() - start}
            results = list(find_results(output_directory))
            scores.append([(result.test_acc, result.curves) for result in results])
            yield row | {"training seconds": sum(result.seconds for result in results), "scores": str(Summary(results))}
        if scores[0] != scores[1]:
            raise UserError(f"Two runs of dataset={dataset} on the GPU gave different results.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help="any of gcn, others, commands")
    parser.add_argument("--case", action="append", default=[], help="lvngsl-train overrides for a custom row")
    parser.add_argument("--seconds", type=float, default=1.0, help="duration of each measurement")
    options = parser.parse_args()
    time_case = partial(time_epochs, seconds=options.seconds)
    tables: dict[str, Iterator[Row]] = {
        "gcn": (time_case(f"dataset={dataset}") for dataset in _DATASETS),
        "others": map(time_case, _OTHER_CASES),
        "commands": (row for dataset in ("mutag", "cora") for row in time_commands(dataset)),
        "cases": map(time_case, options.case),
    }
    with exit_on_user_error():
        if not torch.cuda.is_available():
            raise UserError("This benchmark needs a GPU, and torch finds none. For the CPU, run make benchmark.")
        if unknown := set(options.tables) - set(tables):
            raise UserError(f"There is no table '{unknown.pop()}'. Choose from: gcn, others, commands.")
        for name in options.tables + ["cases"] * bool(options.case) or ["gcn", "others", "commands"]:
            print_table(f"{name}: {torch.cuda.get_device_name()}, torch {torch.__version__}", tables[name])


if __name__ == "__main__":
    main()
