import pytest

from lvngsl.errors import UserError
from tests.report.synthetic import read_cells, read_row_labels, write_results

PRESETS = {"mutag": 5, "enzymes": 3, "texas": 10}


@pytest.fixture
def output_directory(tmp_path):
    for dataset, num_central in PRESETS.items():
        task = {"model__width": 128, "split__train": 0.6} if dataset == "texas" else {"model__width": 64}
        write_results(tmp_path, [60, 62], dataset, **task)
        write_results(
            tmp_path, [70, 72], dataset, "lvn", rewiring__num_central=num_central, rewiring__published=False, **task
        )
    return tmp_path


def test_labels_omit_presets_and_task_defaults(output_directory):
    assert read_row_labels(output_directory) == ["gcn", "gcn + lvn"] and len(read_cells(output_directory)) == 6


def test_sweep_on_one_dataset_keeps_other_datasets_in_one_row(output_directory):
    write_results(
        output_directory, [10, 12], "mutag", "lvn", model__width=64, rewiring__num_central=20, rewiring__published=False
    )
    table = read_cells(output_directory)
    assert read_row_labels(output_directory)[1:] == [
        "gcn + lvn",
        *(f"gcn + lvn, rewiring.num_central={n}" for n in (5, 20)),
    ]
    assert float(table["gcn + lvn, rewiring.num_central=20", "mutag"]["mean"]) == 11
    assert {column for row, column in table if row == "gcn + lvn"} == {"enzymes", "texas"}


def test_unswept_datasets_join_the_matching_row(output_directory):
    write_results(output_directory, [1, 2], model__width=64, train__lr=0.1)
    assert [column for row, column in read_cells(output_directory) if row == "gcn, train.lr=0.001"] == sorted(PRESETS)


def test_two_preset_families_give_two_rows(tmp_path):
    for dataset, num_central in PRESETS.items():
        for published in (False, True):
            write_results(
                tmp_path, [1], dataset, "lvn", rewiring__published=published, rewiring__k=num_central + published
            )
    assert read_row_labels(tmp_path) == ["gcn + lvn, rewiring.published=false", "gcn + lvn, rewiring.published=true"]


def test_labels_show_all_settings_that_change_together(tmp_path):
    write_results(tmp_path, [1], model__depth=2)
    write_results(tmp_path, [2], model__depth=4, train__lr=0.1)
    assert read_row_labels(tmp_path) == ["gcn, model.depth=2, train.lr=0.001", "gcn, model.depth=4, train.lr=0.1"]


@pytest.mark.parametrize(
    ("changes", "labels"),
    [
        ({"seed": 1, "rewiring__seed": 1}, ["gcn, seed=0", "gcn, seed=1"]),
        ({"split__name": "public", "split__train": None, "train__lr": 1}, ["gcn, split=public", "gcn, split=random"]),
        ({"split__train": 0.5}, ["gcn, split.train=0.5", "gcn, split.train=0.8"]),
        ({"dataset__digest": "new"}, ["gcn, dataset.digest=digest-mutag", "gcn, dataset.digest=new"]),
        ({"dataset__digest": "new", "dataset__scaled": True}, ["gcn", "gcn, dataset.scaled=true"]),
        ({"attack__name": "prbcd", "attack__ratio": 0.1}, ["gcn", "gcn, attack=prbcd, attack.ratio=0.1"]),
    ],
)
def test_different_conditions_are_labeled_and_not_ranked_together(tmp_path, changes, labels):
    write_results(tmp_path, [1], rewiring__seed=0)
    write_results(tmp_path, [2], **{"rewiring__seed": 0} | changes)
    assert read_row_labels(tmp_path) == labels
    assert {cell["place"] for cell in read_cells(tmp_path).values()} == {""}


def test_layout_accepts_any_setting_as_row_or_column(output_directory):
    assert list(read_cells(output_directory, rows="dataset"))[:2] == [("enzymes", "gcn"), ("enzymes", "gcn + lvn")]
    assert ("texas, gcn + lvn", "model.width=128") in read_cells(output_directory, columns="model.width")
    assert ("gcn", "mutag, lvn") in read_cells(output_directory, columns="dataset,rewiring")
    assert read_row_labels(output_directory, rows="model.width")[0] == "model.width=64, gcn"


def test_attack_columns_keep_a_method_in_one_row(tmp_path):
    write_results(tmp_path, [2])
    write_results(tmp_path, [1], attack__name="prbcd", attack__ratio=0.1)
    columns = ["attack=none", "attack=prbcd, attack.ratio=0.1"]
    assert list(read_cells(tmp_path, columns="attack")) == [("mutag, gcn", column) for column in columns]
    assert [column for _, column in read_cells(tmp_path, columns="attack.ratio")] == [
        "no attack.ratio",
        "attack.ratio=0.1",
    ]


def test_where_filters_select_matching_cells(output_directory):
    assert list(read_cells(output_directory, where=["dataset!=mutag,texas", "rewiring=lvn"])) == [
        ("gcn + lvn", "enzymes")
    ]
    assert len(read_cells(output_directory, where=["train.lr=1e-3", "split=random", "rewiring.num_central=5,"])) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": ["dataset=mutagg"]}, "Did you mean 'mutag'"),
        ({"where": ["mutag"]}, "not a filter"),
        ({"where": ["dataset=mutag", "model.width=128"]}, "No result passes"),
        ({"columns": "model.widht"}, "Did you mean 'model.width'"),
        ({"rows": "seed", "columns": "seed"}, "both"),
    ],
)
def test_invalid_options_raise_user_error(output_directory, options, message):
    with pytest.raises(UserError, match=message):
        read_cells(output_directory, **options)


def test_method_edited_between_datasets_gets_a_row_per_version(tmp_path):
    write_results(tmp_path, [1], "mutag", "mine", rewiring__version="1+aa+first_file")
    write_results(tmp_path, [1], "cora", "mine", rewiring__version="1+aa+second_file")
    write_results(tmp_path, [1], "cora", rewiring__version=1)
    assert read_row_labels(tmp_path) == ["gcn", "gcn + mine"]
    write_results(tmp_path, [1], "texas", "mine", rewiring__version="1+bb")
    expected = ["gcn", "gcn + mine, rewiring.version=1+aa", "gcn + mine, rewiring.version=1+bb"]
    assert read_row_labels(tmp_path) == read_row_labels(tmp_path, select=True) == expected
