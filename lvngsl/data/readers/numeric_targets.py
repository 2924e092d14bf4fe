"""Read the targets of regression and of multi-label classification, in which NaN marks a missing one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lvngsl.data.readers import numeric
from lvngsl.data.readers.labels import MISSING_PATTERN, LabelError, Labels
from lvngsl.data.readers.settings import LabelValues, ReaderSettings
from lvngsl.data.readers.table import Table
from lvngsl.data.targets import mark_labeled_items
from lvngsl.metrics import ObjectiveName


def read_target_columns(settings: ReaderSettings, table: Table, names: list[str]) -> Labels:
    """Read a target from each column of ``names``, or several from one column of vectors."""
    if len(names) == 1 and numeric.is_vector_column(table, names[0]):
        return encode_targets(numeric.parse_vectors(table, names[0]), settings.objective, settings.unlabelled)
    decimal, columns = settings.decimal or numeric.detect_decimal_mark(table, names), []
    markers = pa.array([str(value).lower() for value in settings.unlabelled or ()], pa.string())
    for name in names:
        texts = pc.utf8_lower(table.get_text(name, may_be_empty=True))
        is_marker = np.asarray(pc.is_in(texts, markers)) | np.asarray(pc.equal(texts, "na"))
        is_missing = is_marker | [MISSING_PATTERN.fullmatch(text) is not None for text in texts.to_pylist()]
        values = np.where(is_missing, 0, numeric.parse_numbers(table, name, decimal, settings.decimal is not None))
        values = numeric.require_finite(table, name, values, decimal, ", or leave it empty")
        columns.append(np.where(is_missing, np.nan, values))
    return encode_targets(np.column_stack(columns), settings.objective, settings.unlabelled, names)


def encode_targets(
    values: np.ndarray, objective: ObjectiveName, unlabelled: LabelValues | None, names: list[str] | None = None
) -> Labels:
    """Validate ``[items, k]`` targets. ``names`` default to the column indices."""
    if values.dtype.kind not in "biuf":
        raise LabelError(f"has the type {values.dtype}, but objective={objective} needs numbers. Convert it.")
    markers = np.array([value for value in unlabelled or () if not isinstance(value, str)], np.float32)
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    values[np.isin(values, markers)] = np.nan
    is_binary = objective == "multilabel"
    is_invalid = ~np.isnan(values) & ((values != 0) & (values != 1) if is_binary else np.isinf(values))
    if is_invalid.any():
        index, column = np.argwhere(is_invalid)[0]
        expected = "0, 1 or missing" if is_binary else "finite or missing"
        problem = f"is {values[index, column]:g}, but must be {expected} under objective={objective}."
        raise LabelError(f"{problem} Correct it, or list it in dataset.unlabelled.", int(index))
    names = names or list(map(str, range(values.shape[1])))
    if (is_empty := np.isnan(values).all(axis=0)).any():
        raise LabelError(f"holds no labels for the target '{names[is_empty.argmax()]}'. Label it, or leave it out.")
    return Labels(mark_labeled_items(values), names, [], values)
