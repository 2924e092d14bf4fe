"""A plan: the components of one configuration."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from scipy import sparse

from lvngsl.attacks.base import Attack, NoAttack
from lvngsl.data.dataset import Dataset, DatasetSource
from lvngsl.data.graphs import Graphs
from lvngsl.data.splits import RandomSplit, Splitter
from lvngsl.encodings.base import Encoding, NoEncoding
from lvngsl.errors import PairingError, UserError
from lvngsl.experiment.objectives import get_default_metric, validate_objective
from lvngsl.experiment.protocol import Protocol
from lvngsl.models.base import Model
from lvngsl.models.gcn import GCN
from lvngsl.models.inputs import Inputs
from lvngsl.models.network import Network
from lvngsl.rewiring.base import NoRewiring, Rewiring
from lvngsl.store.results import flatten_settings
from lvngsl.training.settings import Training

_COMPONENT_TYPES = {
    "split": (Splitter, "lvngsl.data.RandomSplit()"),
    "attack": (Attack, "lvngsl.attacks.UniformNoise('add')"),
    "rewiring": (Rewiring, "lvngsl.rewiring.LVN() or, for a PyG transform, lvngsl.plugins.PyGTransform(...)"),
    "encoding": (Encoding, "lvngsl.encodings.RWSE()"),
    "model": (Model, "lvngsl.models.GCN() or, for a PyG module, lvngsl.plugins.PyGModule(module=...)"),
    "train": (Training, "lvngsl.Training(lr=0.01)"),
}


@dataclass(frozen=True)
class Plan:
    """The settings that can change a result.

    Args:
        dataset: The source of the data.
        split: The division into training, validation and test sets.
        attack: The noise that is applied to the graphs.
        rewiring: The change to the graphs after the attack.
        model: The network.
        train: The trainer's settings.
        seed: The seed from which splits, weights, batches, dropout, attacks and rewirings draw separate random streams.
        protocol: The values of unset settings. It only fills those in, so it is no part of a result's key.
        encoding: The positional or structural encoding that is appended to the node features.
    """

    dataset: DatasetSource
    split: Splitter = RandomSplit()
    attack: Attack = NoAttack()
    rewiring: Rewiring = NoRewiring()
    model: Model = GCN()
    train: Training = Training()
    seed: int = 0
    protocol: Protocol = field(default_factory=Protocol)
    encoding: Encoding = NoEncoding()

    def validate_types(self) -> None:
        for name, (kind, example) in _COMPONENT_TYPES.items():
            if not isinstance(part := getattr(self, name), kind):
                raise UserError(f"{name}={part!r} is not an instance of {kind.__name__}. Give one, such as {example}.")
        if type(self.seed) is not int or not 0 <= self.seed < 2**63:
            raise UserError(f"seed={self.seed!r} is not valid. Use a non-negative integer.")

    def resolve_defaults(self) -> Self:
        """Fill in the protocol's values. Raise on components that cannot work together, before any data is read."""
        task = self.dataset.task
        self.validate_types()
        if self.attack.uses_labels and task == "graph":
            raise PairingError(f"attack={self.attack.name} needs node labels. Choose a node dataset or another attack.")
        train = self.train.fill_defaults(metric=get_default_metric(self.dataset))
        validate_objective(self.dataset, self.split, self.attack, self.model, train)
        model, train = self.protocol.fill_defaults(task, self.model, train)
        rewiring, model, train = self.rewiring.for_task(task), model.for_task(task), train.for_task(task)
        rewiring.validate_model(model)
        model.validate_early_stopping(train.patience or 0)
        if train.class_weight != "none" and not model.supports_class_weight:
            raise PairingError(f"model={model.name} has a loss of its own. Set train.class_weight=none.")
        dataset, split = self.protocol.fill_data_defaults(self.dataset), self.protocol.fill_data_defaults(self.split)
        split = split.for_source(getattr(dataset, "is_user_data", False)).for_task(task)
        return replace(self, dataset=dataset, split=split, rewiring=rewiring, model=model, train=train)

    @property
    def title(self) -> str:
        names = [self.dataset.settings()["name"], self.attack.name, self.encoding.name, self.rewiring.name]
        return " ".join(name for name in [*names, self.model.name] if name != "none")

    @property
    def has_attack(self) -> bool:
        return not isinstance(self.attack, NoAttack)

    def settings(self, dataset: Dataset) -> dict[str, Any]:
        parts = {name: part.settings() for name, part in vars(self).items() if name not in ("seed", "protocol")}
        return flatten_settings(parts) | {"dataset.digest": dataset.digest, "seed": self.seed}

    @property
    def transforms(self) -> dict[str, Attack | Rewiring]:
        """The components that change the graphs, in order, by the prefix of their measurements in a result."""
        return {"attack": self.attack, "rewiring": self.rewiring}

    def adapt_features(self, features: sparse.csr_array, graphs: Graphs) -> sparse.csr_array:
        for rewiring in self._rewirings:
            features = rewiring.adapt_features(features, graphs, self.model)
        return features

    def build_network(self, inputs: Inputs, output_width: int) -> Network:
        network = self.model.build(inputs, output_width)
        for rewiring in self._rewirings:
            rewiring.adapt(network)
        return network

    @property
    def _rewirings(self) -> list[Rewiring]:
        return [transform for transform in self.transforms.values() if isinstance(transform, Rewiring)]
