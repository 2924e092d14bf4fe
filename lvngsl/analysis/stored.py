"""The base of analyses that only read the dataset's stored results."""

from abc import abstractmethod
from pathlib import Path

import pandas as pd

from lvngsl.analysis.base import Analysis, Findings, get_dataset_name
from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.report.load import read_results
from lvngsl.report.settings import filter_results


@component
class StoredResultsAnalysis(Analysis):
    """Base class of analyses that read stored results and train nothing.

    Args:
        results: The result directories or CSV files of splits to read. An empty list reads ``output_dir``.
        where: Filters as in ``lvngsl-report --where``, such as ``split=public``.
    """

    results: tuple[Path, ...] = ()
    where: tuple[str, ...] = ()

    @abstractmethod
    def analyze_results(self, frame: pd.DataFrame, dataset: str) -> Findings:
        """Analyse ``frame``, which has a row per stored split of ``dataset`` and is not empty."""

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        frame = read_results(self.results or [runtime.output_dir])
        dataset = get_dataset_name(plan)
        if (frame := filter_results(frame, [f"dataset={dataset}", *self.where])).empty:
            raise UserError(f"No result on {dataset} passes analysis.where={list(self.where)}. Remove a filter.")
        return self.analyze_results(frame, dataset)


def get_measurements(splits: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Return the columns ``measured.KEY`` as floats named ``KEY``, with NaN where a result lacks one."""
    columns = splits.reindex(columns=[f"measured.{key}" for key in keys]).set_axis(keys, axis=1)
    return columns.apply(pd.to_numeric, errors="coerce").astype(float)
