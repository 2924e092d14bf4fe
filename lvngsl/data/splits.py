"""Training, validation and test splits. Split k depends on the seed and the labels, never on the method."""

import dataclasses
from abc import ABC, abstractmethod
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveInt

from lvngsl.component import Component, OpenFraction, Task, component
from lvngsl.data.dataset import Dataset
from lvngsl.errors import UserError
from lvngsl.seeding import create_stream

VALIDATION_FRACTION = 0.2
"""The fraction of a given training set that validates, if no validation set is given."""
_MIN_DISTINCT_GRAPHS = 10
_DEFAULT_SIZES = {"graph": (0.8, 0.1), "node": (0.6, 0.2)}


class Split(NamedTuple):
    """Sorted item indices."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def compute_duplicate_share(dataset: Dataset, split: Split) -> float:
    """Return the fraction of the test items that have a copy among the training items."""
    return float(np.isin(dataset.originals[split.test], dataset.originals[split.train]).mean())


@component
class Splitter(Component, ABC):
    """Base class of the methods that divide the labelled items into training, validation and test sets.

    Args:
        count: The number of splits. One network is trained on each.
        seed: The seed with which the splits, and nothing else, are drawn. ``None`` uses the top-level seed.
        use_given: Whether splits that come with your own data replace random splits of the default sizes.
        group_duplicates: Whether identical graphs of your own data stay in one subset. The sizes of the subsets then
            count distinct graphs.
    """

    count: Annotated[int, Field(ge=1, le=100_000)] = 50
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = dataclasses.field(default=None, kw_only=True)
    use_given: bool | None = dataclasses.field(default=None, kw_only=True)
    group_duplicates: bool | None = dataclasses.field(default=None, kw_only=True)

    def settings(self) -> dict[str, Any]:
        settings = super().settings() | {"group_duplicates": bool(self.group_duplicates)}
        return {name: value for name, value in settings.items() if name not in ("count", "use_given")}

    def for_source(self, is_user_data: bool) -> Self:
        """Turn off the settings that do not apply, so that a published benchmark keeps its usual splits."""
        return self if is_user_data else dataclasses.replace(self, use_given=False, group_duplicates=False)

    def for_dataset(self, dataset: Dataset) -> "Splitter":
        """Return the splitter to use. It groups duplicates only if there are some, and enough distinct graphs."""
        is_grouped = bool(self.group_duplicates) and dataset.task == "graph"
        if is_grouped:
            originals = dataset.originals[dataset.labels >= 0]
            is_grouped = _MIN_DISTINCT_GRAPHS <= len(np.unique(originals)) < len(originals)
        return dataclasses.replace(self, use_given=False, group_duplicates=is_grouped)

    def draw(self, dataset: Dataset, seed: int, index: int) -> Split:
        select_items = self._select_groups if self.group_duplicates else self._select_items
        split = Split(*map(np.sort, select_items(dataset, seed if self.seed is None else self.seed, index)))
        if empty := [name for name, indices in split._asdict().items() if not len(indices)]:
            items = f"{(dataset.labels >= 0).sum()} labelled {dataset.task}s"
            raise UserError(f"split={self.name} leaves the {empty[0]} set empty with {items}. Change its sizes.")
        return split

    def _select_groups(self, dataset: Dataset, seed: int, index: int) -> list[np.ndarray]:
        """Split one representative of each group of identical graphs, and put the group where that one goes."""
        items = np.flatnonzero(dataset.labels >= 0)
        _, first_indices, groups = np.unique(dataset.originals[items], return_index=True, return_inverse=True)
        representatives, labels = items[first_indices], np.full_like(dataset.labels, -1)
        labels[representatives] = dataset.labels[representatives]
        subsets = self._select_items(dataclasses.replace(dataset, labels=labels), seed, index)
        return [items[np.isin(representatives, subset)[groups]] for subset in subsets]

    @abstractmethod
    def _select_items(self, dataset: Dataset, seed: int, index: int) -> list[np.ndarray]: ...


def _shuffle_labeled_items(dataset: Dataset, seed: int, index: int) -> np.ndarray:
    return create_stream(seed, "split", index).permutation(np.flatnonzero(dataset.labels >= 0))


@component
class RandomSplit(Splitter):
    """Split the labelled items at random, without stratification. Sizes are rounded as in the LVN paper's code.

    Args:
        train: The fraction of the items in the training set. ``None`` means 0.8 on graph tasks and 0.6 on node tasks.
        val: The fraction in the validation set. ``None`` means 0.1 on graph tasks and 0.2 on node tasks. The remaining
            items are the test set.
    """

    train: OpenFraction | None = None
    val: OpenFraction | None = None

    @property
    def name(self) -> str:
        return "random"

    def for_dataset(self, dataset: Dataset) -> Splitter:
        if self.use_given and dataset.has_usable_splits and (self.train, self.val) == _DEFAULT_SIZES[dataset.task]:
            return PublicSplit(self.count, group_duplicates=False)
        return super().for_dataset(dataset)

    def for_task(self, task: Task) -> Self:
        resolved = self.fill_defaults(train=_DEFAULT_SIZES[task][0], val=_DEFAULT_SIZES[task][1])
        if round(resolved.train + resolved.val, 9) >= 1:  # type: ignore[operator]
            raise UserError(f"split.train={resolved.train} and split.val={resolved.val} leave no test set. Lower one.")
        return resolved

    def _select_items(self, dataset: Dataset, seed: int, index: int) -> list[np.ndarray]:
        items = _shuffle_labeled_items(dataset, seed, index)
        resolved = self.for_task(dataset.task)
        assert resolved.train and resolved.val
        fractions = np.array([resolved.train, resolved.val, 1 - resolved.train - resolved.val])
        sizes = np.floor(fractions * len(items) + 1e-9).astype(int)
        if dataset.task == "graph":
            sizes[: len(items) - sizes.sum()] += 1
        return np.split(items, sizes.cumsum()[:2])


@component
class PublicSplit(Splitter):
    """Use the splits that come with the data. Further splits cycle through them, with new weights and dropout."""

    @property
    def name(self) -> str:
        return "public"

    def for_dataset(self, dataset: Dataset) -> Splitter:
        return dataclasses.replace(self, seed=None, use_given=False, group_duplicates=False)

    def _select_items(self, dataset: Dataset, seed: int, index: int) -> list[np.ndarray]:
        if not len(dataset.public_splits):
            raise UserError(
                "This dataset has no public split: no split column, or no train_mask and test_mask. Use split=random "
                "or split=kfold."
            )
        masks = dataset.public_splits[index % len(dataset.public_splits)] & (dataset.labels >= 0)
        if masks.sum(axis=0).max() > 1:
            raise UserError("The dataset's training, validation and test masks overlap. Make them disjoint.")
        train, val, test = map(np.flatnonzero, masks)
        if not len(val):  # It is the same for every seed, as a given validation set would be.
            shuffled = create_stream(0, "validation", index % len(dataset.public_splits)).permutation(train)
            val, train = np.split(shuffled, [max(1, round(VALIDATION_FRACTION * len(train)))])
        return [train, val, test]


@component
class PerClass(Splitter):
    """Sample a fixed number of training items from each class, and the validation and test items from the rest.

    Args:
        train_per_class: The number of training items of each class.
        num_val: The number of validation items.
        num_test: The number of test items.
    """

    train_per_class: PositiveInt = 20
    num_val: PositiveInt = 500
    num_test: PositiveInt = 1000

    def _select_items(self, dataset: Dataset, seed: int, index: int) -> list[np.ndarray]:
        items = _shuffle_labeled_items(dataset, seed, index)
        by_class = [items[dataset.labels[items] == label] for label in range(dataset.num_classes)]
        if (smallest := min(map(len, by_class))) < self.train_per_class:
            raise UserError(
                f"split.train_per_class={self.train_per_class}, but the smallest class has {smallest} "
                f"{dataset.task}(s). Lower it, or use split=random."
            )
        train = np.concatenate([members[: self.train_per_class] for members in by_class])
        remaining = items[~np.isin(items, train)]
        if len(remaining) < self.num_val + self.num_test:
            raise UserError(
                f"split.num_val={self.num_val} and split.num_test={self.num_test} ask for more than the "
                f"{len(remaining)} {dataset.task}s left after the training set. Lower them."
            )
        return [train, remaining[: self.num_val], remaining[self.num_val : self.num_val + self.num_test]]


@component
class KFold(Splitter):
    """Stratified cross-validation: one fold is the test set, and the next is the validation set.

    Args:
        folds: The number of folds. After that many splits, the items are shuffled into new folds.
    """

    folds: Annotated[int, Field(ge=3)] = 10

    def _select_items(self, dataset: Dataset, seed: int, index: int) -> list[np.ndarray]:
        items = _shuffle_labeled_items(dataset, seed, index // self.folds)
        # Assigning items round-robin in class order balances the folds even if a class has a single item.
        items = items[np.argsort(dataset.labels[items], kind="stable")]
        fold_offset = (np.arange(len(items)) - index) % self.folds
        return [items[fold_offset > 1], items[fold_offset == 1], items[fold_offset == 0]]
