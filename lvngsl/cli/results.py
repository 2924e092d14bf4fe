"""``lvngsl-results``: lists, shows and deletes stored configurations."""

import argparse
import contextlib
import functools
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tabulate import tabulate

from lvngsl.cli.commands import build_command
from lvngsl.errors import UserError, exit_on_user_error
from lvngsl.launch.summary import Summary
from lvngsl.report.load import to_frame
from lvngsl.report.settings import filter_results, list_setting_keys, map_distinct, normalize_value
from lvngsl.store.listing import StoredConfiguration, find_configurations
from lvngsl.store.results import LABEL_GROUPS, SOURCE_ARCHIVE

_ACTIONS = {
    "list": "print a row for each configuration",
    "show": "print each configuration's settings, origin, and the command that reproduces it",
    "delete": "delete configurations, after asking",
}
_EXAMPLES = """examples:
  lvngsl-results list outputs --where dataset=mutag
  lvngsl-results show --where dataset=mutag --where rewiring=lvn
  lvngsl-results delete --where train.lr=0.1,0.5"""


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="lvngsl-results",
        description="List, show or delete the configurations in an output directory.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    actions = parser.add_subparsers(dest="action", required=True)
    for name, description in _ACTIONS.items():
        add = actions.add_parser(name, help=description, description=description).add_argument
        add("path", nargs="?", type=Path, default=Path("outputs"), help="an output directory (default: outputs)")
        add("--where", action="append", default=[], metavar="KEY=A,B", help="select these (or KEY!=A,B); repeatable")
        if name == "delete":
            add("--yes", action="store_true", help="do not ask")
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> None:
    options = parse_arguments(argv)
    with exit_on_user_error(), contextlib.suppress(BrokenPipeError):  # raised when piped to `head`
        try:
            configurations, settings = select_configurations(options.path.expanduser(), options.where)
            if options.action == "show":
                print("\n\n".join(map(format_details, configurations)))
                return
            print(format_list(configurations, settings), flush=True)
            if options.action == "delete":
                delete_configurations(configurations, ask=not options.yes)
        except PermissionError as error:
            raise UserError(f"Cannot access {error.filename}: {error.strerror}. Change its permissions.") from None


def select_configurations(directory: Path, conditions: list[str]) -> tuple[list[StoredConfiguration], pd.DataFrame]:
    """Return the configurations that pass ``conditions``, and a row of settings for each, as text."""
    if not (configurations := find_configurations(directory)):
        raise UserError(f"{directory} holds no results. Run lvngsl-train first, or pass its output_dir.")
    frame = to_frame(configuration.results[0] for configuration in configurations)
    frame = frame[list_setting_keys(frame)].assign(key=[configuration.key for configuration in configurations])
    texts = frame.astype(object).fillna("").astype(str)
    settings = pd.DataFrame({key: map_distinct(texts[key], functools.partial(normalize_value, key)) for key in texts})
    if (selected := filter_results(settings, conditions)).empty:
        raise UserError("No result passes every --where filter. Remove or widen one.")
    return [configurations[index] for index in selected.index], selected.drop(columns="key")


def format_list(configurations: list[StoredConfiguration], settings: pd.DataFrame) -> str:
    """Return a table whose last column has the settings that differ within one dataset, method and attack."""
    varies = settings.groupby(list(LABEL_GROUPS)).transform("nunique") > 1
    rows = []
    for configuration, (index, row) in zip(configurations, settings.iterrows(), strict=True):
        differences = " ".join(f"{key}={row[key] or 'null'}" for key in varies.columns[varies.loc[index]])
        date = configuration.latest.provenance.get("date", "")[:10]
        rows.append([configuration.key, date, *row[list(LABEL_GROUPS)], _summarize(configuration), differences])
    return tabulate(rows, ["key", "date", *LABEL_GROUPS, "result", "differs in"], disable_numparse=True)


def format_details(configuration: StoredConfiguration) -> str:
    latest, archive = configuration.latest, configuration.path / SOURCE_ARCHIVE
    fields = {"result": _summarize(configuration), "parameters": latest.measured.get("parameter_count")}
    fields |= {name: value for name, value in latest.provenance.items() if name not in ("command", "digests")}
    fields["source"] = archive if archive.exists() else None
    lines = [str(configuration.path), *(f"  {name}: {value}" for name, value in fields.items() if value), "  settings:"]
    lines += [f"    {key}: {'null' if value is None else value}" for key, value in sorted(latest.settings.items())]
    try:
        split_count = configuration.results[-1].split + 1
        lines += ["  command:", f"    {build_command(latest, split_count, configuration.output_directory)}"]
    except UserError as error:
        lines.append(f"  No command reproduces this result. {error}")
    return "\n".join(lines)


def delete_configurations(configurations: list[StoredConfiguration], ask: bool) -> None:
    split_count = sum(len(configuration.results) for configuration in configurations)
    description = f"{len(configurations)} configuration(s) with {split_count} split(s)"
    if ask:
        try:
            answer = input(f"Delete {description}, and their weights, predictions and graphs? [y/N] ")
        except (EOFError, KeyboardInterrupt):
            answer = ""
        if answer.strip().lower() not in ("y", "yes"):
            sys.exit("Nothing was deleted. Answer y, or pass --yes.")
    for configuration in configurations:
        shutil.rmtree(configuration.path)
    print(f"Deleted {description}.")


def _summarize(configuration: StoredConfiguration) -> str:
    damaged = f", {configuration.damaged_count} damaged file(s)" * bool(configuration.damaged_count)
    summary = Summary(configuration.results)
    return f"{summary.describe_scores()}{', learned nothing' * summary.learned_nothing}{damaged}"


if __name__ == "__main__":
    main()
