"""Uploads stored results to Weights & Biases. If an upload fails, running the command again repeats it."""

import contextlib
import functools
import os
import shutil
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from lvngsl.cli import run_content
from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.launch.summary import Summary
from lvngsl.store.cache import compute_key
from lvngsl.store.files import lock_path, write_atomically
from lvngsl.store.keys import strip_added_settings
from lvngsl.store.results import ResultDirectory

# W&B checks these limits only when a run starts, which is after training. Importing it to ask would take a second.
_MAX_PROJECT_LENGTH, _MAX_TAG_LENGTH, _FORBIDDEN_PROJECT_CHARACTERS = 128, 64, "/\\#?%:"
_Name = Annotated[str, Field(coerce_numbers_to_str=True)]
_Writer = Callable[[Any], int]
"""Logs to a W&B run, and returns the run's exit code."""
_connection_errors: dict[Path, str] = {}
"""By output directory. After a server error this process stops uploading, as a timeout per job would stall a sweep."""


@component
class NullLogger:
    """Log to no service. The results are still stored in ``output_dir``."""

    def has_logged(self, summary: Summary, directory: ResultDirectory) -> bool:
        return True

    def log(self, title: str, summary: Summary, directory: ResultDirectory, output_dir: Path) -> str | None:
        return None

    def log_files(self, title: str, settings: dict[str, Any], files: list[Path], output_dir: Path) -> None:
        pass


@component
class WandB:
    """Log to Weights & Biases, with one run per configuration and split count.

    Args:
        project: The W&B project.
        entity: The user or team. ``None`` uses ``WANDB_ENTITY``, or else the account's default.
        group: The group of the runs. With ``None``, the runs of a sweep share one group that is named after its
            command.
        tags: The tags of each run. An empty list uses ``WANDB_TAGS``.
        mode: Whether runs are uploaded or kept in ``output_dir``. ``auto`` is ``online`` if there is an API key.
        curve_points: The number of epochs that are logged for each curve. The result files keep every epoch.
        timeout: The number of seconds to wait for the server, at the start and at the end of a run.
    """

    project: _Name = "lvngsl"
    entity: _Name | None = None
    group: _Name | None = None
    tags: tuple[_Name, ...] = ()
    mode: Literal["auto", "online", "offline"] = "auto"
    curve_points: PositiveInt = 20
    timeout: PositiveFloat = 30.0

    def __post_init__(self) -> None:
        if len(self.project) > _MAX_PROJECT_LENGTH or set(self.project) & set(_FORBIDDEN_PROJECT_CHARACTERS):
            raise UserError(
                f"W&B rejects the project {self.project!r}. Set logger.project to at most {_MAX_PROJECT_LENGTH} "
                f"characters, without any of {_FORBIDDEN_PROJECT_CHARACTERS}. A team's name goes in logger.entity."
            )
        environment_tags = os.environ["WANDB_TAGS"].split(",") if "WANDB_TAGS" in os.environ else []
        for tag in *self.tags, *environment_tags:
            if not 1 <= len(tag) <= _MAX_TAG_LENGTH:
                hint = f"Each tag in logger.tags and WANDB_TAGS must have 1 to {_MAX_TAG_LENGTH} characters."
                raise UserError(f"W&B rejects the tag {tag!r}. {hint}")

    def has_logged(self, summary: Summary, directory: ResultDirectory) -> bool:
        return _read_marker(self._get_marker_path(directory.path, len(summary.results)))[1] == _hash_statuses(summary)

    def log(self, title: str, summary: Summary, directory: ResultDirectory, output_dir: Path) -> str | None:
        marker = self._get_marker_path(directory.path, len(summary.results))
        config = directory.settings | {"split.count": len(summary.results)}
        write = functools.partial(self._write_results, summary)
        return self._upload_once(title, config, marker, _hash_statuses(summary), output_dir, write)

    def log_files(self, title: str, settings: dict[str, Any], files: list[Path], output_dir: Path) -> None:
        """Log one run per distinct content, with a CSV as a table, a PNG as an image, and all ``files`` attached."""
        tables = [path.read_text() for path in files if path.suffix == ".csv"]
        # A new setting must not change the hash. Its default is either its earlier value or null.
        key_settings = {name: value for name, value in strip_added_settings(settings).items() if value is not None}
        state = compute_key([key_settings, tables])
        marker, write = self._get_marker_path(files[0].parent, state), functools.partial(_write_files, files)
        if message := self._upload_once(title, settings, marker, state, output_dir, write):
            print(message, file=sys.stderr)

    def _get_marker_path(self, directory: Path, identity: object) -> Path:
        """Return the file that stores the W&B run ID and, after a complete upload, a hash of the logged state."""
        run_id = os.environ.get("WANDB_RUN_ID")  # each run of a W&B sweep agent needs a separate marker
        return directory / f".logged-{compute_key([[self.project, self.entity, self.mode, run_id], identity])[:12]}"

    def _upload_once(
        self, title: str, config: dict[str, Any], marker: Path, state: str, output_dir: Path, write: _Writer
    ) -> str | None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        os.environ.setdefault("WANDB_SILENT", "true")
        os.environ.setdefault("WANDB_DATA_DIR", str(output_dir / "wandb"))  # the default stages tables under ~
        if output_dir in _connection_errors:
            return _connection_errors[output_dir]
        mode = message = None
        try:
            with lock_path(marker):  # the shards of a configuration may finish at the same time
                previous_id, logged_state = _read_marker(marker)
                if logged_state != state:
                    mode, message = _select_mode(self.mode, output_dir)
                if mode not in (None, "disabled"):
                    start_run = functools.partial(self._start_run, title, config, mode, output_dir)
                    run, exit_code = _open_run(start_run, previous_id, mode, marker, output_dir), 1
                    try:
                        exit_code = write(run)
                    finally:
                        run.finish(exit_code)
                    Path(run.settings.log_dir, "debug-core.log").unlink(missing_ok=True)  # an absolute symbolic link
                    _write_marker(marker, run.id, state)
        except Exception as error:
            cause = str(error) or type(error).__name__
            message = f"W&B logging failed ({cause}). The results are stored; run the command again to log them."
            if mode == "online" and _is_server_error(error):
                _connection_errors[output_dir] = message
        return message

    def _start_run(self, title: str, config: dict[str, Any], mode: Any, output_dir: Path, run_id: str) -> Any:
        import wandb

        return wandb.init(
            id=run_id,
            resume="allow" if mode == "online" else None,
            project=self.project,
            entity=self.entity,
            group=self.group,
            tags=self.tags or None,  # None lets W&B read WANDB_TAGS
            name=title,
            config=config,
            dir=output_dir,
            mode=mode,
            # The run is written after training, so system statistics and console output would not describe it.
            settings=wandb.Settings(
                init_timeout=self.timeout,
                finish_timeout=self.timeout,
                finish_timeout_raises=True,
                console="off",
                symlink=False,  # an offline run may be copied to another machine
                x_disable_stats=True,
                x_save_requirements=False,
            ),
        )

    def _write_results(self, summary: Summary, run: Any) -> int:
        import wandb

        if all(result.is_final for result in summary.results):  # otherwise resuming the run would repeat its curves
            # Epochs restart with each split, so they cannot be W&B's step.
            for pattern in "curve/*", "mean/*":
                run.define_metric(pattern, step_metric="epoch", summary="none")
            for result in summary.results:
                for row in run_content.build_split_curves(result, self.curve_points):
                    run.log(row)
            for row in run_content.build_mean_curves(summary.succeeded, self.curve_points):
                run.log(row)
        columns, rows = run_content.build_split_table(summary)
        _log_table(run, "splits", wandb.Table(columns=list(columns), data=rows))
        run.summary.update(run_content.build_totals(summary))
        run.summary["learned_nothing"] = summary.learned_nothing
        return int(bool(summary.failed))


def _open_run(start_run: Callable[[str], Any], previous_id: str, mode: str, marker: Path, output_dir: Path) -> Any:
    """Resume the online run ``previous_id``, or start a new one: W&B never accepts the ID of a deleted run again."""
    import wandb

    if previous_id:
        for directory in output_dir.glob(f"wandb/offline-run-*-{previous_id}"):  # an offline run cannot be resumed
            shutil.rmtree(directory)
    run_id = uuid.uuid4().hex[:12]
    if not (previous_id and mode == "online"):
        _write_marker(marker, run_id, "")
        return start_run(run_id)
    _write_marker(marker, previous_id, "")
    with contextlib.suppress(wandb.Error):
        return start_run(previous_id)
    run = start_run(run_id)  # if the server is down, this raises too, and the marker keeps previous_id
    _write_marker(marker, run_id, "")
    return run


def _is_server_error(error: Exception) -> bool:
    import wandb

    return isinstance(error, wandb.Error | TimeoutError)


def _log_table(run: Any, key: str, table: Any) -> None:
    """Offline, store ``table`` among the run's files. W&B would stage it as an artifact under an absolute path."""
    if run.offline:
        table.bind_to_run(run, key, run.step)
        table = table.to_json(run)
    run.log({key: table})


def _write_files(files: list[Path], run: Any) -> int:
    import pandas as pd
    import wandb

    for path in files:
        if path.suffix == ".csv":
            _log_table(run, "data", wandb.Table(dataframe=pd.read_csv(path)))
        elif path.suffix == ".png":
            run.log({"figure": wandb.Image(str(path))})
        run.save(str(path), base_path=str(path.parent), policy="now", glob=False)
    return 0


def _hash_statuses(summary: Summary) -> str:
    return compute_key([result.status for result in summary.results])


def _read_marker(marker: Path) -> tuple[str, str]:
    run_id, _, state = (marker.read_text() if marker.exists() else "").partition(" ")
    return run_id, state


def _write_marker(marker: Path, run_id: str, state: str) -> None:
    with write_atomically(marker) as file:
        file.write(f"{run_id} {state}".encode())


@functools.cache
def _select_mode(requested_mode: str, output_dir: Path) -> tuple[str, str | None]:
    """Return the mode for ``wandb.init``, which would otherwise prompt for an API key, and a message for the user."""
    import wandb

    configured_mode = wandb.setup().settings.mode  # from WANDB_MODE or `wandb offline`
    if requested_mode == "offline" or configured_mode != "online":
        return "offline" if requested_mode == "offline" else configured_mode, None
    if wandb.login(prompt=False, verify=False):
        return "online", None
    if requested_mode == "online":
        raise PermissionError("logger.mode=online, but there is no API key: run `wandb login`")
    return "offline", f"W&B is offline, as there is no API key. Runs are kept in {output_dir}/wandb for `wandb sync`."
