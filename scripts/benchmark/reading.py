"""Compare loading an edge list with ``pandas.read_csv``: ``python -m scripts.benchmark.reading [ROWS ...] [text]``.

The graph has ten rows per node, and integer ids or, with ``text``, ids such as ``user7``. Loading includes matching
the ids, symmetrising the graph and writing the cache. Each figure is the best of three new processes, without imports.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import lvngsl.data.readers.dispatch  # noqa: F401  (imported before the timer starts)
from lvngsl.data import Files
from lvngsl.store.cache import Cache


def write_graph(directory: Path, row_count: int, has_text_ids: bool) -> None:
    rng, node_count = np.random.default_rng(0), row_count // 10
    ids = pa.array([f"user{index}" for index in range(node_count)] if has_text_ids else np.arange(node_count))
    sources, targets = rng.integers(node_count, size=(2, row_count))
    nodes = pa.table({"id": ids, "label": rng.integers(4, size=node_count)})
    for name, table in (
        ("nodes", nodes),
        ("edges", pa.table({"source": ids.take(sources), "target": ids.take(targets)})),
    ):
        pyarrow.csv.write_csv(table, directory / f"{name}.csv", pyarrow.csv.WriteOptions(quoting_style="none"))


def measure_reader(directory: Path, reader: str) -> tuple[float, float]:
    """Return the CPU seconds, and the growth of the peak memory in MB."""
    start_time, start_peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if reader == "pandas":
        pd.read_csv(directory / "edges.csv")
    else:
        with tempfile.TemporaryDirectory() as cache_directory:
            Files(directory / "nodes.csv", directory / "edges.csv").load(directory, Cache(Path(cache_directory)))
    growth = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start_peak
    return time.process_time() - start_time, growth / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    for row_count in [int(argument) for argument in sys.argv[1:] if argument != "text"] or [1_000_000, 10_000_000]:
        with tempfile.TemporaryDirectory() as name, multiprocessing.Pool(1, maxtasksperchild=1) as pool:
            pool.apply(write_graph, (Path(name), row_count, "text" in sys.argv))
            runs = [pool.apply(measure_reader, (Path(name), reader)) for reader in ["pandas", "lvngsl"] * 3]
        (baseline, _), (seconds, megabytes) = min(runs[::2]), min(runs[1::2])
        print(f"{row_count:,} rows: {seconds:.2f} CPU s, {megabytes:,.0f} MB; {seconds / baseline:.2f} times pandas")


if __name__ == "__main__":
    main()
