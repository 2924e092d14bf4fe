"""Kernels that only PANDA uses. They override ``ops.panda``."""
