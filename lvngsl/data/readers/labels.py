"""Convert label values to class indices, and the spellings of a category to one value."""

import contextlib
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lvngsl.component import Task
from lvngsl.data.readers.settings import LabelValues
from lvngsl.errors import UserError

MISSING_PATTERN = re.compile(
    r"|n/a|n\.a\.?|<na>|nan|nat|null|\\n|\?+|[-\u2013\u2014.]+|#n/a|#[a-z/0]+[!?]", re.IGNORECASE
)
_MISSING_OR_CLASS = {"na", "none", "nil", "unknown", "missing", "undefined", "unlabeled", "unlabelled"}
_MAX_RARE_CLASSES = 50
_MAX_DISTINCT_VALUES = 7


class LabelError(UserError):
    """``problem`` completes a sentence about the column. ``index`` is the first item with the value at fault."""

    def __init__(self, problem: str, index: int | None = None) -> None:
        super().__init__(problem, index)
        self.problem, self.index = problem, index


class Labels(NamedTuple):
    indices: np.ndarray
    """The class of each item, or -1."""
    classes: list[str]
    notes: list[str]
    values: np.ndarray | None = None
    """The targets of the other objectives, as in ``Dataset``."""


def encode_classes(
    codes: np.ndarray, texts: Sequence[str], unlabelled: LabelValues | None = None, spellings: str | None = None
) -> Labels:
    """Convert labels to classes. The label of item i is ``texts[codes[i]]``."""
    texts = [unicodedata.normalize("NFC", text.strip()) for text in texts]
    missing = _find_missing_markers(codes, texts, unlabelled)
    indices, classes, notes, _ = encode_categories(codes, texts, spellings, excluded=missing)
    if markers := sorted(missing - {""}):
        notes.append(f"read {', '.join(map(repr, markers))} as a missing label")
    keys = set(map(_normalize_value, texts))
    if unmatched := [value for value in unlabelled or () if _normalize_value(str(value)) not in keys]:
        notes.append(f"no label equals {', '.join(map(repr, unmatched))} of dataset.unlabelled")
    if len(classes) < 2:
        found = f"a single class, '{classes[0]}'" if classes else "no labels"
        raise LabelError(f"holds {found}. Label two or more classes, or set dataset.label_column.")
    labeled_count = np.count_nonzero(indices >= 0)
    has_fractions = any(isinstance(key, float) and not key.is_integer() for key in keys)
    is_measurement = has_fractions or len(classes) == labeled_count
    if len(classes) > max(labeled_count / 2, _MAX_DISTINCT_VALUES if is_measurement else _MAX_RARE_CLASSES):
        raise LabelError(
            f"has {len(classes):,} values, most of them once, so it holds names or measurements, not classes. "
            "Set dataset.objective=regression, group them into classes, or set dataset.label_column."
        )
    return Labels(indices, classes, notes)


def encode_label_array(values: np.ndarray, unlabelled: LabelValues | None, task: Task) -> Labels:
    """Convert ``[items, 1]`` labels or ``[items, classes]`` one-hot rows. A negative node label means unlabelled."""
    if values.shape[1] > 1:
        return encode_one_hot_rows(values, list(map(str, range(values.shape[1]))), unlabelled)
    values = values[:, 0]
    if values.dtype.kind not in "biuf":
        values = np.array(["" if value is None else value for value in values.tolist()]).astype(str)
        distinct, codes = np.unique(values, return_inverse=True)
        return encode_classes(codes, distinct.tolist(), unlabelled)
    distinct, codes = np.unique(values + 0, return_inverse=True)
    texts = ["" if value != value else str(value).removesuffix(".0") for value in distinct]
    if unlabelled is None and task == "node" and set(texts) - {""} != {"-1", "1"}:
        texts = ["" if text.startswith("-") else text for text in texts]
    return encode_classes(codes, texts, unlabelled)


def encode_one_hot_rows(rows: np.ndarray, classes: list[str], unlabelled: LabelValues | None) -> Labels:
    """A row without a 1 is unlabelled."""
    is_one = rows == 1
    is_invalid = (is_one.sum(axis=1) > 1) | ~(is_one | (rows == 0) | (rows != rows)).all(axis=1)
    if is_invalid.any():
        problem = f"has {rows.shape[1]} values per item that are not one-hot (item {is_invalid.argmax()})."
        hint = "Give one class per item, or set dataset.objective=multilabel or regression."
        raise LabelError(f"{problem} {hint}", int(is_invalid.argmax()))
    used, codes = np.unique(np.where(is_one.any(axis=1), is_one.argmax(axis=1), len(classes)), return_inverse=True)
    return encode_classes(codes, [[*classes, ""][index] for index in used], unlabelled or ())


def encode_categories(
    codes: np.ndarray, texts: Sequence[str], spellings: str | None, excluded: frozenset[str] = frozenset()
) -> Labels:
    """Number the distinct ``texts``, numbers first. 1 and 1.0 are one value; ``spellings`` decides on Yes and yes."""
    texts = [unicodedata.normalize("NFC", text) for text in texts]
    first_spellings: dict[float | str, str] = {}
    replacements = {}
    for text in sorted(set(texts) - excluded, key=_get_sort_key):
        other = first_spellings.setdefault(text if spellings == "distinct" else _normalize_value(text), text)
        if spellings is None and re.sub(r"\.0+$", "", text) != re.sub(r"\.0+$", "", other):
            hint = "Set dataset.spellings=merge if they are one value, or dataset.spellings=distinct."
            raise LabelError(f"is '{text}', but elsewhere '{other}'. {hint}", _find_item(codes, texts, text))
        replacements[text] = other
    numbers = {text: number for number, text in enumerate(first_spellings.values())}
    indices = np.array([numbers[replacements[text]] if text in replacements else -1 for text in texts], np.int64)
    merged = [f"'{text}' into '{other}'" for text, other in replacements.items() if text != other]
    notes = [f"merged {len(merged):,} spelling(s), such as {merged[0]}"] if merged else []
    return Labels(indices[codes], list(numbers), notes)


def _find_missing_markers(codes: np.ndarray, texts: list[str], unlabelled: LabelValues | None) -> frozenset[str]:
    """Return the ``texts`` that mean no label. Without ``unlabelled``, raise on one that may also be a class."""
    listed = {_normalize_value(str(value)) for value in unlabelled or ()}
    missing = {text for text in texts if not text or _normalize_value(text) in listed}
    if unlabelled != ():
        missing |= set(filter(MISSING_PATTERN.fullmatch, texts))
    if unlabelled is not None:
        return frozenset(missing)
    values = {text: _normalize_value(text) for text in texts if text not in missing}
    numbers = {value for value in values.values() if isinstance(value, float)}
    words = {value for value in values.values() if isinstance(value, str)}
    for text, value in values.items():
        if value == -1 and min(numbers - {-1}, default=0) >= 0 and (words or numbers not in ({-1, 1}, {-1, 0})):
            is_ambiguous = numbers == {-1, 0, 1}
        elif value == "na":  # It is also a region code and the symbol of sodium.
            is_ambiguous = any(len(word) <= 2 for word in words - {"na", "no"})
        elif value in _MISSING_OR_CLASS:
            is_ambiguous = bool(words - _MISSING_OR_CLASS) or len(numbers) < 2
        elif words == {value} and len(numbers) > 1:
            is_ambiguous = True
        else:
            continue
        if is_ambiguous:
            hint = f"Set \"dataset.unlabelled=['{text}']\" if so, or 'dataset.unlabelled=[]' if it is a class."
            problem = f"is '{text}', which may mean that there is no label. {hint}"
            raise LabelError(problem, _find_item(codes, texts, text))
        missing.add(text)
    return frozenset(missing)


def _find_item(codes: np.ndarray, texts: list[str], text: str) -> int:
    return int((codes == texts.index(text)).argmax())


def _normalize_value(text: str) -> float | str:
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(text)) and "_" not in text and abs(number) < 2**53:
            return number
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".\0").split())


def _get_sort_key(text: str) -> tuple[bool, float | str, str]:
    value = _normalize_value(text)
    return isinstance(value, str), value, text
