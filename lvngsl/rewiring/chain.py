from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar, Self

from lvngsl.component import Task, component
from lvngsl.errors import PairingError, UserError
from lvngsl.graph import Graph
from lvngsl.rewiring.base import Rewired, Rewiring

if TYPE_CHECKING:
    from scipy import sparse
    from torch_geometric.data import Data

    from lvngsl.data.graphs import Graphs
    from lvngsl.models.base import Model
    from lvngsl.models.network import Network


@component
class Chain(Rewiring):
    """Apply several rewirings in order, as in ``Chain([FoSR(), LVN()])``. Each step is cached separately.

    At most one step may replace the network's layers, and at most one may assign node kinds.

    Args:
        steps: The rewirings. On the command line, write ``[fosr,lvn]`` or, with settings,
            ``[{name:fosr,num_edges:5},lvn]``.
    """

    steps: tuple[Any, ...] = ()

    acts_through_arcs: ClassVar[bool] = False  # Each step validates the model itself.

    def __post_init__(self) -> None:
        for step in self.steps:
            if not isinstance(step, Rewiring) or isinstance(step, Chain):
                raise UserError(
                    f"rewiring.steps contains {step!r}. Each step must be a rewiring other than a chain, "
                    "as in Chain([FoSR(), LVN()])."
                )

    @property
    def name(self) -> str:
        return "_then_".join(step.name for step in self.steps) or "chain"

    def settings(self) -> dict[str, Any]:
        steps = {f"step{number}": step.settings() for number, step in enumerate(self.steps, 1)}
        return {"name": self.name, **steps, "version": self.version}

    def get_user_code(self) -> Any:
        return [code for step in self.steps if (code := step.get_user_code()) is not None] or None

    def list_steps(self) -> list[Rewiring]:
        return list(self.steps)

    def for_task(self, task: Task) -> Self:
        if not self.steps:
            raise UserError("rewiring=chain has no steps. List them, as in 'rewiring.steps=[fosr,lvn]'.")
        if len(names := [step.name for step in self.steps if step.acts_on_layers]) > 1:
            raise PairingError(f"rewiring.steps: {names[0]} and {names[1]} both replace layers. Remove one of them.")
        return dataclasses.replace(self, steps=tuple(step.for_task(task) for step in self.steps))

    def validate_model(self, model: Model) -> None:
        for step in self.steps:
            step.validate_model(model)

    def rewire(self, graph: Graph) -> Rewired:
        raise UserError("Chain.rewire() is not supported. Call the chain on a PyG Data, or pass it to lvngsl.run().")

    def adapt_features(self, features: sparse.csr_array, graphs: Graphs, model: Model) -> sparse.csr_array:
        for step in self.steps:
            features = step.adapt_features(features, graphs, model)
        return features

    def adapt(self, network: Network) -> None:
        for step in self.steps:
            step.adapt(network)

    def count_edge_activations(self, width: int) -> int:
        return sum(step.count_edge_activations(width) for step in self.steps)

    def __call__(self, data: Data) -> Data:
        for step in self.steps:
            data = step(data)
        return data
