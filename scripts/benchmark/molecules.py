"""Time GINE and GatedGCN beside stock PyG, on one core and in one run.

    python -m scripts.benchmark.molecules
    python -m scripts.benchmark.molecules "dataset=molhiv model=gine model.width=256"

Epoch times are milliseconds per split, and include validation.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from lvngsl.data.dataset import Dataset
from scripts.benchmark import stopwatch, timing
from scripts.benchmark.output import Row, print_table
from scripts.benchmark.stock_edge_models import StockEdgeNetwork, compute_stock_loss

_SECONDS = 2.0


def convert_to_pyg(dataset: Dataset, index: int) -> Data:
    graph, (start, stop) = dataset.graphs.slice_graphs(index, index + 1), dataset.graphs.offsets[index : index + 2]
    return Data(
        x=torch.tensor(dataset.features[start:stop].toarray()),
        edge_index=torch.tensor(np.stack([graph.sources, graph.targets])).long(),
        edge_attr=torch.tensor(graph.arc_features).float(),
        y=torch.tensor(dataset.targets[index]).float().view(1, -1),
    )


@contextmanager
def set_up_stock_epoch(case: timing.Case) -> Iterator[stopwatch.Loop]:
    experiment = case.open_experiment()
    plan, dataset, split = experiment.plan, experiment.dataset, experiment.draw_split(0)
    train, val = ([convert_to_pyg(dataset, index) for index in items] for items in (split.train, split.val))
    network = StockEdgeNetwork(plan.model, train[0].num_features, train[0].num_edge_features, train[0].y.shape[1])
    optimizer = torch.optim.Adam(network.parameters(), plan.train.lr or 0)
    compute_loss = partial(compute_stock_loss, is_regression=dataset.objective == "regression")

    def run_epoch() -> None:
        network.train()
        for batch in DataLoader(train, plan.train.batch_size, shuffle=True):
            optimizer.zero_grad()
            compute_loss(network(batch), batch.y).backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            for batch in DataLoader(val, plan.train.batch_size):
                compute_loss(network(batch), batch.y).item()

    yield stopwatch.Loop(run_epoch, torch.device("cpu"))


def compare_loops(overrides: str) -> Row:
    case = timing.Case(("device=cpu", "protocol=standard", *overrides.split()), sys.maxsize)
    setups = {"lvngsl": partial(timing.set_up_lvngsl_epoch, case), "stock": partial(set_up_stock_epoch, case)}
    ours, stock = (1000 * result.seconds for result in stopwatch.time_interleaved(setups, _SECONDS).values())
    return {"case": overrides, "lvngsl": ours, "stock": stock, "speed-up": stock / ours}


if __name__ == "__main__":
    defaults = [f"dataset={name} model={model}" for name in ("molesol", "molbace") for model in ("gine", "gatedgcn")]
    print_table("molecules", map(compare_loops, sys.argv[1:] or defaults))
