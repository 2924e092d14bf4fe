"""Digests and pickling of a method in the user's directory or in a notebook."""

import ast
import linecache
import subprocess
import sys
import traceback
import types
import zipfile

import cloudpickle
import pytest
import torch

import lvngsl
from lvngsl import code_digest
from lvngsl.component import component
from lvngsl.plugins import PyGTransform
from lvngsl.rewiring import LVN
from lvngsl.store.results import find_results
from tests.experiments import run_cli

METHOD = """
from lvngsl.component import component
from lvngsl.rewiring import Rewired, Rewiring

def get_edge_count():
    return {edge_count}

@component
class Thin(Rewiring):
    def rewire(self, graph):
        return Rewired.of(graph.edited(remove=graph.edges[:, get_edge_count():]))
"""
QUICK_OVERRIDES = ["dataset=karate", "split.count=1", "train.max_epochs=1", "logger=none", "workers=1"]


@pytest.fixture
def user_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine/rewiring").mkdir(parents=True)
    (tmp_path / "mine/rewiring/thin.yaml").write_text("_target_: thinning.Thin\n")
    (tmp_path / "mine/thinning.py").write_text(METHOD.format(edge_count=8))
    yield tmp_path / "mine"
    sys.modules.pop("thinning", None)


def test_source_edit_invalidates_cached_graphs_and_results(user_directory, monkeypatch, tmp_path):
    def count_removed_edges():
        run_cli(
            monkeypatch, "--config-dir", user_directory, *QUICK_OVERRIDES, "rewiring=thin", f"output_dir={tmp_path}"
        )
        del sys.modules["thinning"]
        return sorted(result.measured["rewiring.edges_removed"] for result in find_results(tmp_path))

    assert count_removed_edges() == count_removed_edges() == [70]
    (user_directory / "thinning.py").write_text(METHOD.format(edge_count=18))
    assert count_removed_edges() == [60, 70]


@pytest.mark.parametrize("template", ["from limits import KEPT\n{}", "{}"], ids=["at the top", "in a function"])
def test_edit_to_imported_constant_changes_digest(template, user_directory):
    def compute_version(edge_count):
        (user_directory / "limits.py").write_text(f"KEPT = {edge_count}")
        settings = __import__("thinning").Thin().settings()
        for name in "thinning", "limits":
            sys.modules.pop(name, None)
        return settings["version"]

    sys.path.append(str(user_directory))
    method = template.format(METHOD.format(edge_count="KEPT"))
    if template == "{}":
        method = method.replace("    return KEPT", "    from limits import KEPT\n    return KEPT")
    (user_directory / "thinning.py").write_text(method)
    assert compute_version(8) == compute_version(8) != compute_version(18)


def test_content_of_file_in_options_changes_digest(tmp_path):
    def compute_version(content):
        (tmp_path / "links").write_text(content)
        return PyGTransform(lambda data, path: data, {"path": str(tmp_path / "links")}).settings()["version"]

    assert compute_version("0 1") == compute_version("0 1") != compute_version("0 2")


def test_equal_tensors_and_sets_give_equal_keys():
    first, second, other = (torch.tensor([1.0, last]) for last in (2, 2, 3))
    assert (
        code_digest.register_and_digest(first)
        == code_digest.register_and_digest(second)
        != code_digest.register_and_digest(other)
    )
    shrunken_set = set(map(str, range(1000)))
    for number in range(9, 1000):
        shrunken_set.remove(str(number))
    assert (
        code_digest.register_and_digest(shrunken_set)
        == code_digest.register_and_digest(set("012345678"))
        != code_digest.register_and_digest(set("0"))
    )


def test_pickled_method_runs_in_process_that_cannot_import_it(user_directory):
    sys.path.append(str(user_directory))
    method = __import__("thinning").Thin()
    version = method.settings()["version"]
    script = (
        "import pickle, sys; from lvngsl.graph import Graph; method = pickle.load(sys.stdin.buffer);"
        "path = Graph.from_arcs([range(20), range(1, 21)], 21);"
        "print(method.rewire(path).arcs.shape[1], method.settings()['version'])"
    )
    process = subprocess.run([sys.executable, "-c", script], input=cloudpickle.dumps(method), capture_output=True)
    assert process.stdout.decode().split() == ["16", version], process.stderr


def test_config_file_shadowed_by_built_in_option_raises(user_directory, monkeypatch, tmp_path):
    (user_directory / "rewiring/thin.yaml").rename(user_directory / "rewiring/fosr.yaml")
    with pytest.raises(SystemExit, match=r"fosr\.yaml has the name of a built-in"):
        run_cli(
            monkeypatch, "--config-dir", user_directory, *QUICK_OVERRIDES, "rewiring=fosr", f"output_dir={tmp_path}"
        )


def test_notebook_digest_depends_on_referenced_helpers_and_variables():
    def compute_version(*cells):
        notebook = {"__name__": "__main__"}
        for cell in cells:
            exec(cell, notebook)
        return PyGTransform(notebook["Method"]).settings()["version"]

    method = "class Method:\n  def __call__(self, data): return helper(data)"
    helper, edited = "def helper(data): return data if k else None", "def helper(data): return None if k else data"
    assert compute_version(method, helper, "k = 1") == compute_version("k = 1", helper, method, "unrelated = 2")
    assert (
        len({compute_version(method, *cells) for cells in [(helper, "k = 1"), (helper, "k = 2"), (edited, "k = 1")]})
        == 3
    )


def run_cell(source, monkeypatch):
    """Run ``source`` as IPython does: statement by statement, with the text in ``linecache``. Return its globals."""
    monkeypatch.setitem(sys.modules, "__main__", types.ModuleType("__main__"))  # A notebook has no file.
    filename, namespace = f"cell-{hash(source)}", {"__name__": "__main__"}
    monkeypatch.setitem(linecache.cache, filename, (len(source), None, source.splitlines(keepends=True), filename))
    for statement in ast.parse(source).body:
        exec(compile(ast.Module([statement], []), filename, "exec"), namespace)
    return namespace


def test_notebook_digest_depends_on_source_of_method_only(monkeypatch):
    def compute_digest(source):
        return code_digest.register_and_digest(run_cell(source, monkeypatch)["method"])

    source = "import math\ndef method(data: int):\n    return math.floor(data)\n"
    # Python 3.12 to 3.15 all give this digest.
    assert compute_digest(source) == compute_digest(f"unrelated = 1\n{source}") == "83aa69d28cc1294b"
    assert compute_digest(source.replace("floor", "ceil")) != compute_digest(source)


def test_lambdas_on_one_line_have_different_digests(monkeypatch):
    first, second = run_cell("methods = [lambda data: data + 1, lambda data: data - 1]", monkeypatch)["methods"]
    assert code_digest.register_and_digest(first) != code_digest.register_and_digest(second)


def test_dataclass_default_factory_changes_digest(monkeypatch):
    source = "from dataclasses import dataclass, field\n@dataclass\nclass Method:\n    hops: list = field({})"
    options = "default_factory=lambda: [1]", "default_factory=lambda: [2]"
    first, second = (run_cell(source.format(option), monkeypatch)["Method"] for option in options)
    assert code_digest.register_and_digest(first) != code_digest.register_and_digest(second)


def test_code_imported_before_edit_does_not_get_key_of_edited_file(user_directory):
    sys.path.append(str(user_directory))
    outdated_class = __import__("thinning").Thin
    (user_directory / "thinning.py").write_text(METHOD.format(edge_count=18))
    outdated_version = outdated_class().settings()["version"]
    del sys.modules["thinning"]
    assert __import__("thinning").Thin().settings()["version"] != outdated_version


def test_annotated_transform_has_stable_digest_and_can_be_pickled(monkeypatch):
    source = (
        "from torch_geometric.transforms import BaseTransform\n"
        "class Method(BaseTransform):\n    k: int = 2\n    def forward(self, data: object): return self.k"
    )
    first, second = (PyGTransform(run_cell(source, monkeypatch)["Method"]) for _ in range(2))
    assert first.settings() == second.settings()
    assert cloudpickle.loads(cloudpickle.dumps(first))(None) == 2


def test_traceback_of_pickled_method_names_its_file(user_directory):
    sys.path.append(str(user_directory))
    method = __import__("thinning").Thin()
    method.settings()
    with pytest.raises(AttributeError) as error_info:
        cloudpickle.loads(cloudpickle.dumps(method)).rewire(None)
    frame = traceback.extract_tb(error_info.tb)[-1]
    assert frame.filename == str(user_directory / "thinning.py") and "graph.edited" in frame.line


def test_user_method_is_not_named_as_built_in_method():
    @component
    class SparseHubs(LVN):
        pass

    assert SparseHubs().for_task("node").settings()["name"] == "sparse_hubs"
    assert type("LVN", (LVN,), {"__module__": __name__})().name == "user_lvn"
    assert PyGTransform("torch_geometric.transforms.VirtualNode").name == "pyg_virtual_node"


def test_result_is_named_after_yaml_file_and_holds_source(user_directory, monkeypatch, tmp_path):
    (user_directory / "rewiring/thin.yaml").rename(user_directory / "rewiring/my_idea.yaml")
    overrides = [*QUICK_OVERRIDES, "rewiring=my_idea", "keep_weights=true", f"output_dir={tmp_path}"]
    run_cli(monkeypatch, "--config-dir", user_directory, *overrides)
    (directory,) = tmp_path.glob("results/karate/my_idea-gcn-*")
    with zipfile.ZipFile(directory / "source.zip") as archive:
        assert archive.namelist() == ["rewiring/thinning.py"]
        assert archive.read("rewiring/thinning.py").decode() == METHOD.format(edge_count=8)
    method = __import__("thinning").Thin()
    model = lvngsl.load(directory / "split_000.weights.safetensors", rewiring=method, output_dir=tmp_path)
    assert len(model.predictions()) == 34
