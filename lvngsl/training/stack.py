"""A stack: the networks and optimiser states of several splits, joined along a leading replica axis."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
import torch
from torch import Tensor, nn

from lvngsl import ops
from lvngsl.models import hooks
from lvngsl.models.backbone import DROPOUT_SETTINGS
from lvngsl.models.batch import Batch, LabeledBatch
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import FirstOutput, Network
from lvngsl.models.objective import Classification, Objective
from lvngsl.ops import update
from lvngsl.seeding import create_stream, derive_seed
from lvngsl.store.results import count_batches
from lvngsl.training.batches import BatchLoader, Subset, iterate_batches
from lvngsl.training.evaluation import evaluate_batches
from lvngsl.training.history import History
from lvngsl.training.optimizers import OPTIMIZERS
from lvngsl.training.replay import Replay, choose_window_length
from lvngsl.training.settings import Training
from lvngsl.training.state import TrainingState
from lvngsl.training.weights import Weights, copy_network_with_state, get_state_tensors


@dataclass(frozen=True)
class Replica:
    """What the trainer knows of one split, which excludes its test set."""

    train: Subset
    val: Subset
    history: History
    trial: int = 0
    """The index of its experiment in the stack. Experiments may differ in learning rate, decay and dropout."""
    weight_decay: float | None = None
    """None stands for ``train.weight_decay``."""
    dropout_rates: Mapping[str, float] = field(default_factory=dict)
    """Values that replace the model's ``dropout`` and ``input_dropout``."""


@dataclass(eq=False)
class Stack:
    """Training updates ``network``, ``best_weights``, ``moments``, ``training_state`` and the histories in place.

    Cached properties refer to the fields' tensors, so change a field with ``dataclasses.replace``, not by assignment.
    """

    inputs: Inputs
    objective: Objective
    training: Training
    seed: int
    replicas: list[Replica]
    network: Network
    best_weights: Weights
    """The weights of each replica's best epoch."""
    moments: dict[str, list[Tensor]]
    """The optimiser's state for each trained parameter."""
    _first_output: FirstOutput | None = field(default=None, init=False, repr=False)
    """The first block's output with its autograd graph, from a validation pass until the next optimiser step."""

    def __post_init__(self) -> None:
        train_targets = [replica.train.labels for replica in self.replicas]
        self.objective = self.objective.fit_targets(self.inputs.backend, train_targets)

    @classmethod
    def initialize(
        cls,
        inputs: Inputs,
        objective: Objective,
        training: Training,
        seed: int,
        replicas: list[Replica],
        build_network: Callable[[], Network],
    ) -> Self:
        """Build each replica's network from its own seed, and concatenate their weights."""
        networks = []
        for replica in replicas:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(derive_seed(seed, "weights", replica.history.split))
                networks.append(build_network())
        network = networks[0]
        if len(networks) > 1:
            states = [get_state_tensors(network) for network in networks]
            network = copy_network_with_state(
                network, {name: torch.cat([state[name] for state in states]) for name in states[0]}
            )
        network.to(inputs.backend.device).eval()
        count = OPTIMIZERS[training.optimizer].moment_count
        trained = {name: parameter for name, parameter in network.named_parameters() if parameter.requires_grad}
        moments = {name: [torch.zeros_like(value) for _ in range(count)] for name, value in trained.items()}
        best_weights = {name: value.clone() for name, value in get_state_tensors(network).items()}
        return cls(inputs, objective, training, seed, replicas, network, best_weights, moments)

    def select_replicas(self, indices: Sequence[int]) -> Self:
        if len(indices) == len(self.replicas):
            return self
        rows = self.inputs.backend.tensor(np.array(indices, np.int64))
        return dataclasses.replace(
            self,
            replicas=[self.replicas[index] for index in indices],
            network=copy_network_with_state(self.network, {name: value[rows] for name, value in self._tensors.items()}),
            best_weights={name: value[rows] for name, value in self.best_weights.items()},
            moments={name: [moment[rows] for moment in moments] for name, moments in self.moments.items()},
        )

    @cached_property
    def training_state(self) -> TrainingState:
        """It is built from the histories, which are up to date between calls of ``loop.run_epochs``."""
        histories = [replica.history for replica in self.replicas]
        batch_counts = [count_batches(len(replica.train.items), self.training.batch_size) for replica in self.replicas]
        return TrainingState(self.inputs.backend, self.training, histories, self.window_length, batch_counts)

    @cached_property
    def replay(self) -> Replay | None:
        """None if the backend or the network rules out CUDA graphs."""
        cuda_graphs = self.inputs.backend.create_graph_cache() if self.network.is_capturable(self.inputs) else None
        return None if cuda_graphs is None else Replay(self.inputs.backend.device, cuda_graphs)

    @cached_property
    def window_length(self) -> int:
        """The number of epochs between two reads from the device."""
        if self.replay is None:
            return 1
        train_sets = [replica.train for replica in self.replicas]
        return choose_window_length(self.inputs.graphs, self.network.model, train_sets, self.training.batch_size)

    def train_epoch(self) -> None:
        for labeled in self.get_training_batches():
            self.train_batch(labeled)

    def train_batch(self, labeled: LabeledBatch) -> None:
        self.training_state.train_loss.add_(self.take_training_step(labeled))

    def finish_epoch(self) -> None:
        """Validate, update the schedule and early stopping, and save the weights of the replicas that improved."""
        self._update_first_output()
        evaluation = evaluate_batches(self._compute_logits, self.validation_batches, self.objective)
        loss, accuracy = evaluation.loss_sums / self._val_sizes, 100 * evaluation.correct_counts / self._val_sizes
        metric = self.training.metric
        score = accuracy if metric == "accuracy" else evaluation.compute_metric(str(metric))
        self.save_best_weights(self.training_state.record_epoch(loss, accuracy, score))

    def take_training_step(self, labeled: LabeledBatch) -> Tensor:
        """Take one optimiser step on ``labeled``. Return each replica's loss, without the terms of ``add_loss``."""
        self._update_first_output()
        with hooks.record_forward(labeled.batch.with_dropout_keys(self.create_dropout_keys())) as record:
            logits = self._compute_logits(record.batch)
        losses, _ = self.objective.compute_loss(logits, labeled, self._class_weights)
        # A replica with fewer graphs may have none in the last batch.
        mask = self.training_state.active & (labeled.counts > 0)
        self.training_state.add_scalars(record.compute_scalar_means(), mask)
        self.apply_optimizer_step(sum(record.losses, losses), mask)
        return losses.detach()

    def create_dropout_keys(self) -> ops.DropoutKeys:
        """The keys are valid until the next optimiser step."""
        return ops.DropoutKeys(self._dropout_seeds, self.training_state.steps, self._dropout_rates)

    def apply_optimizer_step(self, losses: Tensor, mask: Tensor | None = None) -> None:
        """Take one step on each replica's own loss. Unused parameters get a zero gradient, and decay."""
        state, mask = self.training_state, self.training_state.active if mask is None else mask
        gradients: Sequence[Tensor]
        with ops.read_only_parameter_gradients():
            gradients = torch.autograd.grad(losses.sum(), self._trained_parameters, materialize_grads=True)
        if self.training.clip_norm:
            gradients = update.clip_gradients(self._optimizer_groups, gradients, self.training.clip_norm)
        self.discard_first_output()
        state.steps.add_(mask)  # after the backward pass, which derives the dropout masks from the steps
        settings = update.StepSettings(mask, state.steps, state.lr, self._weight_decays)
        OPTIMIZERS[self.training.optimizer](self.training).step(self._optimizer_groups, gradients, settings)

    def save_best_weights(self, mask: Tensor) -> None:
        update.copy_selected(self._best_groups, mask)

    def discard_first_output(self) -> None:
        self._first_output = None

    def get_best_network(self) -> Network:
        return copy_network_with_state(self.network, self.best_weights)

    def get_training_batches(self) -> Iterable[LabeledBatch]:
        if self.training.batch_size is None:
            return [self._full_batch]
        return map(self.train_loader.create_batch, self.shuffle_batch_ids())

    def shuffle_batch_ids(self, epoch_offset: int = 0) -> Iterable[np.ndarray]:
        """Return the graph ids of the batches of the next epoch, or of the one ``epoch_offset`` after it."""

        @functools.cache  # the trials of a search repeat each split
        def draw_order(split: int, epoch: int, size: int) -> np.ndarray:
            return create_stream(self.seed, "batches", f"{split}/{epoch}").permutation(size)

        orders = [
            draw_order(replica.history.split, replica.history.epochs + epoch_offset, len(replica.train.items))
            for replica in self.replicas
        ]
        return self.train_loader.slice_ids(orders)

    @cached_property
    def train_loader(self) -> BatchLoader:
        return BatchLoader(self.inputs, [replica.train for replica in self.replicas], self.training.batch_size)

    @cached_property
    def validation_batches(self) -> list[LabeledBatch]:
        return list(iterate_batches(self.inputs, [replica.val for replica in self.replicas], self.training.batch_size))

    def _compute_logits(self, batch: Batch) -> Tensor:
        return self.network(batch) if self._first_output is None else self.network(batch, self._first_output)

    @torch.enable_grad()
    def _update_first_output(self) -> None:
        """Compute ``_first_output`` if an optimiser step has discarded it. The next step differentiates it."""
        if self._first_output is None and self._shares_first_output:
            self._first_output = self.network.compute_first_output(self._full_batch.batch)

    @cached_property
    def _shares_first_output(self) -> bool:
        """Users' code must run in the training step itself, where it may drop out or call ``hooks.add_loss``."""
        return self.inputs.task == "node" and self.network.model.stackable and not self.network.runs_user_code()

    @cached_property
    def _full_batch(self) -> LabeledBatch:
        return self.train_loader.create_batch(next(self.train_loader.slice_ids()))

    @cached_property
    def _tensors(self) -> Weights:
        return get_state_tensors(self.network)

    @cached_property
    def _trained_parameters(self) -> list[nn.Parameter]:
        return [self.network.get_parameter(name) for name in self.moments]

    @cached_property
    def _optimizer_groups(self) -> update.TensorGroups:
        tensors = [(self._tensors[name], *moments) for name, moments in self.moments.items()]
        return update.TensorGroups(self.inputs.backend, len(self.replicas), tensors)

    @cached_property
    def _best_groups(self) -> update.TensorGroups:
        tensors = [(current, self.best_weights[name]) for name, current in self._tensors.items()]
        return update.TensorGroups(self.inputs.backend, len(self.replicas), tensors)

    @cached_property
    def _dropout_seeds(self) -> Tensor:
        return self._upload(lambda replica: derive_seed(self.seed, "dropout", replica.history.split), np.int64)

    @cached_property
    def _dropout_rates(self) -> dict[str, Tensor]:
        """The settings in which some replica departs from the model."""
        rates, model = {}, self.network.model
        for name in DROPOUT_SETTINGS:
            values = [replica.dropout_rates.get(name, getattr(model, name)) for replica in self.replicas]
            if set(values) != {getattr(model, name)}:
                rates[name] = self.inputs.backend.tensor(np.array(values, np.float64))
        return rates

    @cached_property
    def _weight_decays(self) -> Tensor:
        shared = self.training.weight_decay
        return self._upload(lambda replica: shared if replica.weight_decay is None else replica.weight_decay)

    @cached_property
    def _class_weights(self) -> Tensor | None:
        """Each replica's come from its own training labels."""
        if self.training.class_weight == "none":
            return None
        objective = cast(Classification, self.objective)
        return self._upload(lambda replica: objective.compute_balanced_weights(replica.train.labels), np.float32)

    @cached_property
    def _val_sizes(self) -> Tensor:
        return self._upload(lambda replica: replica.val.target_count)

    def _upload(self, get_value: Callable[[Replica], Any], dtype: type = np.float64) -> Tensor:
        return self.inputs.backend.tensor(np.array([get_value(replica) for replica in self.replicas], dtype))
