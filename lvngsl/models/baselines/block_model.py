"""GEN's graph estimator: a stochastic block model fitted to several noisy observations of the edges.

A pair's posterior depends only on its two classes and on the number of observations that contain it. EM therefore
runs on a histogram of the pairs, and never on an n x n array.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lvngsl.errors import require_memory

_MAX_EM_STEPS = 1000
_BYTES_PER_ARC = 150


def build_pair_histogram(counts: sparse.csr_array, classes: np.ndarray, observation_count: int) -> np.ndarray:
    """Count at [r, s, e] the ordered pairs of classes r and s observed e times, from upper-triangular counts."""
    sizes, entries = np.bincount(classes), counts.tocoo()
    histogram = np.zeros((len(sizes), len(sizes), observation_count + 1))
    np.add.at(histogram, (classes[entries.row], classes[entries.col], entries.data), 1)
    histogram = histogram + histogram.transpose(1, 0, 2)
    histogram[:, :, 0] = np.outer(sizes, sizes) - np.diag(sizes) - histogram.sum(axis=2)
    return histogram


class BlockModel(NamedTuple):
    """The true and false positive rates of an observation, and the prior edge probability per pair of classes."""

    tpr: float
    fpr: float
    prior: np.ndarray

    @classmethod
    def fit(cls, histogram: np.ndarray, tolerance: float) -> "BlockModel":
        """Run EM, initialising each pair's posterior to the fraction of the observations that contain it."""
        model = cls.from_posterior(histogram, np.linspace(0, 1, histogram.shape[2]))
        for _ in range(_MAX_EM_STEPS):
            previous, model = model, cls.from_posterior(histogram, model.compute_posterior(histogram.shape[2] - 1))
            if max(abs(model.tpr - previous.tpr), abs(model.fpr - previous.fpr)) <= tolerance:
                break
        return model

    @classmethod
    def from_posterior(cls, histogram: np.ndarray, posterior: np.ndarray) -> "BlockModel":
        edges, fractions = histogram * posterior, np.linspace(0, 1, histogram.shape[2])
        rates = (float(_safe_divide((pairs * fractions).sum(), pairs.sum())) for pairs in (edges, histogram - edges))
        return cls(next(rates), next(rates), _safe_divide(edges.sum(axis=2), histogram.sum(axis=2)))

    def compute_posterior(self, observation_count: int) -> np.ndarray:
        """Return the edge probability for each cell of the histogram."""
        counts, prior = np.arange(observation_count + 1), self.prior[:, :, None]
        edge, non_edge = (rate**counts * (1 - rate) ** (observation_count - counts) for rate in (self.tpr, self.fpr))
        return _safe_divide(prior * edge, prior * edge + (1 - prior) * non_edge)


def build_accepted_graph(counts: sparse.csr_array, classes: np.ndarray, accepted: np.ndarray) -> sparse.csr_array:
    """Return the symmetric graph of the pairs whose histogram cell is ``accepted``."""
    symmetric, full_blocks, sizes = counts + counts.T, accepted[:, :, 0], np.bincount(classes)
    require_memory(_BYTES_PER_ARC * (sizes @ full_blocks @ sizes), "GEN's estimated graph", "Raise model.threshold.")
    members = sparse.eye_array(len(sizes), format="csr")[classes]
    rows, columns = (symmetric + members @ sparse.csr_array(full_blocks) @ members.T).tocoo().coords
    if len(rows):  # SciPy returns a sparse array for an empty index.
        is_accepted = accepted[classes[rows], classes[columns], symmetric[rows, columns]] & (rows != columns)
        rows, columns = rows[is_accepted], columns[is_accepted]
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)), shape=symmetric.shape)


def _safe_divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return ``numerator / denominator``, or 0 where both are 0, as for an empty class."""
    return numerator / np.where(denominator > 0, denominator, 1)
