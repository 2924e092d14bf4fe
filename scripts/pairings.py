"""Print the table of which rewirings run with which models, for docs/methods.md."""

from lvngsl import models, rewiring
from lvngsl.data import Bottleneck, Karate
from lvngsl.errors import PairingError
from lvngsl.experiment.plan import Plan
from lvngsl.models.base import Model


def list_models() -> list[Model]:
    return [getattr(models, name)() for name in models.__all__]


def list_rewirings() -> list[rewiring.Rewiring]:
    classes = [getattr(rewiring, name) for name in rewiring.__all__ if name not in ("Chain", "Rewired", "Rewiring")]
    return [cls() for cls in classes] + [rewiring.LVN(directed=True)]


def list_allowed_tasks(method: rewiring.Rewiring, model: Model) -> list[str]:
    allowed = []
    for dataset in Bottleneck(), Karate():
        try:
            allowed.append(Plan(dataset, rewiring=method, model=model).resolve_defaults().dataset.task)
        except PairingError:
            continue
    return list(allowed)


def format_table() -> str:
    """Return a Markdown table in which models with equal cells share a column, and such rewirings share a row."""
    methods = sorted(list_rewirings(), key=lambda method: method.name)
    columns: dict[tuple[str, ...], list[str]] = {}
    for model in list_models():
        cells = tuple(", ".join(list_allowed_tasks(method, model)) or "no" for method in methods)
        columns.setdefault(cells, []).append(f"`{model.name}`")
    rows: dict[tuple[str, ...], list[str]] = {}
    for method, cells in zip(methods, zip(*columns, strict=True), strict=True):
        rows.setdefault(cells, []).append(f"`{method.name}`")
    lines = [[" ".join(names), *cells] for cells, names in rows.items()]
    header = ["rewiring", *map(" ".join, columns.values())]
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


if __name__ == "__main__":
    print(format_table())
