"""A short summary of a loaded dataset, so that a parsing mistake is visible before training."""

import functools
import multiprocessing
import sys
from typing import Any

import numpy as np

from lvngsl.data.dataset import Dataset, DatasetSource
from lvngsl.data.splits import VALIDATION_FRACTION, PublicSplit, Splitter, compute_duplicate_share
from lvngsl.data.targets import describe_targets

_MAX_CLASSES_SHOWN = 50
_MAX_FEATURES_SHOWN = 30
_DUPLICATE_SAMPLE_SPLITS = 10


def report_dataset(
    source: DatasetSource, dataset: Dataset, splitter: Splitter, seed: int, quiet: bool
) -> dict[str, Any]:
    """Print the overview. Return it and its notices of dropped or merged data, which each result stores.

    ``quiet`` hides only the overview of a built-in dataset that has no notices.
    """
    name, is_shown = source.settings()["name"], not quiet or dataset.notes or getattr(source, "is_user_data", False)
    text = "\n  ".join([format_overview(name, dataset), *_describe_splits(dataset, splitter, seed)])
    if is_shown and multiprocessing.parent_process() is None:  # Workers open experiments too.
        _print_once(text, sys.stderr)
    return {"overview": text, "notices": list(dataset.notes)}


def format_overview(name: str, dataset: Dataset) -> str:
    graphs, labels = dataset.graphs, dataset.labels
    sizes = [f"{len(graphs):,} graphs"] * (dataset.task == "graph")
    edge_kind = "edges" if graphs.weights is None else "weighted edges"
    sizes += [f"{graphs.num_nodes:,} nodes", f"{len(graphs.sources) // 2:,} {edge_kind}"]
    lines = [f"{name}: {', '.join(sizes)}, {dataset.features.shape[1]:,} feature(s)"]
    if dataset.label_name:
        features = _abbreviate(list(dataset.feature_names), _MAX_FEATURES_SHOWN)
        lines += [f"features: {features or 'none, so every node gets the feature 1'}", f"label: {dataset.label_name}"]
    if dataset.values is None:
        counts = zip(dataset.names.classes, np.bincount(labels[labels >= 0]), strict=True)
        classes = _abbreviate([f"{label!r} {count:,}" for label, count in counts], _MAX_CLASSES_SHOWN)
        lines.append(f"{dataset.num_classes} classes of {dataset.task}: {classes}")
    else:
        lines.append(f"{dataset.objective} target(s): {_abbreviate(describe_targets(dataset), _MAX_CLASSES_SHOWN)}")
    counts_by_label = {
        f"unlabelled {dataset.task}(s)": np.count_nonzero(labels < 0),
        "node(s) without edges": np.count_nonzero(np.diff(graphs.indptr) == 0),
    }
    lines += [f"{count:,} {label}" for label, count in counts_by_label.items() if count]
    return "\n  ".join([*lines, *dataset.notes])


def _describe_splits(dataset: Dataset, splitter: Splitter, seed: int) -> list[str]:
    """Return the overview's lines on the given splits and on duplicate items."""
    lines, unit = [], f"{dataset.task}s"
    if given_count := len(dataset.public_splits):
        if isinstance(splitter, PublicSplit):
            sizes = "{:,} training, {:,} validation and {:,} test".format(*map(len, splitter.draw(dataset, seed, 0)))
            lines.append(f"using {given_count} given split(s), the first with {sizes} {unit}")
            if not dataset.public_splits[:, 1].any(axis=1).all():
                lines.append(f"no val_mask or val rows: {VALIDATION_FRACTION:.0%} of the training {unit} validate")
        else:
            hint = "split=public uses them" if dataset.has_usable_splits else "they lack labelled train or test items"
            lines.append(f"not using the {given_count} given split(s) under split={splitter.name}; {hint}")
    if copy_count := np.count_nonzero(dataset.originals != np.arange(len(dataset.labels))):
        if splitter.group_duplicates:
            lines.append(f"{copy_count:,} graph(s) repeat an earlier one; identical graphs stay in one subset")
        else:
            splits = (
                splitter.draw(dataset, seed, index) for index in range(min(splitter.count, _DUPLICATE_SAMPLE_SPLITS))
            )
            share = np.mean([compute_duplicate_share(dataset, split) for split in splits])
            relation = "an identical graph" if dataset.task == "graph" else "a node with the same neighbours"
            lines += [f"about {share:.0%} of the test {unit} have a copy in training: {relation}"] * int(share >= 0.005)
    return lines


def _abbreviate(texts: list[str], limit: int) -> str:
    return ", ".join(texts[:limit]) + f" and {len(texts) - limit:,} more" * (len(texts) > limit)


@functools.cache
def _print_once(text: str, stream: object) -> None:
    """Print each ``text`` once per ``stream``, since a sweep opens its dataset for every job."""
    print(text, file=sys.stderr, flush=True)
