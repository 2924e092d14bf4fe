"""Compare variants of ``protocol=standard`` without a test label: python -m scripts.compare_protocols graph|node

One half of each validation set selects the epoch and the other half scores it, so a noisy setting gains nothing.
"""

import sys
from typing import Any

import numpy as np
import pandas as pd

import lvngsl
from lvngsl.component import component
from lvngsl.data import TU, Dataset, RandomSplit, named
from lvngsl.models import GCN

DATASETS: dict[str, dict[str, tuple[Any, int]]] = {
    "graph": {
        "mutag": (named("mutag"), 30),
        "enzymes": (TU("ENZYMES", node_attributes=True), 8),
        "imdb_binary": (named("imdb_binary"), 8),
        "proteins": (named("proteins"), 6),
    },
    "node": {
        "texas": (named("texas"), 20),
        "wisconsin": (named("wisconsin"), 20),
        "cora": (named("cora"), 4),
        "chameleon_filtered": (named("chameleon_filtered"), 8),
        "minesweeper": (named("minesweeper"), 1),
    },
}
"""Each dataset with its number of splits."""
VARIANTS: dict[str, list[dict[str, Any]]] = {
    "graph": [{}, {"model.pooling": "sum"}, {"model.residual": "identity"}, {"model.dropout": 0.3}],
    "node": [
        {},
        {"train.weight_decay": 5e-4},
        {"train.weight_decay": 2e-3},
        {"train.weight_decay": 5e-4, "model.input_dropout": 0.3},
    ],
}


@component
class HalvedValidation(RandomSplit):
    @property
    def name(self) -> str:
        return "halved_validation"

    def _select_items(self, dataset: Dataset, seed: int, index: int) -> list[np.ndarray]:
        train, val, _ = super()._select_items(dataset, seed, index)
        return [train, *np.array_split(val, 2)]


def score_variant(source: Any, split_count: int, variant: dict[str, Any]) -> float:
    model, train = (
        {key.removeprefix(prefix): value for key, value in variant.items() if key.startswith(prefix)}
        for prefix in ("model.", "train.")
    )
    parts = {"split": HalvedValidation(split_count), "model": GCN(**model), "train": lvngsl.Training(**train)}
    frame = lvngsl.run(source, **parts, output_dir="outputs/protocols")
    return float(frame["test_score"].mean())


def main(task: str) -> None:
    scores = {
        " ".join(f"{key}={value}" for key, value in variant.items()) or "standard": {
            name: score_variant(*entry, variant) for name, entry in DATASETS[task].items()
        }
        for variant in VARIANTS[task]
    }
    table = pd.DataFrame(scores).T
    print(table.assign(mean=table.mean(axis=1)).to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main(sys.argv[1])
