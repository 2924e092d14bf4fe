"""Builds a job for each configuration, and launches the splits that have no result. A single run is a sweep of one."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from hydra.core.plugins import Plugins
from hydra.types import HydraContext, TaskFunction

from lvngsl.cli import config, winners
from lvngsl.cli.commands import record_command
from lvngsl.cli.grid import Grid, Point
from lvngsl.component import component
from lvngsl.data.handle import DatasetHandle
from lvngsl.errors import PairingError, UserError
from lvngsl.experiment.experiment import Experiment
from lvngsl.groups import COMPONENT_GROUPS
from lvngsl.launch.dispatch import launch_locally
from lvngsl.launch.job import Job, PendingSplits
from lvngsl.launch.progress import SweepProgress
from lvngsl.launch.slurm import Slurm
from lvngsl.launch.status import print_status
from lvngsl.parallel.progress import create_progress_bar
from lvngsl.store.cache import compute_key

_GROUPS_IN_PLAN_TITLE = set(COMPONENT_GROUPS) - {"split"}


@component
class SweepOptions:
    """The settings that control a command instead of a single experiment.

    Args:
        dry_run: Whether to train nothing, and instead count the finished, missing and failed splits and estimate the
            time and the memory that the missing ones need.
        fail_fast: Whether a sweep stops at its first failure.
    """

    dry_run: bool = False
    fail_fast: bool = False


def run_single(settings: dict[str, Any], presets: list[str], isolated: bool) -> float:
    """Run one configuration, and return its mean validation score, which a third-party Hydra sweeper can optimise.

    With ``isolated``, it always trains in worker processes, so that a crash does not end that sweeper's other jobs.
    """
    options, job = _parse_options(settings), _build_job(settings, presets, {})
    progress = SweepProgress(is_single_run=True, fail_fast=options.fail_fast)
    _run_jobs([job], progress, partial(launch_locally, isolated=isolated), options.dry_run)
    if progress.skipped:
        raise PairingError(progress.skipped[job.title])
    progress.close()
    return progress.val_scores.get(job.directory.key, float("nan"))


def _parse_options(settings: dict[str, Any]) -> SweepOptions:
    return config.instantiate("", {key: settings.get(key, False) for key in ("dry_run", "fail_fast")}, SweepOptions)


def _build_job(
    settings: dict[str, Any], presets: list[str], datasets: dict[str, DatasetHandle], suffix: str = ""
) -> Job:
    plan, runtime, logger = config.build_components(settings)
    experiment = Experiment.open(plan, runtime, {"presets": presets, "command": record_command(settings)}, datasets)
    winners.check_winner(settings, settings[config.ORIGIN_KEY], experiment)
    return Job(f"{experiment.plan.title} {suffix}".strip(), experiment, logger)


def _create_group_name(grid: Grid) -> str:
    """Return the W&B group of a sweep. It ignores settings such as ``workers``, so a resumed sweep keeps its group."""
    prefixes, choices = (*config.PLAN_KEYS, "protocol", "experiment", "search"), grid.command.hydra.runtime.choices
    overrides = {axis.input_line for row in grid.list_rows() for key, axis in row.items() if key.startswith(prefixes)}
    name = choices.get("experiment") or ("search" if choices.get("search") else "sweep")
    return f"{name}-{compute_key(sorted(map(str, overrides)))[:8]}"


def _run_jobs(
    jobs: list[Job], progress: SweepProgress, launch: Callable, dry_run: bool, slurm: Slurm | None = None
) -> None:
    if dry_run:
        print_status(jobs, slurm)
    elif pending := progress.find_pending_work(jobs):
        launch(pending, progress)


class Sweep:
    def __init__(self, grid: Grid, context: HydraContext, task_function: TaskFunction) -> None:
        self.grid, self.context, self.task_function = grid, context, task_function
        self.options = _parse_options(grid.resolve_settings(grid.get_first_point()))
        self._group_name = _create_group_name(grid)
        self.progress = SweepProgress(fail_fast=self.options.fail_fast)
        self._datasets: dict[str, DatasetHandle] = {}
        self._points: dict[Job, Point] = {}
        launcher = config.resolve_config(grid.command.hydra.launcher)
        is_slurm = launcher["_target_"] == f"{Slurm.__module__}.Slurm"
        self.slurm: Slurm | None = config.instantiate("hydra.launcher", launcher) if is_slurm else None

    def build_jobs(self, points: list[Point], title_keys: Collection[str] = ()) -> list[Job | None]:
        """Return each point's job, or None for an invalid pairing. Titles show ``title_keys`` and keys that vary."""
        keys = {key for point in points for key in point}
        title_keys = {*title_keys, *(key for key in keys if len({point.get(key) for point in points}) > 1)}
        jobs = []
        with create_progress_bar("checking", len(points), "configuration", self.grid.command.get("quiet")) as bar:
            for point in points:
                jobs.append(self._build_point_job(point, [key for key in point if key in title_keys]))
                bar.update()
        return jobs

    def run(self, jobs: list[Job | None]) -> None:
        if not self._points:
            raise UserError(next(iter(self.progress.skipped.values())))
        unique_jobs = list({(job.directory.path, job.experiment.indices): job for job in jobs if job}.values())
        _run_jobs(unique_jobs, self.progress, self._launch_jobs, self.options.dry_run, self.slurm)

    def _build_point_job(self, point: Point, title_keys: list[str]) -> Job | None:
        suffix = " ".join(point[key].lstrip("+") for key in title_keys if key not in _GROUPS_IN_PLAN_TITLE)
        label = " ".join(point[key].lstrip("+") for key in title_keys)
        try:
            with config.translate_hydra_errors():
                composed, presets, _ = self.grid.compose_groups(point)
                if composed.get("logger", {}).get("group", "") is None:  # the logger takes a group, and has none
                    point = {"logger.group": f"logger.group='{self._group_name}'"} | point
                job = _build_job(self.grid.resolve_settings(point), presets, self._datasets, suffix)
        except PairingError as error:
            self.progress.skipped[label] = str(error)
            return None
        except UserError as error:
            raise UserError(f"{error}\nThe configuration has {label}." if label else str(error)) from None
        self._points[job] = point
        return job

    def _launch_jobs(self, pending: PendingSplits, progress: SweepProgress) -> None:
        hydra_config = self.grid.command.hydra
        if self.slurm:
            self.slurm.launch(pending, progress, config.get_user_directories(hydra_config.runtime))
        elif hydra_config.launcher._target_.endswith(".BasicLauncher"):
            launch_locally(pending, progress)
        else:
            self._run_with_external_launcher(pending, progress)

    def _run_with_external_launcher(self, pending: PendingSplits, progress: SweepProgress) -> None:
        """Pass the jobs to a third-party Hydra launcher, which calls ``train`` once for each."""
        launcher = Plugins.instance().instantiate_launcher(self.context, self.task_function, self.grid.command)
        with progress.track_progress(pending):
            job_returns = launcher.launch([list(self._points[job].values()) for job in pending], initial_job_idx=0)
            for job, job_return in zip(pending, job_returns, strict=True):
                try:
                    job_return.return_value  # noqa: B018  (raises the job's exception)
                except Exception as error:
                    progress.record_splits(job, pending[job], error)
                else:
                    progress.record_splits(job, pending[job])
