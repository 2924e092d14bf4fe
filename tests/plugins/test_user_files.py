"""The key of a user's method follows the files that it imports or reads, and not their directory."""

import importlib
import os
import py_compile
import shutil
import site
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvngsl.data import PyGDataset
from lvngsl.errors import UserError
from lvngsl.plugins import PyGTransform
from lvngsl.plugins.directories import register_config_directories
from lvngsl.user_files import digest_named_paths

HEADER = "import importlib\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
DEPENDENCIES = {
    "import": ("def apply(data): import helper", "helper.py"),
    "import by name": ("def apply(data): importlib.import_module(f'helper{data}')", "helper2.py"),
    "package": ("def apply(data): import tools", "tools/deep/part.py"),
    "beside the code": ("def apply(data): (HERE / 'k.txt').read_text()", "k.txt"),
    "f-string": ("def apply(data): open(f'{HERE}/tables/k_{data}.txt')", "tables/k_2.txt"),
    "subdirectory": ("def apply(data): open(HERE / 'tables' / (data + '.json'))", "tables/k.json"),
    "working directory": ("def apply(data): open('input/k')", "../input/k"),
    "on import": ("TABLE = [(HERE / 'k.txt').read_text()]\ndef apply(data): TABLE", "k.txt"),
}


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def compute_version(monkeypatch):
    """Return a function that imports the method in ``directory`` as a new process would, and returns its version."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def compute(directory, target="method.apply", options=None):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "path", [*sys.path, str(directory)])
            patch.chdir(directory.parent)
            importlib.invalidate_caches()
            try:
                return PyGTransform(target, options).settings()["version"]
            finally:
                for name in [name for name in sys.modules if name.partition(".")[0] in ("method", "tools")]:
                    del sys.modules[name]

    return compute


@pytest.mark.parametrize(("source", "dependency"), DEPENDENCIES.values(), ids=DEPENDENCIES)
def test_version_changes_with_dependency_but_not_with_directory(source, dependency, compute_version, tmp_path):
    directory = tmp_path / "project/mine"
    write_file(directory / "method.py", HEADER + source)
    write_file(directory / "tools/__init__.py", "")
    write_file(directory / dependency, "1")
    version = compute_version(directory)

    shutil.move(tmp_path / "project", tmp_path / "moved")
    directory = tmp_path / "moved/mine"
    for unrelated in "tuned_preset/winner.yaml", "../train.log", "../plot.py", "README.md":
        write_file(directory / unrelated, "1")
    assert compute_version(directory) == version
    write_file(directory / dependency, "2")
    assert compute_version(directory) != version


def test_version_changes_with_any_source_of_installed_package(compute_version, tmp_path, monkeypatch):
    monkeypatch.setattr(site, "getusersitepackages", lambda: str(tmp_path))
    write_file(tmp_path / "tools/__init__.py", "def apply(data): pass")
    write_file(tmp_path / "tools/core.py", "1")
    version = compute_version(tmp_path, "tools.apply")
    write_file(tmp_path / "tools/core.py", "2")
    assert compute_version(tmp_path, "tools.apply") != version


@pytest.mark.parametrize("where", ["tables", "~/deep/k.txt"])
def test_version_changes_with_path_that_option_names(where, compute_version, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "tables"))
    write_file(tmp_path / "mine/method.py", "def apply(data, where): pass")
    versions = []
    for content in "121":
        write_file(tmp_path / "tables/deep/k.txt", content)
        versions.append(compute_version(tmp_path / "mine", options={"where": where}))
    assert versions[0] == versions[2] != versions[1]


def test_output_directory_is_not_digested(tmp_path):
    write_file(tmp_path / "k.txt", "1")
    expected = digest_named_paths(tmp_path)
    write_file(tmp_path / "outputs/results/karate/none-gcn/split_000.json", "{}")
    assert digest_named_paths(tmp_path) == expected != []


@given(st.text(max_size=300))
def test_text_that_names_no_path_has_no_digest(text):
    assert digest_named_paths({"option": ["absent" + text]}) == []


@pytest.mark.parametrize("is_config_directory", [True, False])
def test_outdated_bytecode_never_runs(is_config_directory, compute_version, tmp_path, monkeypatch):
    path = tmp_path / "method.py"
    path.write_text("def apply(data): return 1")
    old_version, status = compute_version(tmp_path), path.stat()
    py_compile.compile(path, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    path.write_text("def apply(data): return 2")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    if is_config_directory:
        monkeypatch.setattr(sys, "path", list(sys.path))
        register_config_directories([tmp_path], {})
    else:
        with pytest.raises(UserError, match="outdated bytecode"):
            compute_version(tmp_path)
    assert not list(tmp_path.rglob("*.pyc"))
    assert compute_version(tmp_path) != old_version


def test_pyg_dataset_is_processed_again_after_edit_to_code_or_raw_file(tmp_path, monkeypatch):
    source = """
import torch
from torch_geometric.data import Data, InMemoryDataset

class Toy(InMemoryDataset):
    raw_file_names, processed_file_names = [], ["toy.pt"]
    def __init__(self, root):
        super().__init__(root, log=False)
        self.load(self.processed_paths[0])
    def process(self):
        x = torch.full((4, 1), {scale} * float(open(self.raw_dir + "/value").read()))
        self.save([Data(x, torch.tensor([[0, 1], [1, 0]]), y=torch.arange(4) % 2)], self.processed_paths[0])
"""
    monkeypatch.syspath_prepend(tmp_path)

    def load_feature(scale, value):
        write_file(tmp_path / "toy_dataset.py", source.format(scale=scale))
        write_file(tmp_path / "pyg/Toy/raw/value", str(value))
        dataset = PyGDataset("toy_dataset.Toy").load(Path(tmp_path), None)
        del sys.modules["toy_dataset"]
        return dataset.features.max()

    assert [load_feature(*inputs) for inputs in [(1, 2), (10, 2), (10, 3), (10, 3)]] == [2, 20, 30, 30]
    assert len(list(tmp_path.rglob("toy.pt"))) == 3
