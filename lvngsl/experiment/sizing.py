"""Estimates from free memory how many stacks may train at once, and how many replicas each may have."""

import math
import sys
from typing import NamedTuple

import numpy as np
import torch

from lvngsl.data.dataset import Dataset
from lvngsl.data.graphs import MAX_ARCS, Graphs
from lvngsl.errors import require_memory
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.memory_limits import read_process_allowance, read_shared_allowance

_CPU_ELEMENTS_PER_LAYER = 1 << 21
"""Beyond this, Python's share of a step is negligible."""
_MAX_CPU_STACK_SIZE = 25
_MAX_GPU_STACK_SIZE = 400
"""At this many replicas, even small graphs keep a GPU busy."""
_ROW_PADDING = 1.5
"""The row capacity of a CUDA graph on a graph task, relative to the mean batch."""
_PROCESS_BYTES = 400e6
_GPU_PROCESS_BYTES = 1.5e9
"""What a process with the CUDA libraries loaded needs, both on the host and on the GPU."""
_OUT_OF_MEMORY_HINT = "Lower model.width, model.depth or train.batch_size."


class Limits(NamedTuple):
    stack_count: int
    """The maximum number of stacks that train at once on this machine."""
    stack_count_per_gpu: int
    stack_size: int
    """The maximum number of replicas in a stack."""


def partition_splits(splits: list[int], max_stack_size: int, process_count: int) -> list[list[int]]:
    """Return stacks of equal size, with the same number for each process, so that none idles at the end."""
    count = min(process_count * math.ceil(len(splits) / max_stack_size / process_count), len(splits))
    return [stack.tolist() for stack in np.array_split(splits, count)]


def estimate_stack_limits(plan: Plan, runtime: Runtime, dataset: Dataset, graphs: Graphs) -> Limits:
    """Return the limits that free memory sets for training ``plan`` on ``graphs``."""
    assert plan.model.width and plan.model.depth
    backend, pool, width, depth = runtime.create_backend(), runtime.create_pool(), plan.model.width, plan.model.depth
    batch_fraction = min(plan.train.batch_size or 1, len(graphs)) / len(graphs)
    elements, arcs = batch_fraction * graphs.num_nodes * width, batch_fraction * len(graphs.sources)
    weights = (dataset.features.shape[1] + depth * width) * width
    replica_bytes = 4 * (depth + 7) * elements + 24 * weights

    extra = plan.model.estimate_extra_bytes(graphs.num_nodes)  # such a model checks its own limit
    data_bytes, host = 16 * (len(graphs.sources) + dataset.features.nnz), read_shared_allowance()
    # Under an attack each replica has graphs and features of its own, and the stack joins them into one more copy.
    attack_bytes = 0 if plan.attack.name == "none" else 2 * data_bytes

    if pool.gpus:
        values_per_edge = plan.model.count_edge_activations() + plan.rewiring.count_edge_activations(width)
        edge_bytes = 4 * depth * values_per_edge * (arcs + batch_fraction * graphs.num_nodes)  # with self-loops
        if backend.kernels and plan.model.stackable:
            # The eager warm-up and the CUDA graph's memory pool each hold the activations.
            padding = _ROW_PADDING if dataset.task == "graph" else 1
            gpu_bytes = 2 * padding * (4 * (2 * depth + 6) * elements + edge_bytes) + 24 * weights
        else:
            # The portable forms hold int64 temporaries, and a copy of each replica's sparse matrices.
            gpu_bytes = 4 * replica_bytes + 128 * (arcs + batch_fraction * dataset.features.nnz) + edge_bytes
        gpu_bytes += attack_bytes + extra
        gpu_budget = torch.cuda.mem_get_info(backend.device)[0] / 2
        max_replicas_in_memory = min(int(gpu_budget / gpu_bytes), _MAX_GPU_STACK_SIZE)
        # A stack occupies its GPU, whereas a single split is limited by its CPU core.
        count_per_gpu = 1 if plan.model.stackable else max(int(gpu_budget / (gpu_bytes + _GPU_PROCESS_BYTES)), 1)
        host_bytes, process_bytes = float(attack_bytes), _GPU_PROCESS_BYTES
    else:
        require_memory(replica_bytes + data_bytes, "Training one split", _OUT_OF_MEMORY_HINT)
        max_replicas_in_memory = min(round(_CPU_ELEMENTS_PER_LAYER / max(elements, weights / 2)), _MAX_CPU_STACK_SIZE)
        count_per_gpu, host_bytes, process_bytes = sys.maxsize, replica_bytes + attack_bytes + extra, _PROCESS_BYTES

    host_budget = min(host / (len(pool.gpus) or pool.count), read_process_allowance()) / 2
    max_replicas_in_memory = min(max_replicas_in_memory, int(host_budget / max(host_bytes, 1)))
    max_stack_size = max_replicas_in_memory if runtime.stack_size == "auto" else runtime.stack_size
    if attack_bytes:
        max_entry_count = 2 * max(len(graphs.sources), dataset.features.nnz, 1)  # doubled, as attacks vary in size
        max_stack_size = min(max_stack_size, MAX_ARCS // max_entry_count)
    max_stack_size = max(max_stack_size, 1) if plan.model.stackable else 1
    max_worker_count = int(host / (max_stack_size * host_bytes + data_bytes + process_bytes))
    return Limits(max(max_worker_count, 1), count_per_gpu, max_stack_size)
