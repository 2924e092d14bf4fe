"""The names of a result's fields as columns. The training summary imports this without pandas."""

from typing import Any

from lvngsl.store.results import OUTCOME_FIELDS, Result

SCORE_COLUMNS = ["metric", "val_score", "test_score"]
SPLIT_DIGEST = "measured.split_digest"
DUPLICATE_SHARE = "measured.test_duplicate_share"


def get_score_column(subset: str, metric: str) -> str:
    """Return the column that holds ``metric`` on ``subset``, which is "val" or "test"."""
    return f"{subset}_acc" if metric == "accuracy" else f"measured.{subset}_{metric}"


def flatten_outcome(result: Result) -> dict[str, Any]:
    """Return the outcome fields of ``result``, and its measurements as ``measured.*``."""
    row = {name: getattr(result, name) for name in OUTCOME_FIELDS}
    row |= {f"measured.{key}": value for key, value in result.measured.items()}
    if notices := result.provenance.get("notices"):
        row["measured.notices"] = " ".join(notices)
    return row
