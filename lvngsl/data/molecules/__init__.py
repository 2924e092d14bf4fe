"""Molecule datasets. Atoms and bonds have the categorical features of the Open Graph Benchmark."""
