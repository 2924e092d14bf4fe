"""An ordinary PyG module as a model."""

import dataclasses
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.callables import check_arguments, list_parameters
from lvngsl.component import Task, component
from lvngsl.errors import PairingError, UserError
from lvngsl.models.base import Model
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Convolution
from lvngsl.models.edge_features import get_adjacency
from lvngsl.models.encoders import InputLayer, RawFeatures
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import Network
from lvngsl.plugins.adapter import Adapter

_PYG_KEYWORDS = {"width": "hidden_channels", "depth": "num_layers", "dropout": "dropout", "activation": "act"}
"""The shared settings, as PyG's own models name them."""


@component
class PyGModule(Adapter, Model):
    """Use a torch or PyG module as the model.

    It is built as ``module(in_channels=..., out_channels=..., **options)``, with the shared settings that it takes. It
    is called with ``x`` and ``edge_index``, and with ``edge_weight`` and ``batch`` if it takes them. It returns logits
    per node, which a graph task averages, or per graph.

    Args:
        module: A class or a function that creates the module, or its dotted path.
        options: Further keyword arguments for the class or function.
        label: The name in tables. By default, the module's name.
    """

    module: Any = dataclasses.field(kw_only=True)
    options: dict[str, Any] | None = None
    label: str | None = None

    target_field: ClassVar[str] = "module"
    stackable: ClassVar[bool] = False
    supports_block_options: ClassVar[bool] = False
    supports_per_layer_graph: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if isinstance(self.target, nn.Module) or not callable(self.target):
            raise UserError("Each split needs new weights, so model.module must be a class or a function.")
        check_arguments(self.target, "model", **self._build_arguments(1, 1))
        self.settings()  # Digest the code now, before it can be edited.

    def supports(self, setting: str) -> bool:
        if setting in _PYG_KEYWORDS:
            return _PYG_KEYWORDS[setting] in self._shared_arguments or (setting == "width" and self.input_layer)
        return super().supports(setting)

    def for_task(self, task: Task) -> Self:
        task_defaults = Model.for_task(dataclasses.replace(self, **self._field_defaults), task)
        resolved = super().for_task(task)
        for name, keyword in _PYG_KEYWORDS.items():
            if not self.supports(name) and getattr(resolved, name) != getattr(task_defaults, name):
                default = self._field_defaults[name]
                raise PairingError(
                    f"model.{name}={getattr(self, name)} is unused by {self.name}, which is not passed '{keyword}'. "
                    f"Add that to its constructor, or set model.{name}={'null' if default is None else default}."
                )
        return resolved

    def create_convolution(self, in_width: int, out_width: int) -> "PyGLayer":
        # Two classes share one logit. The module gets two, as one would not survive a final softmax.
        return PyGLayer(self.target(**self._build_arguments(in_width, max(out_width, 2))), in_width, out_width)

    def build(self, inputs: Inputs, num_outputs: int) -> Network:
        assert self.width
        num_features, weights = inputs.features.shape[1], inputs.graphs.weights
        encoder = InputLayer.from_sizes(num_features, self.width) if self.input_layer else RawFeatures()
        layer = self.create_convolution(self.width if self.input_layer else num_features, num_outputs)
        if weights is not None and (weights != 1).any() and not layer.takes_weights:
            raise PairingError(
                f"The graph has edge weights, which model={self.name} would ignore. Have its forward() use "
                "edge_weight, or choose a dataset and a rewiring without weights."
            )
        return PyGNetwork(self, inputs, encoder, [layer])

    @property
    def _field_defaults(self) -> dict[str, Any]:
        return {field.name: field.default for field in dataclasses.fields(self) if field.name in _PYG_KEYWORDS}

    @property
    def _shared_arguments(self) -> dict[str, Any]:
        accepted = set(list_parameters(self.target)) - set(self.options or {})
        shared = {keyword: getattr(self, name) for name, keyword in _PYG_KEYWORDS.items() if keyword in accepted}
        return shared | {"act": None} if shared.get("act") == "none" else shared

    def _build_arguments(self, in_width: int, out_width: int) -> dict[str, Any]:
        return {**self._shared_arguments, **(self.options or {}), "in_channels": in_width, "out_channels": out_width}


class PyGNetwork(Network):
    def readout(self, output: Any, batch: Batch) -> Tensor:
        """A module may have pooled its logits already."""
        return super().readout(output, batch) if output.shape[1] == batch.nodes.size else output


class PyGLayer(Convolution):
    """Calls the user's module on a stack of one replica, with tensors in PyG's layout."""

    def __init__(self, module: nn.Module, in_width: int, out_width: int) -> None:
        super().__init__(in_width, out_width)
        self.module, parameters = module, list_parameters(module.forward)
        self.takes_weights: bool = "edge_weight" in parameters and getattr(module, "supports_edge_weight", True)
        self.takes_batch = "batch" in parameters
        if any(map(nn.parameter.is_lazy, module.parameters())):
            with torch.no_grad():  # a first call gives lazy parameters their shapes
                pair = torch.arange(2)
                self.eval()._call(torch.zeros(2, in_width), pair.expand(2, 2), None, pair)

    def forward(self, x: ops.Features, batch: Batch) -> Tensor:
        nodes, arcs = batch.nodes, batch.operator(get_adjacency)
        is_weighted = batch.inputs.graphs.weights is not None
        weights = arcs.entries.unpad(arcs.stored_values)[:, 0] if is_weighted else None
        edge_index = torch.stack(arcs.endpoints[::-1])
        logits = self._call(nodes.unpad(ops.dense(nodes, x)), edge_index, weights, nodes.items.block)

        row_counts = {int(nodes.counts[0])} | ({int(np.sum(nodes.ids >= 0))} if batch.inputs.task == "graph" else set())
        width = max(self.out_width, 2)
        if not isinstance(logits, Tensor) or logits.shape not in [(row_count, width) for row_count in row_counts]:
            raise UserError(
                f"{type(self.module).__name__} returned {getattr(logits, 'shape', type(logits))}. Return a tensor "
                f"with out_channels={width} logits for each node or, on a graph task, for each graph."
            )
        return (logits.diff() if self.out_width == 1 else logits)[None]

    def _call(self, x: Tensor, edge_index: Tensor, weights: Tensor | None, graph_of_node: Tensor) -> Any:
        extras = {"edge_weight": weights} if self.takes_weights else {}
        return self.module(x, edge_index, **extras, **({"batch": graph_of_node} if self.takes_batch else {}))
