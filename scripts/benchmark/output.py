"""Print measurements as a Markdown table."""

import statistics
from collections.abc import Iterator
from typing import Any

from tabulate import tabulate
from tqdm import tqdm

Row = dict[str, Any]


def print_table(title: str, measurements: Iterator[Row]) -> None:
    rows = list(tqdm(measurements, title.partition(":")[0], unit="row", leave=False, disable=None))
    formatted = [
        {
            name: (f"{value:#.3g}" if value < 99.95 else f"{value:,.0f}") if isinstance(value, float) else value
            for name, value in row.items()
        }
        for row in rows
    ]
    print(f"\n{title}\n\n{tabulate(formatted, 'keys', 'github', disable_numparse=True)}", flush=True)
    for name in "vs usual", "vs careful":
        if ratios := [row[name] for row in rows if name in row]:
            print(f"geometric mean {name}: {statistics.geometric_mean(ratios):.1f}")
