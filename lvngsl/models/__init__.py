"""Models: a file each."""

from lvngsl.models.appnp import APPNP
from lvngsl.models.baselines.fastgcn import FastGCN
from lvngsl.models.baselines.gen import GEN
from lvngsl.models.baselines.geom_gcn import GeomGCN
from lvngsl.models.baselines.idgl import IDGL
from lvngsl.models.baselines.lds import LDS
from lvngsl.models.baselines.prognn import ProGNN
from lvngsl.models.cheb import Cheb
from lvngsl.models.gat import GAT
from lvngsl.models.gatedgcn import GatedGCN
from lvngsl.models.gatv2 import GATv2
from lvngsl.models.gcn import GCN
from lvngsl.models.gin import GIN
from lvngsl.models.gine import GINE
from lvngsl.models.laser_gcn import LaserGCN
from lvngsl.models.mlp import MLP
from lvngsl.models.rgcn import RGCN
from lvngsl.models.rgin import RGIN
from lvngsl.models.sage import SAGE
from lvngsl.models.sgc import SGC
from lvngsl.models.vngsl import VNGSL

__all__ = [
    "APPNP",
    "GAT",
    "GCN",
    "GEN",
    "GIN",
    "GINE",
    "IDGL",
    "LDS",
    "MLP",
    "RGCN",
    "RGIN",
    "SAGE",
    "SGC",
    "VNGSL",
    "Cheb",
    "FastGCN",
    "GATv2",
    "GatedGCN",
    "GeomGCN",
    "LaserGCN",
    "ProGNN",
]
