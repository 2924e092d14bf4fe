import numpy as np
import pytest
import torch
from torch_geometric import nn
from torch_geometric.data import Batch

from lvngsl.errors import UserError
from lvngsl.launch.dispatch import run_experiment
from lvngsl.plugins import PyGModule
from lvngsl.rewiring import DIGL, LVN
from lvngsl.training.batches import Subset, iterate_batches
from tests.experiments import build_initial_stack, create_small_plan, get_outcomes, open_experiment
from tests.networks import create_graph_task, create_node_task


class Pooled(torch.nn.Module):
    def __init__(self, in_channels, out_channels):
        super().__init__()
        self.conv, self.norm = nn.SAGEConv(-1, out_channels), torch.nn.BatchNorm1d(out_channels)

    def forward(self, x, edge_index, batch):
        return nn.global_max_pool(self.norm(self.conv(x, edge_index)), batch).log_softmax(1)


def test_node_logits_equal_module_output(tmp_path):
    data = create_node_task().coalesce()
    data.edge_weight = 1 + torch.arange(data.num_edges) / 10
    model = PyGModule(8, 2, input_layer=False, module="torch_geometric.nn.GCN")
    stack = build_initial_stack(open_experiment(create_small_plan("node", data, model=model), tmp_path), [0])
    module = stack.network.last_layer.module
    assert (module.hidden_channels, module.num_layers) == (8, 2)
    expected = module(data.x, data.edge_index, data.edge_weight)
    torch.testing.assert_close(stack.network(stack.validation_batches[0].batch)[0], expected)


def test_module_with_pooling_returns_graph_logits(tmp_path):
    graphs = create_graph_task()
    for index, graph in enumerate(graphs):
        graph.y = torch.tensor([index % 2])
    plan = create_small_plan("graph", graphs, model=PyGModule(input_layer=False, module=Pooled))
    stack, items = build_initial_stack(open_experiment(plan, tmp_path), [0]), np.array([5, 1, 3])
    (labeled,) = iterate_batches(stack.inputs, [Subset(items, items % 2, 0)], 10)
    batch = Batch.from_data_list([graphs[item] for item in items])
    expected = stack.network.last_layer.module(batch.x, batch.edge_index, batch.batch).exp()[:, 1]
    torch.testing.assert_close(stack.network(labeled.batch)[0, :, 0].sigmoid(), expected)


@pytest.mark.parametrize("task", ["graph", "node"])
def test_module_trains_reproducibly_with_lvn(task, tmp_path):
    plan = create_small_plan(task, model=PyGModule(8, 2, module=nn.GraphSAGE), rewiring=LVN(2, 2))
    first, second = (run_experiment(open_experiment(plan, tmp_path / name)) for name in "ab")
    assert get_outcomes(first) == get_outcomes(second)
    assert np.mean([result.curves["train_loss"][-1] - result.curves["train_loss"][0] for result in first]) < 0


@pytest.mark.parametrize(
    ("settings", "components", "message"),
    [
        ({"module": Pooled, "depth": 2}, {}, "model.depth=2 is unused by pooled"),
        ({"module": Pooled}, {}, "logits for each node"),
        ({"module": nn.GraphSAGE}, {"rewiring": DIGL()}, "has edge weights"),
        ({"module": Pooled, "options": {"heads": 2}}, {}, "do not fit Pooled"),
        ({"module": Pooled(2, 2)}, {}, "must be a class or a function"),
    ],
)
def test_unsupported_setting_or_output_raises(settings, components, message, tmp_path):
    with pytest.raises(UserError, match=message):
        run_experiment(open_experiment(create_small_plan("node", model=PyGModule(**settings), **components), tmp_path))
