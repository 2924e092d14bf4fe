import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser

from lvngsl.cli.arguments import normalize_arguments


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("output_dir=2027_01_07", "2027_01_07"),
        ("dataset.name=2024", "2024"),
        ("dataset.name='2024'", "2024"),
        ("dataset.name=true", "true"),
        ("dataset.nodes=données/nodes.csv\r", "données/nodes.csv"),
        ("dataset.edges=Ann's edges (1).csv", "Ann's edges (1).csv"),
        ("dataset.label_column=größe", "größe"),
        ("dataset.label_column=-1", -1),
        ("dataset.label_column=[a,b]", ["a", "b"]),
        ("cache_dir=null", None),
        ("output_dir=${dataset.name}", "${dataset.name}"),
    ],
)
def test_hydra_reads_normalized_value_as_typed(argument, expected):
    assert OverridesParser.create().parse_overrides(normalize_arguments([argument]))[0].value() == expected


def test_sweep_over_names_stays_a_sweep():
    assert normalize_arguments(["dataset.name=2024,b"]) == ["dataset.name='2024',b"]


def test_flags_move_behind_overrides():
    arguments = ["a=1", "-m", "~b", "--config-dir", "x=y", "c=1,2", "--cfg", "job"]
    assert normalize_arguments(arguments) == ["a=1", "~b", "c=1,2", "-m", "--config-dir", "x=y", "--cfg", "job"]


def test_explicit_random_split_turns_off_given_split():
    assert normalize_arguments(["split=random"]) == ["split=random", "split.use_given=false"]
