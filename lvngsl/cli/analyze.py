"""``lvngsl-analyze``: runs the analysis that a Hydra configuration describes, and writes its figures and tables."""

from __future__ import annotations

import re
import sys
from typing import TYPE_CHECKING, Any, NamedTuple

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from lvngsl.cli import config
from lvngsl.cli.startup import hydra_command
from lvngsl.cli.usage import exit_if_help_requested
from lvngsl.errors import UserError
from lvngsl.store.cache import compute_key
from lvngsl.store.keys import strip_added_settings
from lvngsl.store.results import flatten_settings

if TYPE_CHECKING:  # slow imports, which --help and invalid settings should not wait for
    from lvngsl.analysis.base import Findings
    from lvngsl.cli.tracking import NullLogger, WandB
    from lvngsl.experiment.plan import Plan
    from lvngsl.experiment.runtime import Runtime

_TRAINING_ONLY_PREFIXES = ("experiment=", "search=", "hydra/launcher=", "dry_run=")
_SETTINGS_WITH_LITERAL_DEFAULTS = (
    "model.dropout", "train.lr", "train.weight_decay", "train.patience", "train.min_gain", "train.plateau_factor",
    "train.plateau_on", "train.metric",
)  # fmt: skip
"""Their YAML default is null, but release 0.1 hashed their values."""


class AnalysisRun(NamedTuple):
    analysis: str
    dataset: str
    findings: Findings
    settings: dict[str, Any]
    overrides: list[str]
    runtime: Runtime
    logger: NullLogger | WandB


def run_analysis(settings: dict[str, Any], overrides: list[str]) -> AnalysisRun:
    if "analysis" not in settings:
        options = sorted(path.stem for path in (config.BUILTIN_CONFIG_DIRECTORY / "analysis").glob("*.yaml"))
        raise UserError(f"analysis is required, as in analysis=statistics. Choose from: {', '.join(options)}.")
    training_settings = {key: value for key, value in settings.items() if key != "analysis"}
    plan, runtime, logger = config.build_components(training_settings)
    analysis = config.instantiate("analysis", settings["analysis"])
    findings, dataset = analysis.run(plan, runtime), plan.dataset.settings()["name"]
    key_settings = select_key_settings(settings, plan)
    return AnalysisRun(analysis.name, dataset, findings, key_settings, overrides, runtime, logger)


def select_key_settings(settings: dict[str, Any], plan: Plan) -> dict[str, Any]:
    """Return the flat settings that name the output files. Under ``protocol=lvn_paper`` they are release 0.1's."""
    plan = plan.resolve_defaults()
    resolved = flatten_settings({key: getattr(plan, key).settings() for key in config.PLAN_KEYS if key != "seed"})
    unchanged = resolved.keys() - strip_added_settings(resolved).keys()
    unchanged |= {"split.use_given"} if settings["split"].get("use_given") is None else set()  # results omit it
    # An added group is left out whole if it has its earlier option.
    keys = [key for key in ("analysis", *config.PLAN_KEYS) if f"{key}.name" not in unchanged]
    given = flatten_settings({key: settings[key] for key in keys})
    # Where a protocol supplies values, a null setting does not identify the result.
    filled_names = resolved if settings.get("protocol") else _SETTINGS_WITH_LITERAL_DEFAULTS
    return {
        name: resolved[name] if value is None and name in filled_names else value
        for name, value in given.items()
        if name not in unchanged
    }


def write_outputs(runs: list[AnalysisRun], print_tables: bool) -> None:
    """Write and log one set of files for ``runs`` of one analysis. The file name has a hash of their settings."""
    from lvngsl.analysis.output import Panel, join_comparisons, merge_tables, save_panels
    from lvngsl.report.formats import format_for_terminal

    first, panels = runs[0], []
    for run in runs:
        varying = [override for override in run.overrides if any(override not in other.overrides for other in runs)]
        variant = ", ".join(override for override in varying if not override.startswith("dataset="))
        panels.append(Panel(run.findings, run.dataset, variant))
    panels = join_comparisons(panels)
    name = first.dataset if len(runs) == 1 else "sweep"
    file_stem = re.sub(r"[^\w-]", "_", name)[:40] + "-" + compute_key([run.settings for run in runs])[:8]
    files = save_panels(panels, first.runtime.output_dir / "analysis" / first.analysis / file_stem)
    for table in merge_tables(panels) if print_tables else []:
        print(format_for_terminal(table))
    print(f"Wrote {files[0].with_suffix('')}.{{{','.join(file.suffix[1:] for file in files)}}}", flush=True)
    common_keys = [key for key, value in first.settings.items() if all(run.settings.get(key) == value for run in runs)]
    common = {key: first.settings[key] for key in common_keys}
    first.logger.log_files(f"{name} {first.analysis}", common, files, first.runtime.output_dir)


def main() -> None:
    runs_by_analysis: dict[str, list[AnalysisRun]] = {}

    @hydra.main(config_path=str(config.BUILTIN_CONFIG_DIRECTORY), config_name="analyze", version_base="1.3")
    def analyze(composed: DictConfig) -> None:
        with config.handle_job_errors():
            overrides = [override.lstrip("+") for override in HydraConfig.get().overrides.task]
            run = run_analysis(config.validate_config(composed), overrides)
            write_outputs([run], print_tables=not config.is_sweep())
            if config.is_sweep():
                runs_by_analysis.setdefault(run.analysis, []).append(run)

    with hydra_command("Stopped."):
        for argument in sys.argv[1:]:
            if argument.lstrip("+").startswith(_TRAINING_ONLY_PREFIXES):
                raise UserError(f"{argument} is for lvngsl-train. Remove it, and set the dataset and the method.")
        exit_if_help_requested("analyze")
        analyze()
        for runs in runs_by_analysis.values():
            write_outputs(runs, print_tables=True)


if __name__ == "__main__":
    main()
