"""The table of the settings that each method used, or that a search chose for it."""

import pandas as pd

from lvngsl.report.cells import Cells
from lvngsl.report.notes import NOT_LEARNED
from lvngsl.report.search import SELECTED, TRIAL
from lvngsl.report.settings import METHOD, is_condition, sort_by_settings
from lvngsl.report.tables import Entry, Table, explain_entries, get_axis_names

_ALL_ROWS = "all"


def build_settings_table(trials: Cells, selected: Cells) -> Table:
    """Return a row per method and setting. ``selected`` is the result of ``select_on_validation(trials)``."""
    layout, scores, rename = selected.layout, selected.scores, selected.layout.get_printed_name
    hidden_keys = [*METHOD, *layout.axis_keys]
    keys = [
        key for key in selected.settings if not (is_condition(key) or key in hidden_keys or key.endswith(".version"))
    ]
    values, columns = selected.settings.loc[scores.index, keys], list(scores["column"].cat.categories)
    is_searched = values == SELECTED
    values = values.apply(lambda column: column.map(rename))
    for key in is_searched.columns[is_searched.any()]:
        values[key] = values[key].mask(is_searched[key], _describe_choices(trials, selected, key))

    # A setting is listed once if all methods have it and agree in each column, and in a note if all columns agree too.
    has_one_value = values.groupby(scores["column"], observed=True).nunique().max() == 1
    is_shared = has_one_value & (values != "").all() & ~is_searched.any()
    is_constant = is_shared & (values.nunique() == 1)

    def build_row(label: str, key: str, cells: pd.DataFrame, tried: str = "") -> list[Entry]:
        entries = {
            cell.column: Entry(
                values[key][cell.Index] or "-", marks=NOT_LEARNED * cell.learned_nothing * (label != _ALL_ROWS)
            )
            for cell in cells.itertuples()
        }
        row = [Entry(label), Entry(rename(key)), *(entries.get(column, Entry("-")) for column in columns)]
        return row + [Entry(tried or "-")] * bool(is_searched.any(axis=None))

    body = [build_row(_ALL_ROWS, key, scores) for key in values.columns[is_shared & ~is_constant]]
    for label, cells in scores.groupby("row", observed=True):
        for key in values.columns[~is_shared & (values.loc[cells.index] != "").any()]:
            tried = _list_tried_values(trials, selected, key, cells.index[is_searched[key][cells.index]])
            body.append(build_row(str(label), key, cells, tried))

    header = [get_axis_names(selected)[0], "setting", *columns, *["values tried"] * bool(is_searched.any(axis=None))]
    notes = explain_entries(body)
    if is_searched.any(axis=None):
        notes.insert(
            0, "Each split chooses on its own validation set. An entry is the most frequent choice (its count/splits)."
        )
    if is_constant.any():
        constants = ", ".join(f"{rename(key)}={values[key].iloc[0]}" for key in values.columns[is_constant])
        notes.append(f"All results have {constants}.")
    if len(flagged := scores[scores["learned_nothing"]]) and not all(
        flagged["row"].isin([row[0].text for row in body])
    ):
        names = "; ".join(f"{cell.row} ({cell.column})" for cell in flagged.itertuples())
        notes.append(f"These learned nothing: {names}.")
    return Table("Settings", header, body, notes, label_count=2)


def _describe_choices(trials: Cells, selected: Cells, key: str) -> pd.Series:
    """Return the value of ``key`` that most splits of each cell chose, with their count."""

    def describe_choice(choices: pd.Series) -> str:
        counts = choices.value_counts()
        return f"{selected.layout.get_printed_name(counts.index[0]) or 'unset'} ({counts.iloc[0]}/{len(choices)})"

    return (
        selected.successful_splits[TRIAL]
        .map(trials.settings[key])
        .groupby("cell")
        .agg(describe_choice)
        .reindex(selected.scores.index, fill_value="")
    )


def _list_tried_values(trials: Cells, selected: Cells, key: str, cells: pd.Index) -> str:
    """Return the values of ``key`` among the trials that were merged into ``cells``."""
    tried = trials.settings.loc[[trial for cell in cells for trial in selected.scores["trial_cells"][cell]], [key]]
    return ", ".join(value or "unset" for value in sort_by_settings(tried.drop_duplicates(), [key])[key])
