"""The scaffold split, which keeps molecules with the same Bemis-Murcko scaffold in the same subset."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from lvngsl.component import component
from lvngsl.data.dataset import Dataset
from lvngsl.data.splits import Splitter
from lvngsl.errors import UserError


@component
class ScaffoldSplit(Splitter):
    """The 80/10/10 scaffold split of Wu et al. (2018), "MoleculeNet". OGB's datasets use the indices that it provides.

    There is one such split. It is repeated ``count`` times, with new weights, batches and dropout.
    """

    count: Annotated[int, Field(ge=1, le=100_000)] = 10

    @property
    def name(self) -> str:
        return "scaffold"

    def _select_items(self, dataset: Dataset, seed: int, index: int) -> list[np.ndarray]:
        if dataset.scaffold_split is None:
            raise UserError("split=scaffold needs dataset=smiles or a dataset of OGB. Choose another split.")
        subsets = [np.flatnonzero(mask & (dataset.labels >= 0)) for mask in dataset.scaffold_split]
        if not all(map(len, subsets)):
            sizes = ", ".join(str(len(subset)) for subset in subsets)
            raise UserError(
                f"The molecules have too few scaffolds: split=scaffold gives training, validation and test sets of "
                f"{sizes} molecules. Use split=random or split=kfold."
            )
        return subsets


def split_by_scaffold(scaffolds: Sequence[str]) -> np.ndarray:
    """Return the ``[3, molecules]`` masks of the training, validation and test sets.

    Groups are taken by decreasing size, and then by decreasing first index. A group joins the training set if that
    stays within 80% of the molecules, else the validation set if the two stay within 90%, else the test set.
    """
    groups: dict[str, list[int]] = {}
    for index, scaffold in enumerate(scaffolds):
        groups.setdefault(scaffold, []).append(index)
    masks, sizes = np.zeros((3, len(scaffolds)), bool), [0, 0, 0]
    for group in sorted(groups.values(), key=lambda group: (len(group), group[0]), reverse=True):
        if 10 * (sizes[0] + len(group)) <= 8 * len(scaffolds):
            subset = 0
        else:
            subset = 1 if 10 * (sizes[0] + sizes[1] + len(group)) <= 9 * len(scaffolds) else 2
        masks[subset, group] = True
        sizes[subset] += len(group)
    return masks
