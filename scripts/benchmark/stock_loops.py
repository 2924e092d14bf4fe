"""The training loops that lvngsl is measured against, in stock PyG.

The usual loop is what published rewiring code does: a shuffled ``DataLoader``, ``F.dropout``, Adam, and the
training and validation sets scored every epoch. The careful loop normalises once, scores only a validation
batch collated once, and uses fused Adam.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from lvngsl.data.splits import Split
from lvngsl.experiment.plan import Plan
from lvngsl.models.inputs import Inputs
from scripts.benchmark.stock_network import StockNetwork


def to_pyg_graphs(inputs: Inputs, labels: np.ndarray, has_relations: bool) -> list[Data]:
    """Convert the rewired graphs to PyG, with dense features as in PyG's datasets."""
    features, graphs = torch.from_numpy(inputs.features.toarray()), []
    for index, (first, end) in enumerate(itertools.pairwise(inputs.graphs.offsets)):
        single = inputs.graphs.slice_graphs(index, index + 1)
        data = Data(features[first:end], torch.from_numpy(np.stack([single.sources, single.targets])).long())
        data.y = torch.from_numpy(labels if inputs.task == "node" else labels[index : index + 1])
        names = {"weights": "edge_weight", "arc_kind": "edge_type", "node_kind": "node_kind", "origin": "origin"}
        if has_relations:
            data.relation = torch.tensor(
                np.zeros(data.num_edges) if single.is_added is None else single.is_added
            ).long()
        data.update(
            {names[name]: torch.from_numpy(values) for name, values in single.arrays().items() if name in names}
        )
        graphs.append(data)
    return graphs


def build_stock_epoch(
    plan: Plan, graphs: list[Data], split: Split, careful: bool, device: torch.device
) -> Callable[[], None]:
    """Return a function that trains and evaluates for one epoch."""
    if careful:
        graphs = [data.clone() for data in graphs]
        for data in graphs:
            data.edge_index, data.edge_weight = gcn_norm(data.edge_index, data.edge_weight, data.num_nodes)
    num_classes = max(int(data.y.max()) for data in graphs) + 1
    network = StockNetwork(plan, graphs[0], num_classes, normalize=not careful).to(device)
    optimizer = torch.optim.Adam(
        network.parameters(), plan.train.lr or 0, weight_decay=plan.train.weight_decay or 0, fused=careful or None
    )

    train: Any
    eval_loaders: list[Any]
    if plan.dataset.task == "node":
        train, train_rows = [graphs[0].to(device)], torch.from_numpy(split.train)
        eval_loaders, eval_rows = [train], [torch.from_numpy(split.val), *([] if careful else [train_rows])]
    else:
        train, val = (DataLoader([graphs[i] for i in part], plan.train.batch_size, shuffle=True) for part in split[:2])
        eval_loaders = [[Batch.from_data_list(val.dataset).to(device)]] if careful else [train, val]
        train_rows, eval_rows = ..., [...]  # type: ignore[assignment, list-item]

    def run_epoch() -> None:
        network.train()
        for data in train:
            data = data.to(device)
            optimizer.zero_grad()
            loss = functional.cross_entropy(network(data)[train_rows], data.y[train_rows])
            loss.backward()
            optimizer.step()
            loss.item()
        network.eval()
        with torch.no_grad():
            for data in itertools.chain(*eval_loaders):
                data = data.to(device)
                is_correct = network(data).argmax(1) == data.y
                for rows in eval_rows:
                    is_correct[rows].sum().item()

    return run_epoch
