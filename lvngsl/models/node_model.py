"""The base class of the models that work only on node tasks."""

from typing import ClassVar, Self

from lvngsl.component import Task, component
from lvngsl.errors import PairingError
from lvngsl.models.base import Model


@component
class NodeModel(Model):
    """Base class of the models that work only on node tasks."""

    supports_per_layer_graph: ClassVar[bool] = False

    def for_task(self, task: Task) -> Self:
        if task == "graph":
            raise PairingError(
                f"model={self.name} cannot classify graphs: it works on the nodes of one graph. "
                "Choose a node dataset or another model."
            )
        return super().for_task(task)
