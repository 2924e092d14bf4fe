from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy import sparse

from lvngsl.attacks.base import Attack, AttackInputs, floor_fraction
from lvngsl.component import Fraction, component
from lvngsl.errors import UserError
from lvngsl.graph import Graph

if TYPE_CHECKING:
    import torch

# PyG samples the block with replacement, and fails unless it has more distinct pairs than the budget.
MIN_DRAWS_PER_FLIP = 4
MAX_DRAWS_PER_PAIR = 20


@component
class PRBCD(Attack):
    """Flip edges chosen by projected randomised block coordinate descent, using PyG's ``PRBCDAttack``.

    From Geisler et al., "Robustness of Graph Neural Networks at Scale" (NeurIPS 2021). A two-layer surrogate GCN is
    trained on the clean graph and the training labels. The attack then flips at most floor(ratio * edges) pairs, and at
    most half of all pairs, to change the surrogate's predictions on the other nodes. The published attack targets their
    true labels, which this one never reads.

    Args:
        ratio: The maximum number of flipped node pairs, as a fraction of the edge count.
        block_size: The number of candidate pairs that are optimised at a time. It must be at least four times the
            number of flips.
        steps: The number of gradient steps. The block is resampled during the first 80% of them.
        lr: The step size, before PyG scales it by the number of flips per node.
    """

    uses_labels = True

    ratio: Fraction = 0.1
    block_size: PositiveInt = 100_000
    steps: PositiveInt = 125
    lr: PositiveFloat = 1000.0

    def perturb(self, graph: Graph, rng: np.random.Generator, inputs: AttackInputs | None = None) -> Graph:
        if inputs is None or not (inputs.train_labels >= 0).any():
            raise UserError(
                "attack=prbcd requires the training labels of a node task. "
                "Use a node dataset, or a label-free attack such as uniform_flip."
            )
        num_pairs = graph.num_nodes * (graph.num_nodes - 1) // 2
        budget = min(floor_fraction(self.ratio, graph.num_edges), num_pairs // 2)
        if self.block_size < MIN_DRAWS_PER_FLIP * budget:
            raise UserError(
                f"attack.block_size={self.block_size} is too small for PRBCD's budget of {budget} flips. "
                f"Set attack.block_size to {MIN_DRAWS_PER_FLIP * budget} or more, or lower attack.ratio."
            )
        if budget == 0 or inputs.num_classes < 2 or (inputs.train_labels >= 0).all():
            return graph

        import torch

        with warnings.catch_warnings(action="ignore", category=UserWarning):  # "contrib is experimental"
            from torch_geometric.contrib.nn import PRBCDAttack

        features, arcs = _to_tensor(inputs.features), torch.tensor(graph.arcs)
        labels = torch.tensor(inputs.train_labels, dtype=torch.int64)
        with torch.random.fork_rng(devices=[]), torch.enable_grad():
            torch.default_generator.manual_seed(int(rng.integers(2**63)))
            surrogate = _train_surrogate(features, arcs, labels, inputs.num_classes)
            adversary = PRBCDAttack(
                surrogate,
                block_size=min(self.block_size, MAX_DRAWS_PER_PAIR * num_pairs),
                epochs=self.steps,
                epochs_resampling=floor_fraction(0.8, self.steps),
                lr=self.lr,
                log=False,
            )
            predictions = surrogate(features, arcs).argmax(dim=1)
            perturbed, _ = adversary.attack(features, arcs, predictions, budget, idx_attack=labels < 0)
        return graph.edited(add=perturbed.numpy(), remove=graph.edges)


def _to_tensor(features: np.ndarray | sparse.csr_array) -> torch.Tensor:
    import torch

    if isinstance(features, np.ndarray):
        return torch.tensor(features, dtype=torch.float32)
    entries = features.tocoo()
    return torch.sparse_coo_tensor(
        torch.tensor(np.stack(entries.coords)), entries.data, entries.shape, dtype=torch.float32, check_invariants=True
    ).coalesce()


def _train_surrogate(
    features: torch.Tensor, arcs: torch.Tensor, labels: torch.Tensor, num_classes: int
) -> torch.nn.Module:
    """Train Kipf and Welling's GCN for a fixed number of epochs: early stopping would need validation labels."""
    import torch
    from torch_geometric.nn import GCN

    model = GCN(features.shape[1], hidden_channels=16, num_layers=2, out_channels=num_classes, dropout=0.5)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(200):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(features, arcs), labels, ignore_index=-1).backward()
        optimizer.step()
    return model.eval().requires_grad_(False)
