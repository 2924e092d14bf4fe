import difflib
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from lvngsl.callables import check_arguments, derive_label, import_target, list_parameters
from lvngsl.code_digest import to_json_value
from lvngsl.component import Task, component
from lvngsl.data.dataset import Dataset, Name
from lvngsl.data.digests import digest_files
from lvngsl.data.pyg_processed import isolate_processed_files
from lvngsl.data.readers.settings import LabelValues
from lvngsl.errors import UserError, format_suggestion
from lvngsl.global_rng import seed_global_generators
from lvngsl.metrics import OBJECTIVE_METRICS, ObjectiveName
from lvngsl.store.cache import Cache, compute_key
from lvngsl.store.files import write_atomically


@component
class PyGDataset:
    """Load a PyG dataset class, which downloads and processes its files as it does in PyG.

    Args:
        loader: A name in ``torch_geometric.datasets``, or the dotted path of a class or function.
        task: Whether the nodes or the graphs are labelled.
        options: The keyword arguments of the class, such as ``{name: Photo}``. ``root`` defaults to
            ``DATA_DIR/pyg/CLASS``.
        name: The dataset's name in reports. ``None`` uses the ``name`` in ``options``, or else the name of the class.
        unlabelled: The values of ``y`` that mark an item as unlabelled. ``None`` uses the negative ones and those
            beyond ``num_classes``.
        objective: Whether the targets are classes, several binary labels, or real numbers.
    """

    loader: str
    task: Task = "node"
    options: dict[str, Any] | None = None
    name: Name | None = None
    unlabelled: LabelValues | None = None
    objective: ObjectiveName = "classification"

    @property
    def is_user_data(self) -> bool:
        return "." in self.loader and not self.loader.startswith("torch_geometric.")

    def settings(self) -> dict[str, Any]:
        options = {name: value for name, value in (self.options or {}).items() if name != "root"}
        label = self.name or str(options.get("name", derive_label(self.loader))).lower()
        unlabelled = {} if self.unlabelled is None else {"unlabelled": self.unlabelled}
        return {"name": label, "loader": self.loader, "options": to_json_value(options), **unlabelled}

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        from lvngsl.data.readers.pyg import convert_pyg_graphs

        graphs, class_count = self._load_graphs(data_dir)
        return convert_pyg_graphs(graphs, self.task, self.unlabelled, class_count, self.objective)

    def _load_graphs(self, data_dir: Path) -> tuple[Any, int | None]:
        """Return the graphs, and the number of classes that the dataset class declares."""
        from torch_geometric import datasets
        from torch_geometric.data import Data

        from lvngsl.data.raw_files import enable_proxy_variables

        if "." not in self.loader and self.loader not in datasets.__all__:
            matches = difflib.get_close_matches(self.loader, datasets.__all__, n=3, cutoff=0)
            raise UserError(f"PyG has no dataset class '{self.loader}'. The nearest are {', '.join(matches)}.")
        loader = import_target(self.loader) if "." in self.loader else getattr(datasets, self.loader)
        root = {"root": str(data_dir / "pyg" / loader.__name__)} if "root" in list_parameters(loader) else {}
        options = root | (self.options or {})
        check_arguments(loader, "dataset", **options)
        enable_proxy_variables()
        try:
            with _lock_root(options.get("root")), seed_global_generators(0):  # Some classes generate random graphs.
                source = isolate_processed_files(loader, options)(**options)
                if not self.is_user_data and "force_reload" in list_parameters(loader):
                    source = _reload_if_stale(source, lambda: loader(**options | {"force_reload": True}))
                if isinstance(source, Data):
                    return source, None
                return list(source), _get_class_count(source)
        except MemoryError:
            raise
        except PermissionError as error:
            hint = "Set dataset.options.root, or else data_dir, to a directory that you can write to."
            raise UserError(f"{self.loader} cannot access {error.filename}: {error.strerror}. {hint}") from error
        except Exception as error:  # Each class and downloader raises its own exception types.
            raise UserError(
                f"{self.loader} failed ({type(error).__name__}: {error}). Check dataset.options. Without a "
                f"network, put its raw files below {options.get('root', 'its root')}."
            ) from error


def _get_class_count(source: Any) -> int | None:
    """Return ``num_classes`` if the class overrides PyG's own, which only counts the labels."""
    owner = next((base for base in type(source).__mro__ if "num_classes" in vars(base)), None)
    return None if owner is None or owner.__module__.startswith("torch_geometric.data.") else source.num_classes


def _lock_root(root: str | None) -> AbstractContextManager:
    """Lock the dataset's own root against concurrent downloads. A read-only root cannot change, and needs no lock."""
    if root is None or (Path(root).expanduser().exists() and not os.access(Path(root).expanduser(), os.W_OK)):
        return nullcontext()
    return FileLock(Path(root).expanduser() / ".lvngsl.lock")


def _reload_if_stale(source: Any, reload: Callable[[], Any]) -> Any:
    """Process a dataset again if its raw files have changed, which PyG does not check."""
    if not getattr(source, "has_process", False) or not os.access(source.processed_dir, os.W_OK):
        return source
    raw_directory, path = Path(source.raw_dir), Path(source.processed_dir, "raw_digest.txt")
    digest = compute_key(digest_files(raw_directory.rglob("*"), raw_directory))
    if path.exists() and path.read_text() == digest:
        return source
    source = reload() if path.exists() else source
    with write_atomically(path) as file:
        file.write(digest.encode())
    return source


class InMemory:
    """A dataset in memory: one PyG ``Data`` for a node task, or a PyG dataset or a list of ``Data`` for a graph task.

    Args:
        data: The graph or graphs. Fields may be tensors or NumPy arrays, and the edges may be in ``adj_t``. ``y`` may
            hold numbers, text or one-hot rows.
        name: The dataset's name in reports.
        unlabelled: The values of ``y`` that mark an item as unlabelled.
        objective: The kind of target. Under ``regression`` or ``multilabel``, ``y`` has one column per target, and NaN
            marks a missing one.
    """

    is_user_data = True

    def __init__(
        self,
        data: Sequence[Any] | Any,
        name: str = "in_memory",
        unlabelled: LabelValues | None = None,
        objective: ObjectiveName = "classification",
    ) -> None:
        from lvngsl.data.readers.pyg import convert_pyg_graphs  # imports PyG

        if objective not in OBJECTIVE_METRICS:
            raise UserError(
                f"objective={objective!r} is not valid. {format_suggestion(str(objective), OBJECTIVE_METRICS)}"
            )
        self.objective = objective
        self.name, self._dataset = (
            str(name),
            convert_pyg_graphs(data, None, None if unlabelled is None else tuple(unlabelled), objective=objective),
        )
        self.task: Task = self._dataset.task

    def settings(self) -> dict[str, Any]:
        return {"name": self.name}

    def load(self, data_dir: Path, cache: Cache) -> Dataset:
        return self._dataset
