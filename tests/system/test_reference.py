"""The reference page, and the docstrings from which it is generated."""

import dataclasses
import inspect
import re
import tomllib

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import lvngsl
from lvngsl.component import component
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from scripts import generate_reference as reference
from scripts.check_site import find_broken_links

PAGE = reference.PAGE_PATH.read_text(encoding="utf-8")


def list_public_classes():
    packages = lvngsl.data, lvngsl.models, lvngsl.rewiring, lvngsl.attacks, lvngsl.encodings, lvngsl.plugins
    exports = [getattr(package, name) for package in packages for name in package.__all__]
    targets = [option.target for group in reference.CLASS_GROUPS for option in reference.load_options(group)]
    return set(filter(inspect.isclass, [*exports, *targets, lvngsl.Training, Runtime, Plan]))


def find_row(key):
    (row,) = re.findall(rf"^\| `{re.escape(key)}` \| (.*) \|$", PAGE, re.MULTILINE)
    return row.split(" | ")


def test_page_is_up_to_date():
    assert reference.render_page() == PAGE, "Run `make reference`."


def test_public_classes_document_each_setting_once():
    for cls in list_public_classes():
        description = reference.parse_docstring(cls)[0]
        assert description and not description.startswith(f"{cls.__name__}("), cls  # A dataclass's automatic docstring.
        if dataclasses.is_dataclass(cls):
            documented = [name for base in cls.__mro__ for name in reference.parse_docstring(base)[1]]
            assert sorted(documented) == sorted(field.name for field in dataclasses.fields(cls)), cls


def test_setting_without_meaning_is_an_error(monkeypatch):
    @component
    class Undocumented(lvngsl.rewiring.FoSR):
        """A method whose docstring omits a setting."""

        strength: int = 1

    option = reference.Option("undocumented", Undocumented, {"num_edges": 10, "strength": 1})
    monkeypatch.setattr(reference, "load_options", lambda group: [option])
    with pytest.raises(ValueError, match=r"Undocumented\.strength has no meaning"):
        list(reference.render_group("rewiring"))


def test_page_lists_every_group_option_and_setting():
    directories = {path.parent for path in reference.CONFIG_DIRECTORY.glob("*/**/*.yaml")}
    groups = {directory.relative_to(reference.CONFIG_DIRECTORY).as_posix() for directory in directories}
    groups = {group for group in groups if "preset" not in group}
    assert groups == {*reference.CLASS_GROUPS, "protocol", "experiment", "space", "shared"}
    for group in reference.CLASS_GROUPS:
        section = PAGE.partition(f"\n## `{group}`\n")[2].partition("\n## ")[0]
        for option in reference.load_options(group):
            assert re.search(rf"^### .*[=`]{option.name}`", section, re.MULTILINE), option
            for setting in option.defaults:
                assert f"| `{group.replace('/', '.')}.{setting}` |" in section, (option.name, setting)


def test_rows_give_defaults_and_allowed_values():
    width_default = "`null`<br>every protocol: `64` / `128`"
    assert find_row("model.width")[1:] == [width_default, "integer ≥ 1 and ≤ 16,384, `null`"]
    assert "lvn_paper: `500` / `5000`" in find_row("train.max_epochs")[1]
    assert find_row("rewiring.directed")[1:] == ["`false` for `lvn`<br>`true` for `lvn_directed`", "`true`, `false`"]
    assert find_row("train.metric")[1] == "`null`"


@pytest.mark.parametrize(("group", "name"), [("model", "gatv2"), ("rewiring", "lvn_directed"), ("dataset", "molhiv")])
def test_settings_equal_those_that_hydra_composes(group, name):
    with initialize_config_dir(str(reference.CONFIG_DIRECTORY), version_base=None):
        composed = compose("config", [f"{group}={name}", "~preset"])
    assert reference.load_settings(group, name) == OmegaConf.to_container(composed[group])


def test_site_navigation_lists_every_page():
    navigation = tomllib.loads((reference.ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]["nav"]
    listed = set(re.findall(r"docs/([\w-]+\.md)", str(navigation)))
    assert {path.name for path in reference.ROOT.glob("docs/*.md")} <= listed


def test_link_to_missing_file_is_reported(tmp_path):
    (tmp_path / "a b.csv").touch()
    links = ["a%20b.csv", "#anchor", "https://example.org/page", "missing.yaml"]
    (tmp_path / "index.html").write_text("".join(f'<a class="link" href="{link}">text</a>' for link in links))
    assert find_broken_links(tmp_path) == ["index.html: missing.yaml"]
