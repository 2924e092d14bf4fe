"""Kernels that only VN-GSL uses. ``ops.support`` calls them on the host, also for the portable backend."""
