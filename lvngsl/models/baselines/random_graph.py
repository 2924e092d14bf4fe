"""LDS's random graph: sampling and gradient steps on its edge probabilities, without dense samples.

``probabilities`` holds the probability of the edge ij at (i, j) for i < j, and 0 elsewhere.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from lvngsl import ops

_ROW_CHUNK_SIZE = 256


def _get_likely_threshold(probabilities: Tensor) -> float:
    return min(12 / len(probabilities), 0.5)


def find_likely_pairs(probabilities: Tensor) -> Tensor:
    """Return the flat indices of the pairs that ``sample_graphs`` samples individually."""
    return (probabilities > _get_likely_threshold(probabilities)).view(-1).nonzero()[:, 0]


def sample_graphs(
    probabilities: Tensor, likely: Tensor, generator: torch.Generator | None = None
) -> Iterator[sparse.csr_array]:
    """Yield symmetric graphs with self-loops indefinitely. Sampling is exact, but reads few of the probabilities.

    A Poisson number of uniform proposals selects each pair independently with the maximum probability of a pair that
    is not in ``likely``. Rejection sampling then reduces that to the pair's own probability.
    """
    size, limit, flat = len(probabilities), _get_likely_threshold(probabilities), probabilities.view(-1)
    poisson_rate, loops = torch.tensor(-math.log1p(-limit) * size**2, dtype=torch.float64), np.arange(size)
    likely_indices, likely_p = likely.numpy(force=True), flat[likely].numpy(force=True)
    while True:
        proposed = torch.randint(size**2, (int(torch.poisson(poisson_rate, generator)),), generator=generator).numpy()
        proposed = np.sort(proposed[proposed // size < proposed % size])
        proposed = proposed[np.diff(proposed, prepend=-1) > 0]
        proposed_p = flat[torch.from_numpy(proposed).to(flat.device)].numpy(force=True)
        noise = torch.rand(len(likely) + len(proposed), generator=generator).numpy()
        likely_noise, proposed_noise = np.split(noise, [len(likely)])
        accepted = proposed[(proposed_p <= limit) & (proposed_noise < proposed_p / limit)]
        sampled = likely_indices[likely_noise < likely_p], accepted
        rows, columns = np.divmod(np.concatenate(sampled), size)
        coordinates = np.concatenate([rows, loops, columns]), np.concatenate([columns, loops, rows])
        yield sparse.csr_array((np.ones(len(coordinates[0]), np.float32), coordinates), shape=(size, size))


class Tape:
    """The summed gradient with respect to all entries of the sampled graphs, stored as ``left @ right.T``.

    Each product of a graph and a matrix of k columns adds k columns to both factors.
    """

    def __init__(self, device: torch.device) -> None:
        self.handle = torch.zeros((), device=device, requires_grad=True)
        """An input of every product, so that autograd visits all of them."""
        self.recording = False
        self.left: list[Tensor] = []
        self.right: list[Tensor] = []

    def record(self, loss: Tensor) -> None:
        self.recording = True
        torch.autograd.grad(loss, self.handle)

    def is_finite(self) -> bool:
        return bool(torch.stack([factor.sum() for factor in self.left + self.right]).isfinite().all())

    def update_probabilities(self, probabilities: Tensor, lr: float) -> None:
        """Take a projected gradient step in place. One probability is shared by (i, j) and (j, i)."""
        left, right = torch.cat(self.left + self.right, dim=1), torch.cat(self.right + self.left, dim=1)
        for start in range(0, len(probabilities), _ROW_CHUNK_SIZE):
            rows = slice(start, start + _ROW_CHUNK_SIZE)
            probabilities[rows, start:].addmm_(left[rows], right[start:].T, alpha=-lr).clamp_(0, 1)
            probabilities[rows, rows] = probabilities[rows, rows].triu(1)


def sparse_matmul(
    operator: ops.Operator, x: Tensor, transposed: ops.Operator | None = None, tape: Tape | None = None
) -> Tensor:
    """Return ``operator @ x``, twice differentiable. ``tape`` requires a symmetric operator."""
    if not torch.is_grad_enabled():
        return ops.propagate(operator, x)
    return _SparseMatmul.apply(x, tape and tape.handle, operator, transposed or operator.transposed, tape)


class _SparseMatmul(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, _: Tensor | None, operator: ops.Operator, transposed: ops.Operator, tape: Tape | None
    ) -> Tensor:
        ctx.x, ctx.operator, ctx.transposed, ctx.tape = x.detach(), operator, transposed, tape
        return ops.propagate(operator, x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        tape = ctx.tape
        if tape and tape.recording:
            tape.left.append(grad[0])
            tape.right.append(ctx.x[0])
        grad_x = sparse_matmul(ctx.transposed, grad, ctx.operator, tape) if ctx.needs_input_grad[0] else None
        return grad_x, tape and torch.zeros_like(tape.handle), None, None, None
