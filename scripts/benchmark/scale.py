"""Measure LVN on random graphs from CSV: ``python -m scripts.benchmark.scale [NODES ...] [KEY=VALUE ...]``.

A graph has ten edges per node, text ids, 16 features and 4 classes. Each measurement runs in a new process.
"""

import os
import subprocess
import sys
import tempfile
from multiprocessing import Process
from pathlib import Path

_READ = """
from pathlib import Path
from lvngsl.data import Files
from lvngsl.store.cache import Cache
Files("nodes.csv", "edges.csv").load(Path(), Cache(Path("reading")))
"""
_TRAIN = "dataset=files dataset.nodes=nodes.csv dataset.edges=edges.csv rewiring=lvn split.count=1 train.max_epochs=3"
_RUNTIME = "workers=1 device=cpu logger=none quiet=true"


def write_graph(directory: str, node_count: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    rng = np.random.default_rng(0)
    ids, labels = pa.array([f"user{index}" for index in range(node_count)]), rng.integers(4, size=node_count)
    features = {f"f{column}": (rng.normal(size=node_count) + (labels == column % 4)).round(4) for column in range(16)}
    pyarrow.csv.write_csv(pa.table({"id": ids, "label": labels, **features}), Path(directory, "nodes.csv"))
    sources, targets = rng.integers(node_count, size=(2, 10 * node_count))
    pyarrow.csv.write_csv(
        pa.table({"source": ids.take(sources), "target": ids.take(targets)}), Path(directory, "edges.csv")
    )


def measure_process(directory: str, *arguments: str) -> str:
    child = subprocess.Popen([sys.executable, *arguments], cwd=directory, stdout=sys.stderr)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return f"{usage.ru_utime + usage.ru_stime:.0f} CPU s, {peak / 1e9:.2f} GB"


def main() -> None:
    settings = [argument for argument in sys.argv[1:] if "=" in argument]
    for node_count in [int(argument) for argument in sys.argv[1:] if "=" not in argument] or [100_000, 1_000_000]:
        with tempfile.TemporaryDirectory() as directory:
            writer = Process(
                target=write_graph, args=(directory, node_count)
            )  # a child inherits its parent's peak memory
            writer.start()
            writer.join()
            reading = measure_process(directory, "-c", _READ)
            total = measure_process(directory, "-m", "lvngsl.train", *_TRAIN.split(), *_RUNTIME.split(), *settings)
        print(f"{node_count:,} nodes. Reading: {reading}. Reading, rewiring and training: {total}.", flush=True)


if __name__ == "__main__":
    main()
