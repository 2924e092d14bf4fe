"""Datasets and splits."""

from lvngsl.data.benchmarks import TU, NodeBenchmark
from lvngsl.data.builtin import Bottleneck, Karate, RingTransfer
from lvngsl.data.catalogue import named
from lvngsl.data.dataset import Dataset, DatasetSource
from lvngsl.data.files import Files
from lvngsl.data.molecules.ogb import OGB
from lvngsl.data.molecules.peptides import Peptides
from lvngsl.data.molecules.scaffolds import ScaffoldSplit
from lvngsl.data.molecules.smiles import Smiles
from lvngsl.data.pyg_sources import InMemory, PyGDataset
from lvngsl.data.splits import KFold, PerClass, PublicSplit, RandomSplit
from lvngsl.data.tree_match import TreeMatch

__all__ = [
    "OGB",
    "TU",
    "Bottleneck",
    "Dataset",
    "DatasetSource",
    "Files",
    "InMemory",
    "KFold",
    "Karate",
    "NodeBenchmark",
    "Peptides",
    "PerClass",
    "PublicSplit",
    "PyGDataset",
    "RandomSplit",
    "RingTransfer",
    "ScaffoldSplit",
    "Smiles",
    "TreeMatch",
    "named",
]
