"""Run and compare methods, export rewired graphs, and load trained models."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from lvngsl.api.presets import apply_protocol, preset
from lvngsl.api.trained import REBUILT_GROUPS, TrainedModel
from lvngsl.attacks.base import Attack
from lvngsl.data import DatasetSource, InMemory, named
from lvngsl.data.splits import Splitter
from lvngsl.encodings.base import Encoding
from lvngsl.errors import UserError
from lvngsl.experiment import exports
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.launch.dispatch import run_experiment
from lvngsl.launch.summary import UNDEFINED_ERROR, Summary
from lvngsl.models.base import Model
from lvngsl.parallel.workers import Workers
from lvngsl.report import paired
from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout
from lvngsl.report.load import read_results, to_frame
from lvngsl.report.settings import list_setting_keys
from lvngsl.rewiring.base import Rewiring
from lvngsl.training.settings import Training

_SCORE_COLUMNS = ["mean", "ci95", "std", "val_mean", "splits", "failed", "undefined"]
_TEST_COLUMNS = ["difference", "difference_ci95", "p", "p_holm"]
_FLAG_COLUMNS = ["learned_nothing", "baseline_learned_nothing"]


def run(dataset: Any, **settings: Any) -> pd.DataFrame:
    """Train the splits that are not stored yet, and return a row for every split.

    ``dataset`` is a name that ``dataset=`` takes, a source from ``lvngsl.data``, one PyG ``Data`` (a node task)
    or a PyG dataset. The keywords are ``split``, ``attack``, ``encoding``, ``rewiring``, ``model``, ``train``,
    ``seed``, ``protocol`` and the top-level settings, such as ``workers``. ``rewiring`` may also be a PyG
    transform, or a name, which selects its preset for the dataset. The column ``folder`` holds the result directory.
    """
    experiment = _open_experiment(dataset, **settings)
    summary = _run_and_summarize(experiment)
    return to_frame(summary.results).assign(learned_nothing=summary.learned_nothing, folder=experiment.directory.path)


def compare(dataset: Any, methods: Sequence[Any] | Mapping[str, Any], **settings: Any) -> pd.DataFrame:
    """Return a row per method: its test score under ``train.metric``, and a paired test against the first.

    A method is a rewiring, a model, or a dict of keywords of ``run``. A mapping's keys label the rows.
    ``learned_nothing`` marks a method that is no better than a constant prediction on validation. Where
    ``baseline_learned_nothing`` is true, a difference is no evidence for the method.
    """
    if isinstance(methods, str) or len(methods) < 2:
        raise UserError(f"methods={methods!r} must be a list of two methods or more. The first is the baseline.")
    source, variants = _to_source(dataset), methods.values() if isinstance(methods, Mapping) else methods
    experiments = [_open_experiment(source, **settings | _to_keywords(method)) for method in variants]
    metric, *others = {experiment.plan.train.metric for experiment in experiments}
    if others:
        raise UserError(f"The methods differ in train.metric ({metric}, {others[0]}). Use one metric for all.")
    frames = []
    for index, experiment in enumerate(experiments):
        count, stored = len(_run_and_summarize(experiment).results), read_results([experiment.directory.path])
        frames.append(stored[stored["split"] < count].assign(method_index=str(index)))
    frame = pd.concat(frames)
    frame = frame.fillna(dict.fromkeys(list_setting_keys(frame), ""))
    cells = Cells.from_frame(frame, Layout.parse(frame), str(metric))
    # Naming the attack lets the methods differ in it.
    tests = paired.compare_to_baseline(cells, f"method_index=0,attack={experiments[0].plan.attack.name}")
    table = cells.scores.join(tests)[_SCORE_COLUMNS + _TEST_COLUMNS + _FLAG_COLUMNS]
    table = table.assign(baseline_learned_nothing=table["baseline_learned_nothing"].eq(True)).sort_index()
    plans = [experiment.plan for experiment in experiments]
    titles = [plan.model.name + f" + {plan.rewiring.name}".replace(" + none", "") for plan in plans]
    return table.set_axis(pd.Index(list(methods) if isinstance(methods, Mapping) else titles, name="method"))


def rewired_edges(dataset: Any, rewiring: Any, **settings: Any) -> pd.DataFrame:
    """Return the rewired graph as an edge list, without training. An ``attack`` is that of split 0."""
    experiment = _open_experiment(dataset, rewiring=rewiring, **settings)
    return exports.build_edge_list(experiment.prepare(0, Workers(experiment.runtime.cores)).graphs, experiment.dataset)


def load(weights: str | Path, dataset: Any = None, **settings: Any) -> TrainedModel:
    """Load the model from a file that ``keep_weights`` wrote.

    Built-in components are rebuilt from its result file. Pass a custom ``dataset``, ``rewiring`` or ``model`` again.
    """
    components = {group: settings.pop(group) for group in REBUILT_GROUPS if group in settings}
    source = None if dataset is None else _to_source(dataset)
    if "rewiring" in components:
        components["rewiring"] = _to_rewiring(components["rewiring"], "", 0)
    return TrainedModel.load(Path(weights), source, components, Runtime(**settings))


def _open_experiment(
    dataset: Any,
    *,
    split: Splitter | None = None,
    attack: Attack = Plan.attack,
    encoding: Encoding = Plan.encoding,
    rewiring: Any = Plan.rewiring,
    model: Model = Plan.model,
    train: Training = Plan.train,
    seed: int = Plan.seed,
    protocol: str = "standard",
    **runtime: Any,
) -> Experiment:
    source = _to_source(dataset)
    rewiring = _to_rewiring(rewiring, source.settings()["name"], seed)
    split = split or getattr(source, "default_split", None) or Plan.split
    plan = Plan(source, split, attack, rewiring, model, train, seed, encoding=encoding)
    plan.validate_types()
    if split is not Plan.split:  # Only the default split yields to one that comes with the data.
        plan = replace(plan, split=split.fill_defaults(use_given=False))
    return Experiment.open(apply_protocol(plan, protocol), Runtime(**runtime))


def _run_and_summarize(experiment: Experiment) -> Summary:
    summary = Summary(run_experiment(experiment))
    if not (summary.succeeded or summary.failed):
        raise UserError(UNDEFINED_ERROR)
    return summary


def _to_source(dataset: Any) -> DatasetSource:
    if isinstance(dataset, str):
        return named(dataset)
    return dataset if hasattr(dataset, "settings") else InMemory(dataset)


def _to_rewiring(rewiring: Any, dataset: str, seed: int) -> Rewiring:
    if rewiring is None or isinstance(rewiring, str):
        return preset(rewiring or "none", dataset, seed)
    if hasattr(rewiring, "settings"):
        return rewiring
    from lvngsl.plugins import PyGTransform  # imports PyG

    return PyGTransform(rewiring, seed=seed)


def _to_keywords(method: Any) -> dict[str, Any]:
    return method if isinstance(method, dict) else {"model" if isinstance(method, Model) else "rewiring": method}
