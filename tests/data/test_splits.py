import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lvngsl.data import Dataset, KFold, PerClass, PublicSplit, RandomSplit
from lvngsl.errors import UserError


def create_dataset(labels, task="node", public=None):
    return Dataset(
        task, None, None, np.array(labels), np.zeros((0, 3, len(labels)), bool) if public is None else public
    )


@pytest.mark.parametrize(
    ("task", "size", "expected"),
    [("graph", 188, [151, 19, 18]), ("node", 183, [109, 36, 38]), ("graph", 600, [480, 60, 60])],
)
def test_random_split_has_expected_sizes(task, size, expected):
    assert list(map(len, RandomSplit().draw(create_dataset([0] * size, task), 0, 0))) == expected


@given(
    st.lists(st.integers(-1, 2), min_size=20, max_size=80),
    st.integers(0, 30),
    st.sampled_from([RandomSplit(), KFold(folds=4)]),
)
def test_split_partitions_labeled_items(labels, index, splitter):
    labels = labels + [0, 1, 2] * 4
    split = splitter.draw(create_dataset(labels), 0, index)
    assert sorted(np.concatenate(split)) == [item for item, label in enumerate(labels) if label >= 0]


def test_split_depends_only_on_seed_and_index():
    dataset = create_dataset([0, 1] * 50)
    test_sets = [
        tuple(RandomSplit(count).draw(dataset, seed, index).test)
        for count, seed, index in [(50, 0, 1), (2, 0, 1), (50, 0, 2), (50, 1, 1)]
    ]
    assert test_sets[0] == test_sets[1]
    assert len(set(test_sets)) == 3


def test_kfold_is_stratified_with_single_item_class():
    labels = np.repeat(range(5), [33, 1, 18, 101, 30])
    splits = [KFold().draw(create_dataset(labels), 0, index) for index in range(11)]
    for subset in "test", "val":
        assert sorted(np.concatenate([getattr(split, subset) for split in splits[:10]])) == list(range(183))
    counts = np.array([np.bincount(labels[split.test], minlength=5) for split in splits[:10]])
    assert np.ptp(counts, axis=0).max() == np.ptp(counts.sum(axis=1)) == 1
    assert splits[10].test.tolist() != splits[0].test.tolist()


def test_per_class_split_has_requested_sizes_or_raises():
    labels = np.repeat(range(3), [10, 20, 30])
    split = PerClass(1, 4, 15, 25).draw(create_dataset(labels), 0, 0)
    assert (np.bincount(labels[split.train]).tolist(), len(split.val), len(split.test)) == ([4, 4, 4], 15, 25)
    assert len(set(np.concatenate(split))) == 52
    with pytest.raises(UserError, match="smallest class has 10"):
        PerClass().draw(create_dataset(labels), 0, 0)
    with pytest.raises(UserError, match="48 nodes left"):
        PerClass(1, 4).draw(create_dataset(labels), 0, 0)


def test_public_split_cycles_through_masks_and_rejects_overlap():
    masks = np.array([np.eye(3, dtype=bool), np.eye(3, dtype=bool)[::-1]])
    dataset = create_dataset([0, 1, 0], public=masks)
    assert [PublicSplit().draw(dataset, 0, index).train.item() for index in range(4)] == [0, 2, 0, 2]
    with pytest.raises(UserError, match="overlap"):
        PublicSplit().draw(create_dataset([0, 1, 0], public=np.ones((1, 3, 3), bool)), 0, 0)
