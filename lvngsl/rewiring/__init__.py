"""Rewiring methods. Each is also a PyG transform: ``Data`` in, new ``Data`` out."""

from lvngsl.rewiring.base import NoRewiring, Rewired, Rewiring
from lvngsl.rewiring.borf import BORF
from lvngsl.rewiring.cayley import CGP, EGP
from lvngsl.rewiring.chain import Chain
from lvngsl.rewiring.comfy import ComFy
from lvngsl.rewiring.degree_features import DegreeFeatures
from lvngsl.rewiring.digl import DIGL
from lvngsl.rewiring.drop_edge import DropEdge
from lvngsl.rewiring.fosr import FoSR
from lvngsl.rewiring.gtr import GTR
from lvngsl.rewiring.laser import LASER
from lvngsl.rewiring.last_layer_fa import LastLayerFA
from lvngsl.rewiring.lvn import LVN
from lvngsl.rewiring.panda import PANDA
from lvngsl.rewiring.proxy import ProxyAdd, ProxyDelete
from lvngsl.rewiring.random_edges import RandomEdges
from lvngsl.rewiring.sdrf import SDRF
from lvngsl.rewiring.virtual_node import VirtualNode

__all__ = [
    "BORF",
    "CGP",
    "DIGL",
    "EGP",
    "GTR",
    "LASER",
    "LVN",
    "PANDA",
    "SDRF",
    "Chain",
    "ComFy",
    "DegreeFeatures",
    "DropEdge",
    "FoSR",
    "LastLayerFA",
    "NoRewiring",
    "ProxyAdd",
    "ProxyDelete",
    "RandomEdges",
    "Rewired",
    "Rewiring",
    "VirtualNode",
]
