"""Hyperparameter search. Methods share a backbone space and a budget, and only validation scores select settings."""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, Literal

from pydantic import NonNegativeInt, PositiveInt

from lvngsl.cli import spaces, winners
from lvngsl.cli.config import PLAN_KEYS
from lvngsl.cli.grid import Point, expand_axes
from lvngsl.cli.study import Study, create_studies
from lvngsl.cli.sweep import Sweep
from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.launch.job import Job
from lvngsl.launch.summary import format_score
from lvngsl.metrics import METRICS
from lvngsl.report.build import build_report
from lvngsl.report.settings import is_condition
from lvngsl.store.files import write_atomically

_TUNABLE_PREFIXES = tuple(f"{key}." for key in PLAN_KEYS if not is_condition(key))
_MAX_GRID_SIZE = 10_000
_MAX_TPE_REPEATS = 5


@component
class Search(ABC):
    """Base class of hyperparameter searches, which select each method's settings by the validation score.

    Args:
        budget: The number of distinct configurations that each method tries.
        space: The file in ``space/`` that every method searches in addition to its own. With ``None``, it searches only
            its own.
        seed: The seed with which configurations are sampled.
        save: The directory to which each method's best trial is written as a preset. Pass it to ``--config-dir`` to use
            them.
    """

    budget: PositiveInt | None = 50
    space: str | None = "backbone"
    seed: NonNegativeInt = 0
    save: Path | None = None

    def run(self, sweep: Sweep) -> None:
        studies = create_studies(sweep, self.space)
        if self.save:
            _validate_winner_paths(self.save, studies)
        self._run_studies(sweep, studies)
        self._report_unequal_budgets(sweep, studies)
        if sweep.options.dry_run or (sweep.slurm and not sweep.slurm.wait) or not sweep.progress.val_scores:
            return
        for study in studies:
            self._report_best_trial(study)
        directories = {job.directory.path for study in studies for job in study.trials if job.experiment.load_results()}
        print(f"\n{build_report(sorted(directories), select=True)}")
        if any(study.splits_overlap for study in studies if study.space):
            print(f"\nOne split's validation items are another's test items. {self._get_overlap_hint()}")

    def _get_overlap_hint(self) -> str:
        return "Report the score selected per split; the best mean's test score is biased."

    @abstractmethod
    def _run_studies(self, sweep: Sweep, studies: list[Study]) -> None: ...

    def _report_unequal_budgets(self, sweep: Sweep, studies: list[Study]) -> None:
        largest_count = max(len(study.trials) for study in studies)
        for study in studies:
            if len(study.trials) < largest_count:
                sweep.progress.print_once(
                    f"{study.job.title} has only {len(study.trials)} distinct setting(s) to try, but another method "
                    f"tries {largest_count}. For a fair comparison, lower search.budget or search more settings."
                )

    def _report_best_trial(self, study: Study) -> None:
        best = max(study.trials, key=lambda job: METRICS[study.metric].sign * study.get_score(job), default=None)
        if not (study.space and best and math.isfinite(score := study.get_score(best))):
            return
        print(f"Best mean validation score of {len(study.trials)}: {best.title} ({format_score(score, study.metric)})")
        if self.save:
            path = winners.get_winner_path(self.save, study.winner_name)
            fixed = [override for key, override in study.fixed.items() if key.startswith(_TUNABLE_PREFIXES)]
            action = "Replaced the winner in" if path.exists() else "Saved as"
            with write_atomically(path) as file:
                file.write(winners.format_winner([*fixed, *study.trials[best].values()], best.experiment).encode())
            print(f"{action} {path}")


@component
class GridSearch(Search):
    """Random search (Bergstra and Bengio, 2012) over a grid. With ``budget=None`` it tries the whole grid."""

    def _run_studies(self, sweep: Sweep, studies: list[Study]) -> None:
        for study in studies:
            if self.budget is None:
                if (size := spaces.count_points(study.space)) > _MAX_GRID_SIZE:
                    raise UserError(
                        f"The grid of {study.job.title} has {size:,} points, and search.budget=null allows "
                        f"{_MAX_GRID_SIZE:,}. Set a budget, fix some settings, or set search.space=null."
                    )
                for point in expand_axes(study.space):
                    study.add_trial(point)
            else:
                points = (spaces.sample_point(study.space, self.seed, index) for index in itertools.count())
                while len(study.trials) < self.budget and not study.is_exhausted:
                    study.add_trial(next(points))
        sweep.run([job for study in studies for job in study.trials])


@component
class OptunaSearch(Search):
    """Search with a seeded sampler of Optuna (Akiba et al., 2019), so that a repeated command replays its trials.

    TPE optimises the mean validation score. If splits overlap, that includes test items, so ``auto`` samples at random.

    Args:
        batch: The number of trials per method that are proposed before any of them is trained.
        sampler: With ``auto``, the sampler is TPE unless splits overlap. With ``tpe`` it is always TPE, which biases
            the test scores if they do.
    """

    budget: PositiveInt = 50
    batch: PositiveInt = 5
    sampler: Literal["auto", "tpe"] = "auto"

    def _get_overlap_hint(self) -> str:
        if self.sampler == "auto":
            return super()._get_overlap_hint()
        return "TPE optimised the mean over splits, so even the selected score is biased. Report none of these."

    def _run_studies(self, sweep: Sweep, studies: list[Study]) -> None:
        try:
            import optuna
        except ImportError:
            raise UserError("search=optuna needs Optuna: pip install 'lvngsl[optuna]'") from None
        if sweep.slurm and not sweep.slurm.wait:
            raise UserError("search=optuna needs the results of each batch. Set hydra.launcher.wait=true.")
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        proposers = []
        for study in studies:
            study.validate_space()
            random_sampler = optuna.samplers.RandomSampler(seed=self.seed)
            sampler: optuna.samplers.BaseSampler = random_sampler
            if self.sampler == "auto" and study.splits_overlap:
                sweep.progress.print_once(f"The splits of {study.job.title} overlap, so its trials are random.")
            else:
                sampler = optuna.samplers.TPESampler(seed=self.seed)
            direction: Any = "maximize" if METRICS[study.metric].sign > 0 else "minimize"
            optimizer = optuna.create_study(direction=direction, sampler=sampler)
            proposers.append(functools.partial(_propose_trials, study, optimizer, [sampler, random_sampler]))
        for start in range(0, self.budget, self.batch):
            proposals = [
                proposal for propose in proposers for proposal in propose(min(start + self.batch, self.budget))
            ]
            sweep.run([job for _, job, _ in proposals])
            if sweep.options.dry_run:
                sweep.progress.print_once(f"That is the first of {math.ceil(self.budget / self.batch)} batches.")
                return
            for study, job, trial in proposals:
                trial.study.tell(trial, study.get_score(job))


def _propose_trials(study: Study, optimizer: Any, samplers: list[Any], total: int) -> list[tuple[Study, Job, Any]]:
    """Add trials until ``study`` has ``total``. TPE can propose only repeats, so the second sampler then takes over."""
    from optuna.trial import TrialState

    proposals = []
    while len(study.trials) < total and not study.is_exhausted:
        optimizer.sampler = samplers[study.rejection_count >= _MAX_TPE_REPEATS]
        trial = optimizer.ask()
        point: Point = {key: spaces.suggest_override(trial, key, axis) for key, axis in study.space.items()}
        if job := study.add_trial(point):
            proposals.append((study, job, trial))
        else:
            optimizer.tell(trial, state=TrialState.FAIL)  # Samplers ignore a trial in this state.
    return proposals


def _validate_winner_paths(directory: Path, studies: list[Study]) -> None:
    """Hydra finds a preset by the names of the options, so those names must identify one study."""
    if any(study.winner_name.startswith(("tu/", "files/", "pyg/", "ogb/", "smiles/")) for study in studies):
        raise UserError(
            "With dataset=tu, files, pyg, ogb or smiles, the preset of search.save would apply to every such dataset. "
            "Put the dataset's settings in DIR/dataset/NAME.yaml, and search with --config-dir DIR dataset=NAME."
        )
    if len({study.winner_name for study in studies}) < len(studies):
        raise UserError(
            "search.save writes one preset per dataset, split, attack, protocol and method. Sweep only those groups."
        )
    for study in studies:
        winners.validate_overwrite(winners.get_winner_path(directory, study.winner_name), study.job.experiment)
