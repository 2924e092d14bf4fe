"""Benchmarks: ``python -m scripts.benchmark``, and its modules ``gpu``, ``sweep`` and ``scale``."""
