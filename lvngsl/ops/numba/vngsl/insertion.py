import numpy as np

from lvngsl.ops.numba.compilation import kernel


@kernel
def merge_entries(
    csr: tuple, first_nodes: np.ndarray, size: int, rows: np.ndarray, columns: np.ndarray, capacity: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return the merged CSR arrays, and the index in them of each entry of ``rows`` and ``columns``."""
    old_indptr, old_indices, old_values = csr
    indptr, positions = np.zeros(len(first_nodes) * size + 1, np.int64), np.empty(len(rows), np.int64)
    indices, values = np.empty(capacity, np.int32), np.zeros(capacity, np.float32)
    entry_count = new = 0
    for replica, first in enumerate(first_nodes):
        for node in range(size):
            row, old, end = replica * size + node, old_indptr[first + node], old_indptr[first + node + 1]
            while True:
                old_column = old_indices[old] - first if old < end else size
                new_column = columns[new] if new < len(rows) and rows[new] == row else size
                column = min(old_column, new_column)
                if column == size:
                    break
                indices[entry_count] = column + replica * size
                if old_column == column:
                    values[entry_count] = old_values[old]
                    old += 1
                if new_column == column:
                    positions[new] = entry_count
                    new += 1
                entry_count += 1
            indptr[row + 1] = entry_count
    return indptr, indices[:entry_count], values[:entry_count], positions
