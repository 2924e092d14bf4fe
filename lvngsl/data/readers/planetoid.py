import dataclasses
from pathlib import Path

import numpy as np

from lvngsl.data.dataset import Dataset


def mask_planetoid_gaps(dataset: Dataset, test_index_path: Path) -> Dataset:
    """Remove the labels of the nodes that the test index skips. The raw files have none, and PyG fills in class 0."""
    indices, labels = np.loadtxt(test_index_path, np.int64, ndmin=1), dataset.labels.copy()
    labels[np.setdiff1d(np.arange(indices.min(), indices.max()), indices)] = -1
    return dataclasses.replace(dataset, labels=labels)
