"""lvngsl's Hydra sweeper. Every Hydra program imports the modules of this package, so lvngsl is imported late."""

from typing import Any

from hydra.plugins.sweeper import Sweeper


class GridSweeper(Sweeper):
    """Run every configuration of a sweep: the rows, crossed with ``params`` and with the lists on the command line.

    Args:
        params: A mapping from a key to its comma-separated values. The keys are crossed with each other and with every
            row.
        rows: Groups of overrides that belong together, each written like a command line. A row overrides ``params``,
            and the command line overrides a row.
    """

    def __init__(self, params: Any, rows: Any) -> None:
        """Ignore ``params`` and ``rows``, which ``Grid`` reads from the configuration."""

    def setup(self, *, hydra_context: Any, task_function: Any, config: Any) -> None:
        self.context, self.task_function, self.command = hydra_context, task_function, config

    def sweep(self, arguments: list[str]) -> None:
        from lvngsl.train import run_sweep

        run_sweep(self.context, self.task_function, self.command)
