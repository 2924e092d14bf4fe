"""Wall time of whole commands, including start-up and logging."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lvngsl.store.results import find_results

_TRAIN = [sys.executable, "-m", "lvngsl.train", "protocol=lvn_paper", "quiet=true", "workers=1"]
_ONE_EPOCH = ["split.count=1", "train.max_epochs=1"]
_PYTHON = """
import sys, lvngsl
lvngsl.run(sys.argv[1], protocol="lvn_paper", output_dir=sys.argv[2], cache_dir=sys.argv[3], workers=1, quiet=True)
"""


def time_commands(
    dataset: str, overrides: list[str], usual_epoch_seconds: float, all_interfaces: bool
) -> Iterator[dict[str, Any]]:
    """A cold command compiles the kernels and reads the raw files. The others find both cached."""
    with tempfile.TemporaryDirectory() as scratch:
        train = [*_TRAIN, *overrides, f"dataset={dataset}", f"cache_dir='{scratch}/cache'"]
        commands = {
            "one epoch, cold, default protocol": [*train, *_ONE_EPOCH, "protocol=standard"],
            "one epoch, cold": [*train, *_ONE_EPOCH],
            "one epoch": [*train, *_ONE_EPOCH],
            "50 splits": train,
        }
        if all_interfaces:
            commands["sweep of 5 x 10 splits"] = [*train, "seed=1,2,3,4,5", "split.count=10", "-m"]
            commands["50 splits from Python"] = []
        for index, (name, command) in enumerate(commands.items()):
            directory = f"{scratch}/{index}"
            if "cold" in name:
                shutil.rmtree(f"{scratch}/cache", ignore_errors=True)
            if command:
                command = [*command[:3], f"output_dir='{directory}'", *command[3:]]
            start = time.time()
            arguments = command or [sys.executable, "-c", _PYTHON, dataset, directory, f"{scratch}/cache"]
            environment = os.environ | {"NUMBA_CACHE_DIR": f"{scratch}/cache/kernels", "WANDB_MODE": "offline"}
            subprocess.run(arguments, env=environment, check=True, capture_output=True)
            row: dict[str, Any] = {"dataset": dataset, "command": name, "seconds": time.time() - start}
            results = list(find_results(Path(directory)))
            if len(results) == 1:
                (file,) = Path(directory).rglob("split_*.json")
                row["result stored after"] = file.stat().st_mtime - start
            else:
                epochs = sum(result.epochs for result in results)
                row |= {"epochs": epochs, "vs usual": usual_epoch_seconds * epochs / row["seconds"]}
            yield row
