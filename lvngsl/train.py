"""``lvngsl-train``: runs the experiments that a Hydra configuration describes."""

import sys

import hydra
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

from lvngsl.cli import config
from lvngsl.cli.grid import Grid
from lvngsl.cli.startup import exit_on_termination, freeze_imports, hydra_command
from lvngsl.cli.usage import exit_if_help_requested

# lvngsl.cli.sweep imports torch. It is imported late, so that --help and invalid settings are answered quickly.


@hydra.main(config_path=str(config.BUILTIN_CONFIG_DIRECTORY), config_name="config", version_base="1.3")
def train(composed: DictConfig) -> float:
    """Run one configuration: a single run, or a job of a third-party sweeper or launcher."""
    with config.handle_job_errors():
        settings = config.validate_config(composed)
        with freeze_imports():
            if "rewiring" in settings:
                config.instantiate("rewiring", config.resolve_rewiring(settings))  # validates it without torch
            from lvngsl.cli.sweep import run_single
        return run_single(settings, config.list_applied_presets(), isolated=config.is_sweep())


def run_sweep(context: HydraContext, task_function: TaskFunction, command: DictConfig) -> None:
    """Run many configurations. The sweeper in ``hydra_plugins`` calls this for ``-m``, an experiment or a search."""
    grid = Grid(context.config_loader, command)
    settings = grid.resolve_settings(grid.get_first_point())
    with freeze_imports():
        from lvngsl.cli.sweep import Sweep
    sweep = Sweep(grid, context, task_function)
    if "search" in settings:
        config.instantiate("search", settings["search"]).run(sweep)
    else:
        sweep.run(sweep.build_jobs(grid.list_points()))
    sweep.progress.close()


def main() -> None:
    sys.argv[1:] = config.add_implied_multirun(sys.argv[1:])
    with exit_on_termination(), hydra_command("Stopped. Finished splits are stored: run the same command to resume."):
        exit_if_help_requested("config")
        train()


if __name__ == "__main__":
    main()
