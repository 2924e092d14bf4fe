"""The settings that all models share, and the convolutions that a model supplies."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import field
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field

from lvngsl import ops
from lvngsl.component import Component, DropoutRate, Task, component
from lvngsl.errors import PairingError
from lvngsl.models.batch import Batch
from lvngsl.models.convolution import Convolution
from lvngsl.ops.activation import DropoutRates, Nonlinearity

Width = Annotated[int, Field(ge=1, le=16384)]
Depth = Annotated[int, Field(ge=1, le=256)]
DROPOUT_SETTINGS = ("dropout", "input_dropout")
"""The settings in which the replicas of one stack may differ."""
PLAIN_BLOCK: dict[str, Any] = {
    "residual": "none",
    "norm": "none",
    "feed_forward": False,
    "pooling": "mean",
    "head": "none",
}
"""The block options, with the values under which a layer is only its convolution, activation and dropout."""


@component
class Backbone(Component, ABC):
    """The settings that all models share. A setting that is ``None`` takes the protocol's value.

    A network has an input layer, ``depth`` blocks, pooling on graph tasks, and a head. A block computes
    ``Dropout(Activation(Norm(Convolution(h))))``. A model with a fixed architecture rejects ``residual``, ``norm``,
    ``feed_forward``, ``pooling`` and ``head``.

    Args:
        width: The number of hidden channels.
        depth: The number of message-passing layers.
        dropout: The dropout rate after each hidden layer.
        input_dropout: The dropout rate before the first message-passing layer.
        input_layer: Whether an affine layer maps the features to ``width`` before the first message-passing layer.
        activation: The nonlinearity of the hidden layers.
        residual: The skip connection of each block. ``identity`` adds the block's input to its output. ``linear`` adds
            an affine map of the input to the convolution, before the norm.
        norm: The normalisation after each convolution.
        feed_forward: Whether a residual two-layer perceptron follows each block, as in GNN+ (Luo et al., 2025).
        pooling: How a graph task combines the states of each graph's nodes.
        head: The network that computes the logits from the last block. With ``none``, the last convolution computes
            them.
        head_depth: The number of linear layers of the ``mlp`` head.
        degree_feature: Whether log(1 + degree) is appended to the features if all nodes have the same features.
        standardize: Whether features and edge weights are rescaled, using all nodes and no label. Dense continuous
            columns get a mean of 0 and a variance of 1, other columns are divided by the root mean square of their
            nonzero values, and edge weights get a median of 1.
        shuffle_nodes: Whether attacks and rewirings see the nodes in a seeded random order, so that their ties do not
            follow the row order of a file.
    """

    width: Width | None = None
    depth: Depth | None = None
    dropout: DropoutRate | None = None
    input_dropout: DropoutRate = 0.0
    input_layer: bool = True
    activation: Nonlinearity = "relu"
    # Keyword-only, so that the fields of subclasses keep their positions.
    residual: Literal["none", "identity", "linear"] | None = field(default=None, kw_only=True)
    norm: Literal["none", "batch", "layer"] | None = field(default=None, kw_only=True)
    feed_forward: bool = field(default=False, kw_only=True)
    pooling: Literal["mean", "sum", "max"] = field(default="mean", kw_only=True)
    head: Literal["none", "linear", "mlp"] | None = field(default=None, kw_only=True)
    head_depth: Annotated[int, Field(ge=2, le=16)] = field(default=2, kw_only=True)
    degree_feature: bool | None = field(default=None, kw_only=True)
    standardize: bool | None = field(default=None, kw_only=True)
    shuffle_nodes: bool | None = field(default=None, kw_only=True)

    supports_block_options: ClassVar[bool] = True
    """False for a model with a fixed architecture, which rejects the settings of ``PLAIN_BLOCK``."""
    stackable: ClassVar[bool] = True
    """Whether it is written in ``lvngsl.ops`` and uses the shared optimiser. Otherwise splits train one at a time."""

    def for_task(self, task: Task) -> Self:
        sizes = {"width": 64, "depth": 5} if task == "graph" else {"width": 128, "depth": 4}
        filled = self.fill_defaults(**sizes, **PLAIN_BLOCK, dropout=0.5, degree_feature=False, standardize=False)
        filled = filled.fill_defaults(shuffle_nodes=False)
        for name, plain in PLAIN_BLOCK.items():
            if (value := getattr(filled, name)) != plain and not self.supports(name):
                raise PairingError(
                    f"model={self.name} has a fixed architecture, so it cannot use model.{name}={value}. "
                    f"Set model.{name}={str(plain).lower()}, or choose another model."
                )
        if filled.head_depth != 2 and filled.head != "mlp":
            raise PairingError(f"model.head_depth={filled.head_depth} requires model.head=mlp. Change one of them.")
        if task == "node" and filled.pooling != "mean":
            raise PairingError(f"model.pooling={filled.pooling} applies to graph tasks only. Set model.pooling=mean.")
        return filled

    def supports(self, setting: str) -> bool:
        """Whether the model uses the shared ``setting``. A protocol fills in only those that it does."""
        return self.supports_block_options or setting not in PLAIN_BLOCK

    @property
    def has_head(self) -> bool:
        return self.head in ("linear", "mlp")

    @abstractmethod
    def create_convolution(self, in_width: int, out_width: int) -> Convolution: ...

    def create_output_convolution(self, in_width: int, out_width: int) -> Convolution:
        """Return the convolution that computes the logits in a network without a head."""
        return self.create_convolution(in_width, out_width)

    def create_last_convolution(self, in_width: int, out_width: int) -> Convolution:
        return (self.create_convolution if self.has_head else self.create_output_convolution)(in_width, out_width)

    def create_convolutions(self, widths: list[int]) -> list[Convolution]:
        *hidden, last = itertools.pairwise(widths)
        return [*itertools.starmap(self.create_convolution, hidden), self.create_last_convolution(*last)]

    def create_activation(self, batch: Batch) -> ops.Activation:
        return batch.activation(self.activation, self.get_dropout_rate(batch))

    def get_dropout_rate(self, batch: Batch, setting: str = "dropout") -> DropoutRates:
        """Return the value of ``setting``, or one per replica if the stack holds trials that differ in it."""
        rate = getattr(self, setting)
        return batch.dropout_keys.dropout_rates.get(setting, rate) if batch.dropout_keys else rate
