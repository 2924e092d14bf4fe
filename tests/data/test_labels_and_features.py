import numpy as np
import pytest

from lvngsl.errors import UserError


@pytest.fixture
def load_columns(load_files):
    def load_columns(settings=(), separator=";", **columns):
        rows = zip(range(10**6), *columns.values(), strict=False)
        lines = [separator.join(map(str, row)) for row in [("id", *columns), *rows]]
        return load_files("\n".join(lines), "source,target\n0,1\n", **dict(settings))

    return load_columns


@pytest.mark.parametrize("marker", ["", "NA", "N/A", "NaN", "<NA>", "null", "?", "-", "#N/A", "#DIV/0!", r"\N", "-1.0"])
@pytest.mark.parametrize("classes", [["cat", "dog"], ["1.0", "2.0"]])
def test_missing_marker_gives_unlabelled_node(marker, classes, load_columns):
    dataset = load_columns(label=[*classes, marker])
    assert (dataset.labels.tolist(), dataset.names.classes) == ([0, 1, -1], classes)
    assert not marker or f"read {marker!r} as a missing label" in dataset.notes


@pytest.mark.parametrize(
    ("labels", "settings", "expected"),
    [
        (["-1", "1"], {}, [0, 1]),
        (["-2", "-1", "0"], {}, [0, 1, 2]),
        (["0.5", "1.5", "1", "1.0"], {}, [0, 2, 1, 1]),
        (["0", "1", "None"], {}, [0, 1, -1]),
        (["0.0", "1.0", "-1.0", "nan"], {"unlabelled": [-1]}, [0, 1, -1, -1]),
        (["0", "1", "-1", "?"], {"unlabelled": []}, [1, 2, 0, 3]),
        (["Yes", "yes", "no"], {"spellings": "merge"}, [1, 1, 0]),
        (["Yes", "yes", "no"], {"spellings": "distinct"}, [1, 2, 0]),
    ],
)
def test_label_values_give_expected_classes(labels, settings, expected, load_columns):
    assert load_columns(settings, label=labels).labels.tolist() == expected


@pytest.mark.parametrize(
    ("labels", "message"), [(["0.0", "1.0", "-1.0"], "row 4.*may mean"), (np.arange(9) / 7, "names or measurements")]
)
def test_ambiguous_labels_raise(labels, message, load_columns):
    with pytest.raises(UserError, match=message):
        load_columns(label=labels)


def test_unmatched_unlabelled_value_is_noted(load_columns):
    assert "no label equals 'z' of dataset.unlabelled" in load_columns({"unlabelled": ["z"]}, label="ab").notes


def test_one_hot_columns_give_classes(load_columns):
    dataset = load_columns({"label_column": ["cat", "dog"]}, cat=[0, 1, 0], dog=[1, 0, ""])
    assert (dataset.labels.tolist(), dataset.names.classes, dataset.feature_names) == ([1, 0, -1], ["cat", "dog"], ())
    with pytest.raises(UserError, match=r"row 3.*not one-hot"):
        load_columns({"label_column": ["cat", "dog"]}, cat=[0, 1], dog=[1, 1])


def test_category_spellings_raise_unless_resolved(load_columns):
    columns = {"label": "abab", "city": ["Paris", "paris", "1", "1.0"]}
    with pytest.raises(UserError, match="row 3: 'city' is 'paris', but elsewhere 'Paris'"):
        load_columns({"categorical": ["city"]}, **columns)
    merged = load_columns({"categorical": ["city"], "spellings": "merge"}, **columns)
    assert merged.features.toarray().argmax(axis=1).tolist() == [1, 1, 0, 0]


def test_column_that_determines_label_raises_until_named(load_columns):
    columns = {"label": "abc" * 4, "noise": [0, 0, 1, 1] * 3, "code": [7, 8, 9, 7, 8, 5] * 2}
    for settings in {}, {"categorical": ["code"]}:
        with pytest.raises(UserError, match=r"column\(s\) code determine the label"):
            load_columns(settings, **columns)
    assert load_columns({"ignore": ["code"]}, **columns).feature_names == ("noise",)
    assert load_columns({"features": ["code", "noise"]}, **columns).feature_names == ("code", "noise")


def test_node_column_that_copies_graph_label_raises(load_files):
    graphs = "graph,label\n" + "".join(f"{graph},{graph % 2}\n" for graph in range(10))
    rows = "".join(f"{node},{node // 3},{node // 3 % 2},{node // 3 / 2}\n" for node in range(30))
    with pytest.raises(UserError, match=r"column\(s\) copy determine"):  # A graph-level measurement is no copy.
        load_files("id,graph,copy,mass\n" + rows, "source,target\n0,1\n", graphs)


def test_names_and_empty_columns_are_omitted_and_identifier_is_noted(load_columns):
    columns = {"label": "ab" * 10, "name": [f"n{index}" for index in range(20)], "timeset": [""] * 20}
    dataset = load_columns(**columns, account=range(10**8, 10**8 + 20), town="xy" * 10)
    assert dataset.feature_names == ("account",)
    assert "column(s) town" in dataset.notes[0] and "name, timeset, town" in dataset.notes[1]
    assert "account looks like an id" in dataset.notes[2]


@pytest.mark.parametrize(
    ("values", "settings", "expected"),
    [
        (["1.200", "980"], {"decimal": ","}, [[1200], [980]]),
        (["1.250", "2.500"], {}, [[1.25], [2.5]]),
        (["1,234.5", "−2"], {}, [[1234.5], [-2]]),
        (["1,234,567", "1 000"], {}, [[1234567], [1000]]),
        (["1,5", "2"], {}, [[1.5], [2]]),
        (["1,0,1", "0,0,2"], {}, [[1, 0, 1], [0, 0, 2]]),
        (["[ 1.  2.]", "[3e0 4]"], {}, [[1, 2], [3, 4]]),
    ],
)
def test_numbers_and_vectors_in_tab_separated_column(values, settings, expected, load_columns):
    assert load_columns(settings, "\t", label="ab", x=values).features.toarray().tolist() == expected


def test_mask_columns_give_split(load_columns):
    dataset = load_columns(label="aba", train_mask=[True, True, False], test_mask=[0, 0, 1])
    assert dataset.public_splits.tolist() == [[[1, 1, 0], [0, 0, 0], [0, 0, 1]]] and not dataset.feature_names
