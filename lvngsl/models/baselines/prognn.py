"""Pro-GNN's proximal optimisation.

It minimises |S - A|_F^2 + alpha |S|_1 + beta |S|_* + gamma CE + lambda tr(X' L X) over symmetric S in [0, 1],
where L is the normalised Laplacian of S. An epoch is one proximal step on S, then ``gcn_steps`` steps on the GCN.

The published code neither squares the first term nor keeps S symmetric; the paper and this code do both. Its
momentum accumulates only the smooth gradients, which would divide alpha and beta by ten. Here the momentum is the
previous update of S, so it changes the convergence rate but not the minimum.

S is symmetric, so an eigendecomposition replaces the SVD. It is still cubic, and required at every epoch: the
gradient is dense and of full rank, so S has no block structure and no low-rank factors to update.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from scipy import linalg, sparse
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.component import DropoutRate, component
from lvngsl.models.base import Model
from lvngsl.models.baselines import base
from lvngsl.models.batch import Batch, LabeledBatch
from lvngsl.models.convolution import Convolution
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import ManualOptimizationNetwork, Network, Trainer

_MATRIX_COUNT = 16
"""S, its velocity, their best copies, A, XX', and the temporaries of the gradient and the decomposition."""
_DEGREE_EPSILON = 1e-3


def shrink_singular_values(symmetric: Tensor, amount: float) -> Tensor:
    """Apply the proximal operator of the nuclear norm: soft-threshold each eigenvalue by ``amount``."""
    # Subtracting amount * I needs no eigenvectors. Only the eigenvalues below amount, about half, need a correction.
    values, vectors = _compute_eigenpairs_below(symmetric, amount)
    factor = vectors.mul_((amount - values.clamp(min=-amount)).sqrt())
    # NumPy detects that the product is symmetric, and computes half of it.
    shrunk = factor @ factor.T if factor.is_cuda else torch.from_numpy(factor.numpy() @ factor.numpy().T)
    shrunk.diagonal().sub_(amount)
    return shrunk.add_(symmetric)


def _compute_eigenpairs_below(symmetric: Tensor, limit: float) -> tuple[Tensor, Tensor]:
    if symmetric.is_cuda:
        values, vectors = torch.linalg.eigh(symmetric)
        return values[values < limit], vectors[:, values < limit]
    # The three stages of LAPACK's driver, with the back-transformation applied only to the selected eigenvectors.
    matrix, workspace = symmetric.numpy().T, 128 * len(symmetric) + 8192
    reduce, reflect = linalg.get_lapack_funcs(("sytrd", "ormqr"), (matrix,))
    reflectors, diagonal, off_diagonal, scales, _ = reduce(matrix, lower=True, lwork=workspace)
    spectrum, basis = linalg.eigh_tridiagonal(diagonal, off_diagonal)
    count = int((spectrum < limit).sum())
    if count:
        basis[1:, :count] = reflect("L", "N", reflectors[1:, :-1], scales, basis[1:, :count], workspace)[0]
    return torch.from_numpy(spectrum[:count]), torch.from_numpy(basis[:, :count])


def apply_proximal_step(symmetric: Tensor, nuclear: float, l1: float) -> Tensor:
    """Soft-threshold the singular values, subtract ``l1``, and clip to [0, 1], which also zeroes negative entries."""
    shrunk = shrink_singular_values(symmetric, nuclear) if nuclear else symmetric.clone()
    return shrunk.sub_(l1).clamp_(0, 1)


class ProGNNNetwork(ManualOptimizationNetwork):
    """A GCN on the dense learned adjacency matrix ``graph``."""

    model: "ProGNN"
    graph: Tensor
    velocity: Tensor
    """The previous update of ``graph``."""

    def __init__(self, model: Model, inputs: Inputs, encoder: nn.Module, layers: list[Convolution]) -> None:
        super().__init__(model, inputs, encoder, layers)
        base.check_device_memory(self.model, inputs)
        self.register_buffer("graph", torch.from_numpy(base.build_symmetric_adjacency(inputs).toarray(order="C")))
        self.register_buffer("velocity", torch.zeros_like(self.graph))

    def forward(self, batch: Batch, first_output: object = None) -> Tensor:
        return self._compute_logits(batch, self.graph.sum(1, keepdim=True), self.graph.matmul)

    def train_epoch(self, trainer: Trainer) -> Tensor:
        (labeled,), model = trainer.get_training_batches(), self.model
        updated = self.compute_smooth_gradient(labeled, trainer.create_dropout_keys()).mul_(-model.graph_lr)
        updated.add_(self.velocity, alpha=model.graph_momentum).add_(self.graph)
        if not updated.sum().isfinite():  # The decomposition would raise; this loss marks the split as diverged.
            return updated.sum()
        graph = apply_proximal_step(updated, model.graph_lr * model.low_rank, model.graph_lr * model.sparsity)
        self.graph, self.velocity = graph, graph - self.graph
        return torch.stack([trainer.take_training_step(labeled) for _ in range(model.gcn_steps)]).mean()

    def compute_smooth_gradient(self, labeled: LabeledBatch, dropout_keys: ops.DropoutKeys | None) -> Tensor:
        """Return the gradient of the three differentiable terms, projected onto the symmetric matrices.

        Autograd is slow on n x n matrices, so it stops at the graph's products with narrow matrices, including the
        degrees. Each product contributes the outer product of its gradient and its operand.
        """
        inputs, model, graph = labeled.batch.inputs, self.model, self.graph
        degrees = graph.sum(1, keepdim=True).requires_grad_()
        operands, products = [torch.ones_like(degrees)], [degrees]

        def multiply(x: Tensor) -> Tensor:
            operands.append(x.detach())
            products.append(graph @ x)
            return products[-1]

        logits = self._compute_logits(labeled.batch.with_dropout_keys(dropout_keys), degrees, multiply)
        loss = model.task_weight * ops.cross_entropy(inputs.backend, logits, labeled.targets)[0].sum()
        adjacency = inputs.get_or_compute(
            "dense edges", lambda: inputs.backend.tensor(base.build_symmetric_adjacency(inputs).toarray(order="C"))
        )
        gradient = graph.sub(adjacency).mul_(2)
        if model.smoothness:
            gram = inputs.get_or_compute(base.compute_feature_gram, lambda: base.compute_feature_gram(inputs))
            scale = (degrees + _DEGREE_EPSILON).rsqrt()
            # tr(X' L X)
            energy = (degrees * scale.square()).T @ gram.diagonal() - (scale * ((graph * gram) @ scale)).sum()
            loss = loss + model.smoothness * energy.sum()
            gradient.addcmul_(scale.detach() * scale.detach().T, gram, value=-model.smoothness)
        grads = list(torch.autograd.grad(loss, products))
        return gradient.addmm_(torch.cat(grads + operands, dim=1), torch.cat(operands + grads, dim=1).T, alpha=0.5)

    def _compute_logits(self, batch: Batch, degrees: Tensor, multiply: Callable[[Tensor], Tensor]) -> Tensor:
        scale = (degrees + 1).rsqrt()

        def aggregate(x: Tensor) -> Tensor:
            scaled = x[0] * scale
            return ((scaled + multiply(scaled)) * scale)[None]

        return self.readout(base.apply_gcn_layers(self, batch, aggregate)[-1], batch)

    def collect_diagnostics(self, batch: Batch) -> dict[str, Any]:
        return {"learned_arcs": int(self.graph.count_nonzero())}

    def get_learned_graphs(self, batch: Batch) -> list[sparse.coo_array]:
        return [sparse.coo_array(self.graph.numpy(force=True))]


@component
class ProGNN(base.ManuallyTrainedGCN):
    """Pro-GNN (Jin et al., KDD 2020): learn a sparse, low-rank, feature-smooth graph close to the input, with a GCN.

    Args:
        sparsity: The weight of the learned graph's L1 norm (alpha).
        low_rank: The weight of its nuclear norm (beta). 0 skips the eigendecomposition, which takes most of the time.
        task_weight: The weight of the GCN's loss in the graph's objective (gamma).
        smoothness: The weight of the features' Dirichlet energy on the learned graph (lambda).
        graph_lr: The learning rate of the graph.
        graph_momentum: The momentum of the graph's updates.
        gcn_steps: The number of GCN steps after each step on the graph.
    """

    sparsity: NonNegativeFloat = 5e-4
    low_rank: NonNegativeFloat = 1.5
    task_weight: NonNegativeFloat = 1.0
    smoothness: NonNegativeFloat = 1e-3
    graph_lr: PositiveFloat = 0.01
    graph_momentum: DropoutRate = 0.9
    gcn_steps: PositiveInt = 2

    version: ClassVar[int] = 2
    learns_graph: ClassVar[bool] = True
    network_type: ClassVar[type[Network]] = ProGNNNetwork

    @property
    def name(self) -> str:
        return "prognn"

    def estimate_extra_bytes(self, num_nodes: int) -> float:
        return 4 * _MATRIX_COUNT * num_nodes**2
