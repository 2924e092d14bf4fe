"""Measures of a PyG ``Data``, computed on its symmetrised graph without weights or self-loops."""

from lvngsl.measures.pyg_interface import (
    balanced_forman,
    edge_homophily,
    effective_resistance,
    node_centrality,
    node_homophily,
    ollivier_ricci,
    spectral_gap,
    total_resistance,
)

__all__ = [
    "balanced_forman",
    "edge_homophily",
    "effective_resistance",
    "node_centrality",
    "node_homophily",
    "ollivier_ricci",
    "spectral_gap",
    "total_resistance",
]
