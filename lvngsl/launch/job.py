"""One configuration of a command: its title, its experiment and its logger."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from lvngsl.experiment.experiment import Experiment
from lvngsl.launch.summary import Summary
from lvngsl.store.results import ResultDirectory


class Logger(Protocol):
    def has_logged(self, summary: Summary, directory: ResultDirectory) -> bool: ...

    def log(self, title: str, summary: Summary, directory: ResultDirectory, output_dir: Path) -> str | None: ...


@dataclass(frozen=True, eq=False)
class Job:
    title: str
    experiment: Experiment
    logger: Logger

    @property
    def directory(self) -> ResultDirectory:
        return self.experiment.directory

    def log_results(self) -> str | None:
        """Log once every split has a result, so only the last shard logs. Return any message for the user."""
        if len(results := list(self.experiment.load_results().values())) < len(self.experiment.indices):
            return None
        return self.logger.log(self.title, Summary(results), self.directory, self.experiment.runtime.output_dir)


JobSplits = tuple[Job, list[int]]
PendingSplits = dict[Job, list[int]]
"""The indices of the splits to train. A job with an empty list only needs to be logged."""
