"""The molecule datasets of the Open Graph Benchmark, read from its CSV files."""

from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lvngsl.component import Task, component
from lvngsl.data.dataset import Dataset
from lvngsl.data.molecules.archives import build_split_masks, download_archive, load_cached_dataset
from lvngsl.data.molecules.graphs import Molecules, build_graphs
from lvngsl.data.molecules.scaffolds import ScaffoldSplit
from lvngsl.data.splits import Splitter
from lvngsl.data.targets import attach_targets
from lvngsl.errors import UserError, format_suggestion
from lvngsl.metrics import ObjectiveName
from lvngsl.store.cache import Cache

OGB_URL = "https://snap.stanford.edu/ogb/data/graphproppred/csv_mol_download"


class _Benchmark(NamedTuple):
    archive: str
    objective: ObjectiveName
    metric: str


_BENCHMARKS = {
    "molbace": _Benchmark("bace", "classification", "roc_auc"),
    "molbbbp": _Benchmark("bbbp", "classification", "roc_auc"),
    "molclintox": _Benchmark("clintox", "multilabel", "roc_auc"),
    "molesol": _Benchmark("esol", "regression", "rmse"),
    "molfreesolv": _Benchmark("freesolv", "regression", "rmse"),
    "molhiv": _Benchmark("hiv", "classification", "roc_auc"),
    "mollipo": _Benchmark("lipophilicity", "regression", "rmse"),
    "molmuv": _Benchmark("muv", "multilabel", "ap"),
    "molpcba": _Benchmark("pcba", "multilabel", "ap"),
    "molsider": _Benchmark("sider", "multilabel", "roc_auc"),
    "moltox21": _Benchmark("tox21", "multilabel", "roc_auc"),
    "moltoxcast": _Benchmark("toxcast", "multilabel", "roc_auc"),
}


@component
class OGB:
    """An ``ogbg-mol*`` dataset of Hu et al. (2020), "Open Graph Benchmark", with its scaffold split and its metric.

    The stored graphs are used, so RDKit is not needed.

    Args:
        name: The dataset's name, such as ``ogbg-moltox21``. The prefix ``ogbg-`` may be omitted.
    """

    name: str

    task: ClassVar[Task] = "graph"
    default_split: ClassVar[Splitter] = ScaffoldSplit()

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name.removeprefix("ogbg-"))
        if self.name not in _BENCHMARKS:
            suggestion = format_suggestion(self.name, _BENCHMARKS)
            raise UserError(f"dataset.name={self.name} is not a molecule dataset of OGB. {suggestion}")

    @property
    def objective(self) -> ObjectiveName:
        return _BENCHMARKS[self.name].objective

    @property
    def metric(self) -> str:
        return _BENCHMARKS[self.name].metric

    def settings(self) -> dict[str, Any]:
        return {"name": self.name}

    def get_directory(self, data_dir: Path) -> Path:
        return data_dir / f"ogbg_{self.name}"

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        directory, archive = self.get_directory(data_dir), _BENCHMARKS[self.name].archive
        download_archive(f"{OGB_URL}/{archive}.zip", archive, directory)
        return load_cached_dataset(directory, cache, self._read)

    def _read(self, directory: Path) -> Dataset:
        targets = _read_table(directory / "raw/graph-label.csv.gz", np.float32)
        subsets = (_read_table(directory / f"split/scaffold/{name}.csv.gz") for name in ("train", "valid", "test"))
        masks, labels = build_split_masks(subsets, len(targets)), np.zeros(len(targets), np.int64)
        graphs, features = build_graphs(read_ogb_molecules(directory))
        dataset = Dataset("graph", graphs, features, labels, masks[None], scaffold_split=masks)
        return attach_targets(dataset, self.objective, targets)


def read_ogb_molecules(directory: Path) -> Molecules:
    names = "num-node-list", "num-edge-list", "node-feat", "edge", "edge-feat"
    return Molecules.from_bonds(*(_read_table(directory / f"raw/{name}.csv.gz") for name in names))


def _read_table(path: Path, dtype: type = np.int32) -> np.ndarray:
    import pandas as pd  # a cached dataset does not need it

    return pd.read_csv(path, header=None, dtype=dtype, skip_blank_lines=False).to_numpy()
