"""Delta encoding of a CSR matrix: a row that is nearly a multiple of an earlier row is stored as their difference.

LVN's virtual nodes, and the members of a clique, share most of their neighbours, which are then aggregated only once.
The first entry of a delta row holds the distance to its reference row as its index, and the multiplier as its value.
"""

import numpy as np

from lvngsl.ops.numba import chunks, simd
from lvngsl.ops.numba.compilation import kernel, subroutine

CSR = tuple[np.ndarray, np.ndarray, np.ndarray]
"""(indptr, indices, values)"""

_MIN_ROW_SIZE = 6
_MAX_ENTRY_RATIO = 0.75
"""A row, and then its graph, is encoded only if at most this fraction of its entries remains."""
_MAX_ERROR_RATIO = 32
"""A delta row inherits its reference's rounding error. Its error bound may be this many times that of the plain row."""
_TOLERANCE = 2.0**-22
"""A smaller relative difference is the float32 rounding of the normalised values."""
_SIGNATURE_WORDS = 8
"""A row's signature is a bit set of its columns, modulo the number of bits in this many words."""


def delta_encode_rows(csr: CSR, row_offsets: np.ndarray) -> tuple[CSR, np.ndarray]:
    """Return the encoded matrix and the mask of its delta rows. If there are none, return ``csr`` and an empty mask.

    The decision is per graph, so that a graph's rounding does not depend on the other graphs.
    """
    indptr, size = csr[0], chunks.CHUNK_SIZE
    distances, starts = np.zeros(len(indptr) - 1, np.int32), np.zeros_like(indptr)
    candidates = np.empty(size, np.int64), np.empty((size, _SIGNATURE_WORDS), np.int64), np.empty(size)
    _select_references(csr, row_offsets, candidates, distances, starts)
    is_smaller = np.diff(starts[row_offsets]) <= _MAX_ENTRY_RATIO * np.diff(indptr[row_offsets])
    distances *= np.repeat(is_smaller, np.diff(row_offsets))
    is_delta = distances > 0
    if not is_delta.any():
        return csr, is_delta[:0]
    starts[1:] = np.where(is_delta, np.diff(starts), np.diff(indptr)).cumsum()
    encoded = starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
    _write_rows(csr, distances, encoded)
    return encoded, is_delta


@subroutine
def _compute_multiplier(csr: CSR, row: int, reference: int) -> np.float32:
    """Return the ratio of the two rows' values in their first common nonzero column, or 0 if there is none."""
    indptr, indices, values = csr
    previous, current = indptr[reference], indptr[row]
    while previous < indptr[reference + 1] and current < indptr[row + 1]:
        previous_column, current_column = indices[previous], indices[current]
        if previous_column == current_column and values[previous] != 0 and values[current] != 0:
            return values[current] / values[previous]
        previous += previous_column <= current_column
        current += current_column <= previous_column
    return np.float32(0)


@subroutine
def _encode_delta(csr: CSR, row: int, reference: int, out: CSR, start: int) -> tuple[int, float, np.float32]:
    """Return the delta's entry count, L1 norm and multiplier. Unless ``start`` is -1, write its entries to ``out``."""
    (indptr, indices, values), (_, out_indices, out_values) = csr, out
    count, norm, multiplier = 1, 0.0, _compute_multiplier(csr, row, reference)
    if start >= 0:
        out_indices[start], out_values[start] = row - reference, multiplier
    previous, previous_end, current, end = indptr[reference], indptr[reference + 1], indptr[row], indptr[row + 1]
    while previous < previous_end or current < end:
        has_previous = previous < previous_end and (current == end or indices[previous] <= indices[current])
        has_current = current < end and (previous == previous_end or indices[current] <= indices[previous])
        value = values[current] if has_current else 0.0
        difference = value - multiplier * (values[previous] if has_previous else 0.0)
        is_kept = abs(difference) > _TOLERANCE * abs(value)
        if is_kept and start >= 0:
            out_indices[start + count] = indices[current if has_current else previous]
            out_values[start + count] = difference
        count, norm = count + is_kept, norm + abs(difference)
        previous, current = previous + has_previous, current + has_current
    return count, norm, multiplier


@subroutine
def _write_signature(csr: CSR, row: int, signatures: np.ndarray, index: int) -> float:
    """Write the signature of ``row`` to ``signatures[index]``, and return the row's L1 norm."""
    (indptr, indices, values), norm = csr, 0.0
    for word in range(_SIGNATURE_WORDS):
        signatures[index, word] = 0
    for entry in range(indptr[row], indptr[row + 1]):
        signatures[index, indices[entry] // 64 % _SIGNATURE_WORDS] ^= 1 << (indices[entry] % 64)
        norm += abs(values[entry])
    return norm


@subroutine
def _find_nearest(signatures: np.ndarray, index: int, limit: int) -> int:
    """Return the index of the nearest earlier signature, or -1 if each differs in at least ``limit`` bits."""
    nearest = -1
    for candidate in range(index):
        bit_count = 0
        for word in range(_SIGNATURE_WORDS):
            bit_count += simd.count_set_bits(signatures[candidate, word] ^ signatures[index, word])
        if bit_count < limit:
            nearest, limit = candidate, bit_count
    return nearest


@kernel
def _select_references(
    csr: CSR, row_offsets: np.ndarray, candidates: tuple, distances: np.ndarray, starts: np.ndarray
) -> None:
    """Write each delta row's distance to its reference to ``distances``, and the encoded indptr to ``starts``.

    One aggregation computes ``CHUNK_SIZE`` rows of a graph, so only those are candidates for a reference.
    """
    indptr, (rows, signatures, error_bounds), count = csr[0], candidates, 0
    for graph in range(len(row_offsets) - 1):
        for row in range(row_offsets[graph], row_offsets[graph + 1]):
            count = count if (row - row_offsets[graph]) % chunks.CHUNK_SIZE else 0
            size = indptr[row + 1] - indptr[row]
            if size >= _MIN_ROW_SIZE:
                norm, max_size = _write_signature(csr, row, signatures, count), int(_MAX_ENTRY_RATIO * size)
                rows[count], error_bounds[count] = row, norm
                nearest = _find_nearest(signatures, count, max_size)
                if nearest >= 0:
                    delta_size, delta_norm, multiplier = _encode_delta(csr, row, rows[nearest], csr, -1)
                    error_bound = abs(multiplier) * error_bounds[nearest] + delta_norm + norm
                    if delta_size <= max_size and error_bound < _MAX_ERROR_RATIO * norm:
                        size, distances[row], error_bounds[count] = delta_size, row - rows[nearest], error_bound
                count += 1
            starts[row + 1] = starts[row] + size


@kernel
def _write_rows(csr: CSR, distances: np.ndarray, out: CSR) -> None:
    (indptr, indices, values), (starts, out_indices, out_values) = csr, out
    for row in range(len(distances)):
        if distances[row]:
            _encode_delta(csr, row, row - distances[row], out, starts[row])
        else:
            for entry in range(indptr[row], indptr[row + 1]):
                target = starts[row] + entry - indptr[row]
                out_indices[target], out_values[target] = indices[entry], values[entry]
