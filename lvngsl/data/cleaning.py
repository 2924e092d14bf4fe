"""Convert a list of arcs to a simple undirected graph, and count the changes."""

from collections import Counter

import numpy as np
from scipy import sparse

from lvngsl.data.graphs import MAX_ARCS, Graphs
from lvngsl.errors import UserError

_CHUNK_SIZE = 1 << 15


def canonicalize_edges(
    arcs: np.ndarray, weights: np.ndarray | None, offsets: np.ndarray
) -> tuple[Graphs, Counter[str]]:
    """Symmetrise ``arcs`` and drop duplicates and self-loops. An added reverse arc gets the weight of its arc.

    ``weights`` are positive, and weighted ``arcs`` have no duplicates.
    """
    node_count, is_loop = int(offsets[-1]), arcs[0] == arcs[1]
    loop_count = int(np.count_nonzero(is_loop))
    arc_count = len(is_loop) - loop_count
    if weights is None:
        indptr, indices, distinct_count = _symmetrize_unweighted(arcs, np.flatnonzero(is_loop), node_count)
    else:  # Sparse arithmetic drops zeros, so a weight of 0 removes the self-loops.
        weights = np.where(is_loop, 0, weights).astype(np.float32)
        given = sparse.csr_array((weights, (arcs[1], arcs[0])), shape=(node_count, node_count))
        reverse = given.T.tocsr()
        matrix = given + (reverse - reverse.multiply(given.astype(bool)))
        indptr, indices, weights, distinct_count = matrix.indptr, matrix.indices, matrix.data, arc_count
    if len(indices) > MAX_ARCS:
        raise UserError(f"The graphs have {len(indices):,} arcs, and the limit is {MAX_ARCS:,}. Use a subgraph.")
    changes = {
        "edge(s) listed in one direction now run both ways": len(indices) - distinct_count,
        "repeated edge(s) merged": arc_count - distinct_count,
        "self-loop(s) removed": loop_count,
    }
    return Graphs(offsets, indptr.astype(np.int64), indices.astype(np.int32, copy=False), weights), Counter(changes)


def _symmetrize_unweighted(arcs: np.ndarray, loops: np.ndarray, node_count: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the CSR arrays of ``arcs`` and their reverses without the columns ``loops``, and the distinct arc count.

    One sort finds all three. A key holds the row in its high 32 bits, then the column, then a bit that marks a
    reverse. The other steps work on chunks, so that their temporary arrays stay in the CPU cache.
    """
    arc_count = arcs.shape[1]
    buffer = np.empty(4 * arc_count, "<u4")  # It holds the keys, and then the result, which overwrites used keys.
    words = buffer.reshape(2, arc_count, 2)
    for start in range(0, arc_count, _CHUNK_SIZE):
        sources, targets = arcs[:, (window := slice(start, start + _CHUNK_SIZE))].astype(np.uint32)
        words[0, window, 0], words[0, window, 1] = sources << 1, targets
        words[1, window, 0], words[1, window, 1] = targets << 1 | 1, sources
    keys = buffer.view("<i8")
    keys[loops], keys[loops + arc_count] = -1, -1
    keys.sort()
    indptr, size, distinct_count, previous_key = np.zeros(node_count + 1, np.int64), 0, 0, -1
    for start in range(2 * len(loops), len(keys), _CHUNK_SIZE):
        chunk = keys[start : start + _CHUNK_SIZE]
        is_repeat, previous_key = np.append(0 <= chunk[0] ^ previous_key < 2, chunk[1:] ^ chunk[:-1] < 2), chunk[-1]
        if len(chunk := chunk[~is_repeat] if is_repeat.any() else chunk):
            rows, low_words = np.arange(chunk[0] >> 32, (chunk[-1] >> 32) + 1) + 1, chunk.astype(np.uint32)
            indptr[rows] = size + np.searchsorted(chunk, rows << 32)
            distinct_count += len(chunk) - int(np.count_nonzero(low_words & 1))
            np.right_shift(low_words, 1, out=buffer[size : (size := size + len(chunk))])
    buffer.resize(size, refcheck=False)  # No other view of it is used after this.
    return np.maximum.accumulate(indptr), buffer.view("<i4"), distinct_count


def find_first_duplicate(arcs: np.ndarray, num_nodes: int) -> int | None:
    keys = arcs[0].astype(np.int64) * num_nodes + arcs[1]
    if np.diff(np.sort(keys)).all():  # much faster than the stable argsort
        return None
    order = np.argsort(keys, kind="stable")
    return int(order[1:][np.diff(keys[order]) == 0].min())


def format_change_counts(changes: Counter[str]) -> list[str]:
    return [f"{count:,} {change}" for change, count in changes.items() if count]
