import copy
from typing import Any, ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch_geometric.data import Data

from lvngsl.callables import check_arguments
from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.global_rng import seed_global_generators
from lvngsl.graph import Graph, find_arcs, list_arcs
from lvngsl.plugins.adapter import Adapter
from lvngsl.rewiring.base import Rewired
from lvngsl.rewiring.with_features import FeatureRewiring

_USED_ATTRIBUTES = {"x", "edge_index", "edge_weight", "num_nodes", "node_number"}


@component
class PyGTransform(Adapter, FeatureRewiring):
    """Use a PyG transform as the rewiring.

    The transform gets ``x``, ``edge_index`` and any ``edge_weight``, but no labels. It may change all three and add
    nodes. A one-column ``edge_attr`` is used as weights. Duplicate arcs are summed.

    Args:
        transform: A class, an instance or a function of a ``Data``, or the dotted path of one.
        options: Keyword arguments for the class or function.
        label: The name in tables. By default, the transform's name.
        discard: Attributes that the transform writes, and that no model needs.
        seed: The seed from which the global random generators are seeded for each graph.
    """

    transform: Any
    options: dict[str, Any] | None = None
    label: str | None = None
    discard: tuple[str, ...] = ()
    seed: int = 0

    target_field: ClassVar[str] = "transform"
    acts_through_arcs: ClassVar[bool] = False  # It may change only the features.

    def __post_init__(self) -> None:
        target, options = self.target, self.options or {}
        if not callable(target):
            raise UserError(f"rewiring.transform={self.transform!r} cannot be called. Name a class or a function.")
        check_arguments(target, "rewiring", *([] if isinstance(target, type) else [Data()]), **options)
        self.settings()  # Digest the code now, before it can be edited.

    def rewire_with(self, graph: Graph, features: np.ndarray, weights: np.ndarray | None) -> Rewired:
        node_count = graph.num_nodes
        # Numbered from 1, since transforms fill a new node's attributes with 0.
        data = Data(torch.tensor(features), torch.tensor(graph.arcs), node_number=torch.arange(1, node_count + 1))
        if weights is not None:
            data.edge_weight = torch.tensor(weights[np.lexsort(graph.arcs)])
        input_weights = data.edge_weight
        with seed_global_generators(int(graph.rng(self.seed).integers(2**32))):
            result = self(data)
        if not isinstance(result, Data) or result.edge_index is None or result.x is None:
            raise self._build_error("did not return a Data with x and edge_index. Return one")
        x = result.x.to_dense().numpy(force=True).reshape(len(result.x), -1).astype(np.float32)
        if len(x) != result.num_nodes or not np.isfinite(x).all():
            raise self._build_error("must return data.x with one row of finite numbers per node")
        origin = self._extract_origin(result, node_count)
        return Rewired(len(x), *self._extract_arcs(result, input_weights, graph, origin), origin, features=x)

    def __call__(self, data: Data) -> Any:
        options = self.options or {}
        # Each graph gets a new instance, so that no state carries over from the previous graph.
        if isinstance(self.target, type):
            return self.target(**options)(data)
        return copy.deepcopy(self.target)(data, **options)

    def _extract_arcs(
        self, result: Data, input_weights: Tensor | None, graph: Graph, origin: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        arcs, node_count = list_arcs(result), result.num_nodes
        unused = set(result.keys()) - _USED_ATTRIBUTES - set(self.discard)
        weights = result.edge_weight
        if "edge_attr" in unused and weights is input_weights and result.edge_attr.numel() == arcs.shape[1]:
            weights, unused = result.edge_attr, unused - {"edge_attr"}
        if unused:
            names = ", ".join(sorted(unused))
            raise self._build_error(
                f"writes {names}, but models read only x, edge_index and edge_weight. Have it append to x "
                f"(attr_name: null for PyG's encodings), or set 'discard: [{names}]' to drop them"
            )
        if arcs.size and not 0 <= arcs.min() <= arcs.max() < node_count:
            raise self._build_error(f"returned arcs beyond its {node_count} nodes. Give each new node a row of x")
        if weights is not None and weights is not input_weights:
            values = weights.numpy(force=True).ravel()
        elif input_weights is None:
            values = np.ones(arcs.shape[1])
        else:  # The transform did not set weights: existing arcs keep theirs, and new arcs get 1.
            values = np.append(input_weights.numpy(), 1)[find_arcs(graph.arcs, origin[arcs], graph.num_nodes)]
        if len(values) != arcs.shape[1] or not (np.isfinite(values) & (values >= 0)).all():
            raise self._build_error(f"must return edge_weight with {arcs.shape[1]} finite values >= 0, one per arc")
        merged = sparse.coo_array((values, tuple(arcs)), shape=(node_count, node_count))
        merged.sum_duplicates()
        merged.eliminate_zeros()
        return np.stack(merged.coords), merged.data

    def _extract_origin(self, result: Data, node_count: int) -> np.ndarray:
        """Return each node's input node, or -1. Without ``node_number``, assume that the input nodes come first."""
        numbers = result.node_number.numpy() if "node_number" in result else np.arange(1, node_count + 1)
        if len(numbers) > result.num_nodes or len(np.unique(numbers[numbers > 0])) < node_count:
            raise self._build_error("removed nodes, which every method must keep. Remove their edges instead")
        return np.pad(numbers, (0, result.num_nodes - len(numbers))) - 1

    def _build_error(self, problem: str) -> UserError:
        return UserError(f"rewiring={self.name} {problem}.")
