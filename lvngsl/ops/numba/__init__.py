"""The backend for CPUs: Numba kernels.

Each kernel processes one replica at a time and reads only its real rows, so a split's result does not depend on the
other splits in its stack. Padding rows are written as zeros.
"""

from typing import Any, ClassVar

import numpy as np
from torch import Tensor

from lvngsl.ops.backend import Backend

# These imports register the overrides.
from lvngsl.ops.numba import affine, column_norms, entries, gelu, layout, loss, pooling, residual, row_norms, update  # noqa: F401
from lvngsl.ops.numba.edge_messages import gated, rectified  # noqa: F401
from lvngsl.ops.numba.panda import ranked  # noqa: F401


class NumbaBackend(Backend):
    name = "numba"
    kernels = True
    array_library: ClassVar[Any] = np  # dispatches faster than torch, which matters in an epoch on a small graph

    def as_array(self, tensor: Tensor) -> np.ndarray:
        return tensor.numpy()
