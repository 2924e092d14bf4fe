"""A network: an encoder, a block for each convolution, and a readout. A rewiring may replace the first two."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Protocol, cast

from scipy import sparse
from torch import Tensor, nn

from lvngsl import code_digest, ops
from lvngsl.models import hooks
from lvngsl.models.backbone import Backbone
from lvngsl.models.batch import Batch, LabeledBatch
from lvngsl.models.block import Block, OutputBlock
from lvngsl.models.convolution import Convolution, Output
from lvngsl.models.inputs import Inputs
from lvngsl.models.readout import Head, Pooling, get_item_layout

FirstOutput = tuple[ops.Features, Tensor]
_CONTAINERS = (nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)


class Network(nn.Module):
    """Maps a batch to logits ``[replicas, items, outputs]``."""

    trains_on_validation_subset: ClassVar[bool] = False
    """Whether it trains on half of the validation set. The other half then selects the epoch."""

    def __init__(self, model: Backbone, inputs: Inputs, encoder: nn.Module, layers: list[Convolution]) -> None:
        """``inputs`` is for subclasses whose parameters depend on the graph."""
        super().__init__()
        self.model, self.encoder, self.layers = model, encoder, nn.ModuleList(layers)
        hidden_layers = layers if model.has_head else layers[:-1]
        self.blocks = nn.ModuleList(Block(model, layer.in_width, layer.out_width) for layer in hidden_layers)
        if not model.has_head:
            self.blocks.append(OutputBlock())
        self.pooling = Pooling(model.pooling)
        self.head: Head | None = None

    def forward(self, batch: Batch, first_output: FirstOutput | None = None) -> Tensor:
        """``first_output`` is the result of ``compute_first_output`` with the current weights."""
        layers = list(zip(self.blocks, self.layers, strict=True))
        x: Any
        if first_output is None:
            x = self.encode(batch)
        else:
            (x, hidden), (block, _) = first_output, layers.pop(0)
            # Repeating a ReLU changes nothing, and lets the next product skip the zeros.
            nonlinearity: Any = "relu" if self.model.activation == "relu" else "none"
            activation = batch.activation(nonlinearity, self.model.get_dropout_rate(batch))
            x = cast(Block, block).finish(
                x, cast(Tensor, ops.dropout(batch.nodes, hidden, activation)), batch.nodes, batch
            )
        for block, convolution in layers:
            x = block(convolution, x, batch)
        return self.readout(x, batch)

    def encode(self, batch: Batch) -> ops.Features:
        """Return the encoder's output after input dropout."""
        x, rate = self.encoder(batch), self.model.get_dropout_rate(batch, "input_dropout")
        return ops.dropout(batch.nodes, x, batch.activation("none", rate))

    def readout(self, output: Output, batch: Batch) -> Tensor:
        pooled = self.pooling(output, batch)
        return pooled if self.head is None else self.head(pooled, get_item_layout(batch), batch)

    def compute_first_output(self, batch: Batch) -> FirstOutput | None:
        """Return the first block's values up to its dropout, or None if they differ between training and evaluation.

        On a node task, a validation pass and the next training step use the same weights and graph, so they share it.
        """
        model, block, first = self.model, self.blocks[0], self.layers[0]
        if type(self).forward is not Network.forward or not isinstance(block, Block):
            return None
        if model.input_dropout or model.norm == "batch" or not getattr(first, "is_deterministic", False):
            return None
        return block.start(first, self.encoder(batch), batch, ops.Activation(model.activation))

    def is_capturable(self, inputs: Inputs) -> bool:
        """Whether a CUDA graph may replay a step. Users' code may run on the host, which a replay skips."""
        runs_host_code = any(getattr(part, "runs_host_code", False) for part in self.modules())
        return self.model.stackable and not (runs_host_code or self.runs_user_code())

    def runs_user_code(self) -> bool:
        """Whether any module comes from outside lvngsl or has a forward hook."""
        return any(not _is_built_in(part) or part._forward_hooks or part._forward_pre_hooks for part in self.modules())

    def is_stackable(self) -> bool:
        """Whether this network of one split can be concatenated with others along a replica axis.

        Every parameter and buffer must have the shape ``[1, rows, columns]``. A module such as ``nn.Dropout`` has
        neither, but needs torch's training mode and generator, which only a stack of one provides.
        """
        has_replica_axis = all(value.ndim == 3 and len(value) == 1 for value in (*self.parameters(), *self.buffers()))
        has_torch_layer = any(
            not (_is_built_in(part) or isinstance(part, Convolution) or list(part.parameters()))
            for part in self.modules()
        )
        return self.model.stackable and has_replica_axis and not has_torch_layer

    @property
    def last_layer(self) -> Convolution:
        return cast(Convolution, self.layers[-1])

    def collect_diagnostics(self, batch: Batch) -> dict[str, Any]:
        """Return values to store with the result of a stack of one. ``batch`` has dropout keys, as in training."""
        return {}

    def get_learned_graphs(self, batch: Batch) -> list[sparse.coo_array]:
        """Return each learned graph of a stack of one. By default, these are the graphs of ``hooks.record_graph``."""
        with hooks.record_forward(batch) as record:
            self(batch)
        return record.graphs


def _is_built_in(module: nn.Module) -> bool:
    return code_digest.is_built_in(type(module)) or type(module) in _CONTAINERS


class Trainer(Protocol):
    """The trainer's services for a network that runs its own optimisation, such as Pro-GNN."""

    def get_training_batches(self) -> Iterable[LabeledBatch]: ...

    @property
    def validation_batches(self) -> list[LabeledBatch]: ...

    @property
    def extra_train_batches(self) -> list[LabeledBatch]:
        """The validation labels that a network with ``trains_on_validation_subset`` may train on."""

    def create_dropout_keys(self) -> ops.DropoutKeys: ...

    def take_training_step(self, labeled: LabeledBatch) -> Tensor:
        """Compute the loss with dropout, call ``apply_optimizer_step``, and return the loss without added terms."""

    def apply_optimizer_step(self, losses: Tensor) -> None:
        """Take one step of the shared optimiser on all parameters that require a gradient."""

    @property
    def epochs(self) -> int:
        """The number of finished epochs."""

    @property
    def lr(self) -> float:
        """``train.lr`` without the schedule, which would take each reinitialisation of a network for a plateau."""

    @property
    def weight_decay(self) -> float: ...

    def get_best_network(self) -> Network: ...


class ManualOptimizationNetwork(Network, ABC):
    """The trainer still validates, stops and stores. State that must outlast an epoch belongs in a buffer."""

    @abstractmethod
    def train_epoch(self, trainer: Trainer) -> Tensor:
        """Return the training loss."""
