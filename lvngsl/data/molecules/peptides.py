"""The peptide datasets of the Long Range Graph Benchmark."""

from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import orjson

from lvngsl.component import Task, component
from lvngsl.data.dataset import Dataset
from lvngsl.data.molecules.archives import build_split_masks, download_archive, load_cached_dataset
from lvngsl.data.molecules.graphs import Molecules, build_graphs
from lvngsl.data.splits import PublicSplit, Splitter
from lvngsl.data.targets import attach_targets
from lvngsl.metrics import ObjectiveName
from lvngsl.store.cache import Cache

PEPTIDES_URLS = {
    "peptides_func": "https://www.dropbox.com/s/ycsq37q8sxs1ou8/peptidesfunc.zip?dl=1",
    "peptides_struct": "https://www.dropbox.com/s/zgv4z8fcpmknhs8/peptidesstruct.zip?dl=1",
}
_SUBSETS = ("train", "val", "test")


@component
class Peptides:
    """The 15,535 peptides of Dwivedi et al. (2022), "Long Range Graph Benchmark".

    Args:
        name: The task: ``peptides_func`` has 10 binary labels, and ``peptides_struct`` has 11 regression targets.
    """

    name: Literal["peptides_func", "peptides_struct"]

    task: ClassVar[Task] = "graph"
    default_split: ClassVar[Splitter] = PublicSplit(4)

    @property
    def objective(self) -> ObjectiveName:
        return "multilabel" if self.name == "peptides_func" else "regression"

    @property
    def metric(self) -> str:
        return "ap" if self.name == "peptides_func" else "mae"

    def settings(self) -> dict[str, Any]:
        return {"name": self.name}

    def get_directory(self, data_dir: Path) -> Path:
        return data_dir / self.name / "raw"

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        directory = self.get_directory(data_dir)
        download_archive(PEPTIDES_URLS[self.name], self.name.replace("_", ""), directory)
        return load_cached_dataset(directory, cache, self._read)

    def _read(self, directory: Path) -> Dataset:
        npz_path = directory / f"{self.name}.npz"
        molecules, targets, subsets = _read_npz(npz_path) if npz_path.exists() else _read_tensors(directory)
        masks = build_split_masks(subsets, len(targets))
        dataset = Dataset("graph", *build_graphs(molecules), np.zeros(len(targets), np.int64), masks[None])
        return attach_targets(dataset, self.objective, targets)


def _read_tensors(directory: Path) -> tuple[Molecules, np.ndarray, list[np.ndarray]]:
    """Read the benchmark's own files. ``weights_only`` admits only tensors and containers, so they cannot run code."""
    import torch

    subsets = [torch.load(directory / f"{subset}.pt", weights_only=True) for subset in _SUBSETS]
    atom_codes, bond_codes, arcs, targets = zip(*(graph for subset in subsets for graph in subset), strict=True)
    counts = (np.array(list(map(len, codes))) for codes in (atom_codes, bond_codes))
    arrays = (torch.cat(*arguments).long().numpy() for arguments in ((atom_codes,), (arcs, 1), (bond_codes,)))
    indices = np.split(np.arange(len(targets)), np.cumsum(list(map(len, subsets)))[:2])
    return Molecules(*counts, *arrays), torch.cat(targets).numpy(), indices


def _read_npz(path: Path) -> tuple[Molecules, np.ndarray, list[np.ndarray]]:
    """Read a copy of the graphs as one NumPy archive, with the indices of the split in a JSON file."""
    split = orjson.loads(path.with_name("splits_random_stratified_peptide.json").read_bytes())
    with np.load(path, allow_pickle=False) as arrays:
        molecules = Molecules(*(arrays[name] for name in ("num_nodes", "num_edges", "x", "edge_index", "edge_attr")))
        return molecules, arrays["y"], [np.array(split[subset]) for subset in _SUBSETS]
