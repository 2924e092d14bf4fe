"""The backend for NVIDIA GPUs: Triton kernels, replayed as CUDA graphs.

The kernels use no atomic operations, so results are deterministic. They read only the real rows of each replica, and
write padding rows as zeros. They take the row counts from the device, so a captured launch serves any batch that fits.
"""

from lvngsl.ops.backend import Backend, GraphCache
from lvngsl.ops.triton import affine, batch_norm, entries, loss, normalization, update  # noqa: F401  (they override)
from lvngsl.ops.triton.cuda_graphs import CudaGraphCache
from lvngsl.ops.triton.vngsl import support  # noqa: F401


class TritonBackend(Backend):
    """On a CPU device it requires Triton's interpreter, which only the tests use."""

    name = "triton"
    kernels = "triton"

    def create_graph_cache(self) -> GraphCache | None:
        return CudaGraphCache(self.device) if self.device.type == "cuda" else None
