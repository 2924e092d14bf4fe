"""Run PyG's downloaders and readers without touching the ``processed`` directories of the user's PyG root.

Those directories hold pickles, and may have been created with a ``pre_transform``.
"""

import re
import tempfile
from pathlib import Path
from typing import Any

import fsspec.config
from filelock import FileLock
from torch_geometric import datasets
from torch_geometric.data import InMemoryDataset

from lvngsl.data.dataset import Dataset
from lvngsl.data.readers.pyg import convert_pyg_graphs
from lvngsl.data.readers.tu import REQUIRED_PARTS
from lvngsl.errors import UserError

_URL_TEMPLATES = {
    "TUDataset": "{loader.url}/{loader.name}.zip (unzip it)",
    "WebKB": "{loader.url}/ (new_data/{loader.name}/ and splits/)",
    "WikipediaNetwork": "{loader.processed_url}/ (new_data/{loader.name}/ and splits/)",
    "Actor": "{loader.url}/ (new_data/film/ and splits/)",
}


def enable_proxy_variables() -> None:
    """Make fsspec, through which PyG downloads, respect ``HTTPS_PROXY`` and ``NO_PROXY``, as urllib does."""
    for protocol in "http", "https":
        fsspec.config.conf.setdefault(protocol, {}).setdefault("client_kwargs", {}).setdefault("trust_env", True)


def download(loader_name: str, raw_dir: Path, name: str) -> None:
    """Fill an empty ``raw_dir`` atomically, so that a failed download leaves nothing there."""
    enable_proxy_variables()
    try:
        raw_dir.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(raw_dir.parent / ".download.lock"), tempfile.TemporaryDirectory(dir=raw_dir.parent) as temporary:
            if not any(path.is_file() for path in raw_dir.glob("*")):
                staged = Path(temporary, "raw")
                staged.mkdir()
                _create_loader(loader_name, name, staged).download()
                for path in filter(Path.is_file, staged.iterdir()):
                    with path.open("rb") as file:
                        if re.match(rb"\W*<(!doctype|html|head|body|\?xml)", file.read(200), re.IGNORECASE):
                            raise ValueError(f"the server sent a web page instead of {path.name}")
                staged.replace(raw_dir)
    except Exception as error:  # urllib, aiohttp, fsspec and zipfile raise different exception types.
        problem = f"Could not download {name} ({type(error).__name__}: {error})."
        raise UserError(f"{problem}\n{_format_download_hint(loader_name, name, raw_dir)}") from error


def read_raw(loader_name: str, raw_dir: Path, name: str) -> Dataset:
    hint = _format_download_hint(loader_name, name, raw_dir)
    with tempfile.TemporaryDirectory() as temporary:
        loader = _create_loader(loader_name, name, raw_dir, temporary)
        if missing := [path.name for path in _list_raw_paths(loader) if not path.exists()]:
            raise UserError(f"{raw_dir} lacks {', '.join(missing)}.\n{hint}")
        for path in raw_dir.glob("*_*.txt"):  # PyG's text readers silently drop an unterminated last line.
            if path.read_bytes()[-1:] not in (b"", b"\n"):
                raise UserError(f"{path} does not end in a newline. Add one if it is complete, or download it again.")
        try:
            InMemoryDataset.__init__(loader, temporary, log=False)
            loader.load(loader.processed_paths[0])
        except MemoryError:
            raise
        except Exception as error:
            problem = f"The files of {name} in {raw_dir} are damaged ({type(error).__name__}: {error})."
            raise UserError(f"{problem} Delete that directory to download them again.\n{hint}") from error
        return convert_pyg_graphs(loader)


def _create_loader(loader_name: str, name: str, raw_dir: Path, processed_dir: str = "") -> Any:
    """Return an uninitialised instance of PyG's class, because its constructor would download and process."""
    options = {"cleaned": False, "split": "public", "geom_gcn_preprocess": True}
    directories = {"raw_dir": str(raw_dir), "processed_dir": processed_dir}
    base = getattr(datasets, loader_name)
    return object.__new__(type(loader_name, (base,), {"name": name, **options, **directories}))


def _list_raw_paths(loader: Any) -> list[Path]:
    if isinstance(loader, datasets.TUDataset):
        return [Path(loader.raw_dir, f"{loader.name}_{part}.txt") for part in REQUIRED_PARTS]
    return list(map(Path, loader.raw_paths))


def _format_download_hint(loader_name: str, name: str, raw_dir: Path) -> str:
    loader = _create_loader(loader_name, name, raw_dir)
    files = ", ".join(path.name for path in _list_raw_paths(loader))
    extra = " and every other file of the archive" if loader_name == "TUDataset" else ""
    source = _URL_TEMPLATES.get(loader_name, "{loader.url}/").format(loader=loader)
    alternative = "set data_dir (or LVNGSL_DATA) to a PyG root that holds them"
    return f"Put {files}{extra}\nfrom {source}\ninto {raw_dir.absolute()},\nor {alternative}."
