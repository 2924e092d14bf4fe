import pytest
from omegaconf import OmegaConf

from lvngsl.cli import config
from lvngsl.cli.grid import Grid
from lvngsl.errors import UserError
from lvngsl.store.results import find_results
from tests.experiments import QUICK_OVERRIDES, run_cli

ROWS = [
    "+hydra.sweeper.params.dataset='texas,cora'",
    "hydra.sweeper.rows=['rewiring=none','rewiring=lvn rewiring.group_size=2,3','rewiring=fosr dataset=texas']",
]


def expand_command(*arguments):
    return [" ".join(sorted(point.values())) for point in Grid.from_arguments(list(arguments)).list_points()]


def test_grid_rows_are_crossed_with_params_and_override_them():
    assert expand_command(*ROWS) == [
        *(f"dataset={name} rewiring=none" for name in ("texas", "cora")),
        *(f"dataset={name} rewiring.group_size={size} rewiring=lvn" for name in ("texas", "cora") for size in (2, 3)),
        "dataset=texas rewiring=fosr",
    ]


def test_grid_command_line_filters_rows_and_overrides_values():
    assert expand_command(*ROWS, "dataset=cora", "rewiring=lvn,fosr", "rewiring.group_size=7,8") == [
        f"dataset=cora rewiring.group_size={size} rewiring=lvn" for size in (7, 8)
    ]
    with pytest.raises(UserError, match=r"No row .* has rewiring=gtr"):
        expand_command(*ROWS, "rewiring=gtr")


def test_grid_settings_equal_full_hydra_composition():
    grid = Grid.from_arguments(
        ["dataset=cora", "split=public", "model=vngsl", "rewiring=lvn", "seed=3", "model.dropout=0.1,0.2"]
    )
    for point in grid.list_points():
        composed = grid.loader.load_sweep_config(grid.command, list(point.values()))
        expected = config.resolve_config(OmegaConf.masked_copy(composed, [key for key in composed if key != "hydra"]))
        settings = grid.resolve_settings(point)
        del settings[config.ORIGIN_KEY]
        assert settings == expected
        assert grid.resolve_settings(point)["rewiring"]["seed"] == 3
        assert "preset/lvn/cora" in grid.compose_groups(point).presets


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train.lr=0.1,-1", "train.lr=-1 is not valid"),
        ("rewiring=lvn,fosr rewiring.group_size=2", "no setting 'rewiring.group_size'.*\n.*rewiring=fosr"),
        ("rewiring=none,lvnn", "Did you mean 'lvn'"),
        ("split.val=0.2,0.01", "leaves the val set empty"),
        ("train.lr=interval(0.1,1)", "search=optuna"),
        ("rewiring=last_layer_fa seed=0,1", "cannot classify nodes"),
    ],
)
def test_sweep_with_invalid_point_exits_before_training(arguments, message, monkeypatch, tmp_path):
    with pytest.raises(SystemExit, match=message):
        run_cli(monkeypatch, "-m", *QUICK_OVERRIDES, f"output_dir={tmp_path}", *arguments.split())
    assert not list(find_results(tmp_path))


def test_grid_glob_expands_to_matching_options():
    assert expand_command("rewiring=glob(lvn*)") == ["rewiring=lvn", "rewiring=lvn_directed"]
