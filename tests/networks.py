"""Small datasets and stacks, and stock PyG networks that hold the same weights as ours."""

import numpy as np
import pytest
import torch
from scipy import sparse
from torch import nn
from torch_geometric import nn as pyg
from torch_geometric.data import Batch as PyGBatch
from torch_geometric.data import Data

from lvngsl import ops
from lvngsl.data.graphs import Graphs
from lvngsl.experiment.runtime import Runtime
from lvngsl.models.batch import Batch
from lvngsl.models.inputs import Inputs

KERNELS, PORTABLE = ops.NumbaBackend(torch.device("cpu")), ops.Backend(torch.device("cpu"))
BACKENDS = {"kernels": KERNELS, "portable": PORTABLE}
if torch.cuda.is_available():
    BACKENDS["cuda"] = ops.Backend(torch.device("cuda"))
    BACKENDS["triton"] = Runtime(device="cuda", kernels="triton").create_backend()
parametrize_backends = pytest.mark.parametrize("backend", BACKENDS.values(), ids=BACKENDS)


def create_dropout_keys(backend, seeds, steps, **dropout_rates):
    rates = {name: backend.tensor(np.array(values, np.float64)) for name, values in dropout_rates.items()}
    return ops.DropoutKeys(*(backend.tensor(np.array(values, np.int64)) for values in (seeds, steps)), rates)


def random_data(rng, size, density=0.3, directed=False, weighted=False, features=5, sparse_features=False):
    """A graph whose last node is isolated."""
    links = rng.random((size, size)) < density
    links = links & ~np.eye(size, dtype=bool) if directed else np.triu(links, 1) | np.triu(links, 1).T
    links[-1] = links[:, -1] = False
    x = rng.normal(size=(size, features)) * (rng.random((size, features)) < (0.15 if sparse_features else 1))
    data = Data(x=torch.tensor(x, dtype=torch.float32), edge_index=torch.tensor(np.array(np.nonzero(links))))
    if weighted:
        weights = rng.uniform(0.2, 2, links.shape)
        data.edge_weight = torch.tensor((weights if directed else weights + weights.T)[links], dtype=torch.float32)
    return data


def create_graph_task(count=30, seed=0, classes=3, **options):
    rng = np.random.default_rng(seed)
    graphs = [random_data(rng, rng.integers(2, 12), **options) for _ in range(count)]
    for number, graph in enumerate(graphs):
        graph.y = torch.tensor([number % classes])
    return graphs


def create_node_task(size=60, seed=0, classes=3, **options):
    rng = np.random.default_rng(seed)
    data = random_data(rng, size, **{"density": 0.08, "features": 20, "sparse_features": True, **options})
    data.y = torch.tensor(rng.permutation(size) % classes)
    return data


def create_inputs(backend, task, graphs, originals=None):
    """Takes the arcs as they are, directed or not. ``originals`` are the graphs before a transform."""

    def part(data):
        names = {"edge_weight": "weights", "edge_type": "arc_kind", "origin": "origin", "node_kind": "node_kind"}
        fields = {ours: data[theirs].numpy() for theirs, ours in names.items() if theirs in data}
        return Graphs.from_arcs(data.num_nodes, data.edge_index.numpy(), **fields)

    originals = originals or graphs
    features = sparse.csr_array(torch.cat([data.x for data in originals]).numpy())
    offsets = np.cumsum([0] + [data.num_nodes for data in originals])
    return Inputs(backend, task, Graphs.join(map(part, graphs)), features, offsets)


def create_batch(inputs, ids=None):
    return Batch(inputs, np.array([range(len(inputs.graphs))] if ids is None else ids))


def build_network(model, inputs, outputs=3, rewiring=None):
    """With biases that are not zero, so that tests can see them."""
    torch.manual_seed(0)
    network = model.for_task(inputs.task).build(inputs, outputs)
    if rewiring is not None:
        rewiring.adapt(network)
    for parameter in network.parameters():
        if not parameter.any():
            parameter.data.uniform_(-0.3, 0.3)
    return network.to(inputs.backend.device)


class StockLayerAdapter:
    """Calls a PyG layer with one of our layers' parameters, so that gradients reach those."""

    def __init__(self, layer, model):
        sizes, one = (layer.in_width, layer.out_width), {name: p[0].cpu() for name, p in layer.named_parameters()}
        if model.name in ("gcn", "mlp"):
            self.conv, self.weights = pyg.GCNConv(*sizes), {"lin.weight": one["weight"].T, "bias": one["bias"][0]}
        elif model.name == "sage":
            self.conv = pyg.SAGEConv(*sizes)
            self.weights = {
                "lin_l.weight": one["weight"].T,
                "lin_l.bias": one["bias"][0],
                "lin_r.weight": one["root_weight"].T,
            }
        elif model.name == "gin":
            self.conv = pyg.GINConv(
                nn.Sequential(nn.Linear(sizes[0], model.width), nn.ReLU(), nn.Linear(model.width, sizes[1]))
            )
            self.weights = {
                "nn.0.weight": one["inner_weight"].T,
                "nn.0.bias": one["inner_bias"][0],
                "nn.2.weight": one["weight"].T,
                "nn.2.bias": one["bias"][0],
            }
        elif model.name == "cheb":
            self.conv = pyg.ChebConv(*sizes, K=model.terms)
            self.weights = {f"lins.{k}.weight": one[f"weights.{k}"].T for k in range(model.terms)} | {
                "bias": one["bias"][0]
            }
        elif model.name == "gat":
            self.conv = pyg.GATConv(sizes[0], layer.head_width, layer.heads, concat=not layer.average)
            self.weights = {
                "lin.weight": one["weight"].T,
                "att_src": one["source_vector"][None],
                "att_dst": one["target_vector"][None],
                "bias": one["bias"][0],
            }
        elif model.name == "gatv2":
            self.conv = pyg.GATv2Conv(sizes[0], layer.head_width, layer.heads, concat=not layer.average)
            self.weights = {
                "lin_l.weight": one["weight"].T,
                "lin_l.bias": one["source_bias"][0],
                "lin_r.weight": one["target_weight"].T,
                "lin_r.bias": one["target_bias"][0],
                "att": one["vector"][None],
                "bias": one["bias"][0],
            }
        self.is_mlp = model.name == "mlp"

    def __call__(self, x, edge_index, edge_weight=None):
        arguments = (
            (x, edge_index[:, :0])
            if self.is_mlp
            else (x, edge_index)
            if edge_weight is None
            else (x, edge_index, edge_weight)
        )
        return torch.func.functional_call(self.conv, self.weights, arguments)


def apply_stock_encoder(network, data):
    if not network.model.input_layer:
        return data.x
    weight = network.encoder.weight[0].cpu()
    return data.x @ weight[: data.x.shape[1]] + weight[data.x.shape[1]]


def compute_stock_hidden(network, x, data):
    """All layers but the last, in evaluation mode."""
    nonlinearity = {"relu": torch.relu, "elu": nn.functional.elu}[network.model.activation]
    for layer in network.layers[:-1]:
        x = nonlinearity(StockLayerAdapter(layer, network.model)(x, data.edge_index, data.edge_weight))
    return x


def compute_stock_logits(network, graphs, task):
    data = PyGBatch.from_data_list(graphs)
    x = compute_stock_hidden(network, apply_stock_encoder(network, data), data)
    x = StockLayerAdapter(network.last_layer, network.model)(x, data.edge_index, data.edge_weight)
    return x if task == "node" else pyg.global_mean_pool(x, data.batch)


def assert_same_logits_and_gradients(network, ours, expected):
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    upstream = torch.randn(expected.shape, generator=torch.Generator().manual_seed(1))
    torch.testing.assert_close(ours[0].cpu(), expected, rtol=1e-4, atol=1e-5)
    gradients = [
        torch.autograd.grad(logits, parameters, upstream, materialize_grads=True)
        for logits in (ours[0].cpu(), expected)
    ]
    assert any(gradient.abs().max() > 1e-3 for gradient in gradients[1])
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=3e-5)
