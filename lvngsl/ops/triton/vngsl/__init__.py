"""Kernels that only VN-GSL uses. They override ``ops.support``."""
