"""Times a sweep of 100 jobs on Texas with default logging: python -m scripts.benchmark.sweep [OVERRIDE ...]"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from lvngsl.store.results import find_results

SWEEP = ["-m", "dataset=texas", "rewiring=none,lvn,fosr,gtr", "seed=range(25)", "split.count=5", "device=cpu"]


def time_sweep(directory: Path, *overrides: str) -> float:
    command = [sys.executable, "-m", "lvngsl.train", *SWEEP, *sys.argv[1:], f"output_dir={directory}", *overrides]
    start = time.perf_counter()
    subprocess.run([*command, "quiet=true"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        time_sweep(Path(scratch, "warm"), "seed=0", "split.count=2")  # compiles the kernels
        elapsed = {}
        for cores in 1, 2:
            directory = Path(scratch, str(cores))
            elapsed[cores] = time_sweep(directory, f"workers={cores}")
            training = sum(result.seconds for result in find_results(directory)) / cores
            print(f"{cores} core(s): {elapsed[cores]:.1f} s, {1 - training / elapsed[cores]:.1%} outside training")
        print(f"Two cores give {elapsed[1] / elapsed[2]:.2f} times one. A rerun takes {time_sweep(directory):.1f} s.")


if __name__ == "__main__":
    main()
