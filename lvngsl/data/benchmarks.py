"""The public benchmarks. Their raw files are parsed once and then cached."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import pydantic

from lvngsl.component import Task, component
from lvngsl.data.dataset import Dataset
from lvngsl.data.digests import digest_files
from lvngsl.data.readers.planetoid import mask_planetoid_gaps
from lvngsl.data.readers.tu import read_tu
from lvngsl.data.splits import PublicSplit, Splitter
from lvngsl.store.cache import Cache

_TU_DIRECTORIES = ("MUTAG", "ENZYMES", "PROTEINS", "IMDB-BINARY", "REDDIT-BINARY", "COLLAB", "NCI1")
TU_NAMES = {name.lower().replace("-", "_"): name for name in _TU_DIRECTORIES}
_HETEROPHILY_METRICS = {
    "minesweeper": "roc_auc",
    "tolokers": "roc_auc",
    "questions": "roc_auc",
    "roman_empire": "accuracy",
    "amazon_ratings": "accuracy",
}
"""The datasets of Platonov et al. (2023). Each has ten splits, and features that are not a bag of words."""
NODE_BENCHMARKS = {
    "cora": ("Planetoid", "Cora/raw"),
    "citeseer": ("Planetoid", "CiteSeer/raw"),
    "pubmed": ("Planetoid", "PubMed/raw"),
    "cornell": ("WebKB", "cornell/raw"),
    "texas": ("WebKB", "texas/raw"),
    "wisconsin": ("WebKB", "wisconsin/raw"),
    "chameleon": ("WikipediaNetwork", "chameleon/geom_gcn/raw"),
    "squirrel": ("WikipediaNetwork", "squirrel/geom_gcn/raw"),
    "actor": ("Actor", "Actor/raw"),
    "chameleon_filtered": ("HeterophilousGraphDataset", "chameleon_filtered/raw"),
    "squirrel_filtered": ("HeterophilousGraphDataset", "squirrel_filtered/raw"),
    **{name: ("HeterophilousGraphDataset", f"{name}/raw") for name in _HETEROPHILY_METRICS},
    "photo": ("Amazon", "Photo/raw"),
}
"""The PyG class of each dataset, and its raw directory relative to the PyG root."""
_READER_VERSION = 3  # Increment it when the same files would give another dataset, to invalidate the cache.


@component
class TU:
    """A graph-classification dataset of the TU collection (Morris et al., 2020). Node labels become one-hot features.

    Args:
        name: The dataset's name in the collection, such as ``NCI1``.
        node_attributes: Whether the continuous node attributes are features too.
    """

    name: Annotated[str, pydantic.Field(pattern=r"^\w[\w.-]*$")]
    node_attributes: bool = False

    task: ClassVar[Task] = "graph"

    @property
    def _label(self) -> str:
        return self.name.lower().replace("-", "_")

    def settings(self) -> dict[str, Any]:
        return {"name": self._label, "node_attributes": self.node_attributes}

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        name = TU_NAMES.get(self._label, self.name)
        raw_dir = data_dir / name / "raw"
        read = functools.partial(read_tu, raw_dir, name, self.node_attributes)
        return _load_cached("TUDataset", raw_dir, cache, read, name=name, use_node_attr=self.node_attributes)


@component
class NodeBenchmark:
    """A public node-classification benchmark, which is downloaded on first use.

    Cora, CiteSeer and PubMed are from Sen et al. (2008) and Namata et al. (2012), with the splits of Yang et al.
    (2016). Cornell, Texas, Wisconsin, Chameleon, Squirrel and Actor are as prepared by Pei et al. (2020). Photo is from
    Shchur et al. (2018). The filtered graphs and the five other heterophily datasets are from Platonov et al. (2023).

    Args:
        name: The name of the benchmark.
        scale_rows: Whether each node's features are scaled to sum to 1. ``None`` means ``True``, except on the five
            heterophily datasets.
        mask_missing_labels: Whether the 15 nodes without a label in CiteSeer's raw files stay unlabelled. Otherwise
            they are in class 0, as in PyG.
    """

    name: Literal[*NODE_BENCHMARKS]  # type: ignore[valid-type]
    scale_rows: bool | None = None
    mask_missing_labels: bool | None = None

    task: ClassVar[Task] = "node"

    def __post_init__(self) -> None:
        if self.scale_rows is None:
            object.__setattr__(self, "scale_rows", self.name not in _HETEROPHILY_METRICS)

    @property
    def default_split(self) -> Splitter | None:
        return PublicSplit(10) if self.name in _HETEROPHILY_METRICS else None

    @property
    def metric(self) -> str:
        """The default of ``train.metric``."""
        return _HETEROPHILY_METRICS.get(self.name, "accuracy")

    def settings(self) -> dict[str, Any]:
        masking = {"mask_missing_labels": bool(self.mask_missing_labels)} if self.name == "citeseer" else {}
        return {"name": self.name, "scale_rows": self.scale_rows, **masking}

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        loader, subdirectory = NODE_BENCHMARKS[self.name]

        def read() -> Dataset:
            from lvngsl.data.raw_files import read_raw  # imports PyG

            return read_raw(loader, data_dir / subdirectory, self.name)

        dataset = _load_cached(loader, data_dir / subdirectory, cache, read, name=self.name)
        if self.mask_missing_labels and self.name == "citeseer":
            dataset = mask_planetoid_gaps(dataset, data_dir / subdirectory / "ind.citeseer.test.index")
        return dataset.normalize_rows() if self.scale_rows else dataset


def _load_cached(loader: str, raw_dir: Path, cache: Cache, read: Callable[[], Dataset], **options: Any) -> Dataset:
    if not any(path.is_file() for path in raw_dir.glob("*")):
        from lvngsl.data.raw_files import download

        download(loader, raw_dir, options["name"])
    description = [_READER_VERSION, loader, options, digest_files(raw_dir.glob("*"), raw_dir)]
    return Dataset.from_arrays(cache.get("dataset", description, lambda: read().arrays(with_notes=True)))
