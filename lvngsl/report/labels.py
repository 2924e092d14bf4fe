"""Assign each configuration to a table row and column, and choose the settings that its label shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from lvngsl.errors import UserError
from lvngsl.report.settings import METHOD, is_condition, resolve_key, sort_by_settings
from lvngsl.report.text import get_default_decimals


@dataclass(frozen=True)
class Layout:
    """The keys of ``--rows`` and ``--columns``. Other settings that distinguish two results go in the row label."""

    rows: tuple[str, ...] = ()
    columns: tuple[str, ...] = ("dataset",)
    names: Mapping[str, str] = field(default_factory=dict)
    """The printed form of method names, dataset names, setting keys and their values."""
    decimals: int | None = None
    """The decimals of a score. None is the default of its metric."""

    @classmethod
    def parse(cls, frame: pd.DataFrame, rows: str = "", columns: str = "") -> Self:
        def parse_keys(option: str) -> tuple[str, ...]:
            names = [METHOD if name == "method" else [resolve_key(frame, name)] for name in option.split(",") if name]
            return tuple(dict.fromkeys(key for group in names for key in group))

        row_keys, column_keys = parse_keys(rows), parse_keys(columns)
        if not column_keys:
            column_keys = tuple(key for key in METHOD if key not in row_keys) if "dataset" in row_keys else ("dataset",)
        if shared_keys := set(row_keys) & set(column_keys):
            raise UserError(f"{min(shared_keys)} is in both --rows and --columns. Keep it in one.")
        if "attack" in column_keys and "attack.ratio" in frame and "attack.ratio" not in row_keys + column_keys:
            column_keys += ("attack.ratio",)  # keeps a method's clean and attacked scores in one row
        return cls(row_keys, column_keys)

    @property
    def axis_keys(self) -> list[str]:
        return [*self.rows, *self.columns]

    @property
    def has_method_columns(self) -> bool:
        return bool(set(METHOD) & set(self.columns))

    def get_decimals(self, metric: str) -> int:
        return get_default_decimals(metric) if self.decimals is None else self.decimals

    def get_printed_name(self, name: str) -> str:
        return self.names.get(name, name)


def label_configurations(configs: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Return each configuration's ``row`` and ``column`` labels, and its ``conditions``, as ordered categories."""
    shown = select_label_values(configs, layout)
    unassigned = [key for key in shown if key not in [*layout.axis_keys, *METHOD]]
    conditions = [key for key in unassigned if is_condition(key)]
    method = [key for key in METHOD if key not in layout.axis_keys]
    method_settings = [key for key in unassigned if key not in conditions]
    dataset = [key for key in conditions if key == "dataset"]

    def build_labels(keys: list[str], order: list[str]) -> pd.Series:
        ordered = sort_by_settings(shown, order)
        texts = [_format_label(dict(zip(keys, row, strict=True)), layout) for row in ordered[keys].to_numpy().tolist()]
        return pd.Series(pd.Categorical(texts, categories=list(dict.fromkeys(texts))), ordered.index)

    row_keys = list(dict.fromkeys([*dataset, *layout.rows, *method, *conditions, *method_settings]))
    row_conditions = [key for key in layout.rows if is_condition(key)]
    labels = {
        "row": build_labels(row_keys, [*conditions, *layout.rows, *method, *method_settings]),
        "column": build_labels(list(layout.columns), list(layout.columns)),
        "conditions": build_labels([*row_conditions, *conditions], []),
    }
    frame = pd.DataFrame(labels, index=configs.index)
    if layout.names and len(repeated := frame[frame.duplicated(["row", "column"])]):
        row, column, _ = repeated.iloc[0]
        raise UserError(f"--names gives two configurations the labels '{row}' and '{column}'. Use distinct names.")
    return frame


def select_label_values(configs: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Return the values that the labels show, with "" where a label omits the key.

    Each stage distinguishes only the configurations that the earlier stages did not. So a setting that is determined
    by the split type, the seed or the method is omitted.
    """
    fixed = dict.fromkeys(["dataset", *layout.axis_keys, "attack", "attack.ratio"])
    used_keys = [key for key in fixed if key in configs]
    parts = [configs[used_keys]]
    last = ["dataset.digest"]
    for stage in (["split.name"], [key for key in configs if is_condition(key) and key not in last], last):
        keys = [key for key in stage if key in configs and key not in used_keys]
        parts.append(_find_distinguishing_columns(configs, used_keys, keys))
        used_keys += keys
    parts.append(configs[[key for key in METHOD if key not in used_keys]])
    method_settings = [key for key in configs if key not in used_keys + METHOD]
    by_method = configs.groupby(METHOD)
    parts.append(pd.concat(_find_distinguishing_columns(group, used_keys, method_settings) for _, group in by_method))
    shown = pd.concat(parts, axis=1).fillna("").astype(object)
    for key, versions in _find_edited_components(configs).items():
        shown[key] = shown[key].where(shown[key] != "", versions) if key in shown else versions
    return shown


def _find_edited_components(configs: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the version of each component whose code differs between results, even on different datasets."""
    edited = {}
    for group in (*METHOD, "attack"):
        if (key := f"{group}.version") in configs:
            # A version is NUMBER+CODE+FILES, and the files that a setting names may differ between datasets.
            versions = configs[key].map(lambda version: "+".join(version.split("+")[:2]))
            is_edited = versions.replace("", None).groupby(configs[group]).transform("nunique") > 1
            if is_edited.any():
                edited[key] = versions.where(is_edited, "")
    return edited


def _find_distinguishing_columns(configs: pd.DataFrame, used_keys: list[str], keys: list[str]) -> pd.DataFrame:
    """Return the columns among ``keys`` that distinguish configurations with equal ``used_keys``."""
    group = configs.groupby(used_keys).ngroup()
    varies = configs[keys].groupby(group).transform("nunique") > 1 if group.duplicated().any() else pd.DataFrame()
    keys = [key for key in varies if varies[key].any()]
    ambiguous = configs[varies.any(axis=1)] if keys else configs[:0]

    def count_rows(columns: list[str]) -> int:
        return len(ambiguous[columns].drop_duplicates())

    # Greedily choose keys that distinguish all configurations in the fewest rows, then add keys that add no row.
    chosen: list[str] = []
    while count_rows(used_keys + chosen) < count_rows(used_keys + keys):
        chosen.append(max(keys, key=lambda key: (count_rows([*used_keys, *chosen, key]), -count_rows([*chosen, key]))))
    shown = configs[[key for key in keys if count_rows(list({*chosen, key})) == count_rows(chosen)]].copy()

    # Datasets outside a sweep use its rows if all their values occur in it. Otherwise they share an unlabelled row.
    for key in shown:
        if not set(shown[key]) <= {"", *shown[key][varies[key]]}:
            shown[key] = shown[key].where(varies[key], "")
    return shown


def _format_label(values: dict[str, str], layout: Layout) -> str:
    parts, rename = [], layout.get_printed_name
    for key, value in values.items():
        if key == "rewiring" and "model" in values:
            continue
        if key == "model" and values.get("rewiring", "none") != "none":
            method = value, values["rewiring"]
            parts.append(layout.names.get(" + ".join(method)) or " + ".join(map(rename, method)))
        elif key in ("dataset", *METHOD):
            parts.append(rename(value))
        elif value and (key in layout.axis_keys or (key, value) != ("attack", "none")):
            parts.append(f"{rename(key.removesuffix('.name'))}={rename(value)}")
    return ", ".join(parts) or ", ".join(f"no {rename(key)}" for key in values if key in layout.axis_keys)
