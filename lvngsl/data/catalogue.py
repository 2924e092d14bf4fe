"""Datasets by the names that ``dataset=`` takes."""

from lvngsl.data.benchmarks import NODE_BENCHMARKS, TU, TU_NAMES, NodeBenchmark
from lvngsl.data.builtin import Bottleneck, Karate, RingTransfer
from lvngsl.data.dataset import DatasetSource
from lvngsl.data.molecules.ogb import OGB
from lvngsl.data.molecules.peptides import Peptides
from lvngsl.data.tree_match import TreeMatch
from lvngsl.errors import UserError, format_suggestion

MOLECULE_BENCHMARKS: dict[str, OGB | Peptides] = {
    **{name: OGB(name) for name in ("molhiv", "molbace", "molesol")},
    "peptides_func": Peptides("peptides_func"),
    "peptides_struct": Peptides("peptides_struct"),
}


def named(name: str) -> DatasetSource:
    sources: dict[str, DatasetSource] = {
        "bottleneck": Bottleneck(),
        "karate": Karate(),
        "ring_transfer": RingTransfer(),
        **MOLECULE_BENCHMARKS,
        "tree_match": TreeMatch(),
        **{name: TU(name) for name in TU_NAMES},
        **{name: NodeBenchmark(name) for name in NODE_BENCHMARKS},
    }
    if name not in sources:
        raise UserError(f"There is no dataset '{name}'. {format_suggestion(name, sources)}")
    return sources[name]
