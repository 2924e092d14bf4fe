"""Twins are nodes with the same closed neighbourhood. Ego networks consist largely of them.

Swapping two twins is an automorphism, so an edge measure is computed once per pair of twin classes.
"""

import numpy as np

from lvngsl.jit import jit

CSR = tuple[np.ndarray, np.ndarray]
"""The ``indptr`` and ``indices`` of neighbour lists."""


def compute_twin_classes(*neighbour_lists: CSR) -> np.ndarray:
    """Return each node's class index. For a directed graph, pass both its successors and its predecessors."""
    classes = np.zeros(len(neighbour_lists[0][0]) - 1, np.int64)
    for indptr, indices in neighbour_lists:
        _refine_classes(classes, indptr, indices)
    return classes


def select_representative_arcs(arcs: np.ndarray, classes: np.ndarray, directed: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return one of the ``[2, m]`` arcs per pair of classes, and for every arc the index of its representative."""
    first, second = classes[arcs]
    if not directed:
        first, second = np.minimum(first, second), np.maximum(first, second)
    _, chosen, representative_indices = np.unique(first * len(classes) + second, return_index=True, return_inverse=True)
    return arcs.take(chosen, axis=1), representative_indices


@jit
def _refine_classes(classes: np.ndarray, indptr: np.ndarray, indices: np.ndarray) -> None:
    """Split the classes by each closed neighbourhood in turn, then renumber them from 0."""
    count = len(classes)
    split_class = np.zeros(2 * count + len(indices), np.int64)
    for node in range(len(classes)):
        first_new = count
        for arc in range(indptr[node], indptr[node + 1] + 1):
            member = indices[arc] if arc < indptr[node + 1] else node
            if split_class[classes[member]] < first_new:
                split_class[classes[member]] = count
                count += 1
            classes[member] = split_class[classes[member]]

    new_index, count = split_class, 0
    new_index[:] = -1
    for node in range(len(classes)):
        if new_index[classes[node]] < 0:
            new_index[classes[node]] = count
            count += 1
        classes[node] = new_index[classes[node]]
