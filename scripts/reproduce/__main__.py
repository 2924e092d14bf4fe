"""python -m scripts.reproduce COMMAND. docs/contributing.md explains the commands."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd

from lvngsl.errors import UserError, exit_on_user_error
from lvngsl.report.formats import format_for_terminal, format_markdown
from lvngsl.report.load import read_results
from scripts.reproduce import blocks, pages
from scripts.reproduce.definition import EXPERIMENTS, Definition
from scripts.reproduce.record import Record, compute_identities, concat_results, select_current

ROOT = Path(__file__).resolve().parents[2]


def run_from_scratch(name: str, overrides: Sequence[str]) -> None:
    """Train an experiment from scratch, and write its report. Nothing in docs/ changes."""
    definition = _load_definition(name, overrides, "outputs/reproduction")
    plans, directory = definition.compose_plans(), definition.runtime.output_dir
    try:
        definition.train()
    finally:  # a failure or an interruption leaves results too
        if len(splits := select_current(_read_stored_splits(directory), plans)):
            _write_report(definition, splits, directory)


def extend_results(name: str, overrides: Sequence[str]) -> None:
    """Train the splits that docs/results lacks, and merge them in."""
    definition = _load_definition(name, overrides, "outputs/extension")
    directory = definition.runtime.output_dir
    _open_record().restore(definition.compose_plans(), directory)
    try:
        definition.train()
    finally:
        if not definition.first_settings["dry_run"]:
            merge_results([name], _read_stored_splits(directory))


def merge_results(names: Sequence[str], new_splits: pd.DataFrame) -> None:
    """Add results to docs/results, drop stale rows, and update the docs."""
    record = _open_record()
    candidates = concat_results([record.read_all(), new_splits])
    for name in names:
        merged = record.merge_splits(name, Definition(name).compose_plans(set(candidates["dataset"])), candidates)
        record.write(name, merged.splits)
        print(f"{name}: {len(merged.splits)} split(s); {merged.added} new, {merged.stale} stale ones dropped.")
    if ignored_count := int((~compute_identities(new_splits).isin(set(compute_identities(record.read_all())))).sum()):
        print(f"Left out {ignored_count} split(s) whose settings are not those of {', '.join(names)}.")
    update_docs()


def update_docs() -> None:
    """Update the docs from docs/results as it is."""
    for name in _load_pages().update():
        print(f"Updated {name}.")


def check_results() -> None:
    """Fail if a committed row is stale, or the docs are outdated."""
    errors = [f"{name} is outdated." for name in _load_pages().find_outdated()]
    for name in EXPERIMENTS:
        splits = _open_record().read(name)
        if stale := len(splits) - len(select_current(splits, Definition(name).compose_plans(set(splits["dataset"])))):
            errors.append(f"{stale} row(s) of {name}.csv have settings or versions that the experiment no longer has.")
    if errors:
        raise UserError("\n".join([*errors, "Run: make results"]))


def _write_report(definition: Definition, splits: pd.DataFrame, directory: Path) -> None:
    name, keys = definition.name, ["identity", "split"]
    Record(directory).write(name, splits)
    new, committed = (frame.assign(identity=compute_identities(frame)) for frame in (splits, _open_record().read(name)))
    if len(committed) and len(shared := new.merge(committed, on=keys)):
        equal_count = ((shared["test_acc_x"] - shared["test_acc_y"]).abs() < 1e-6).sum()
        fraction = f"{equal_count} of the {len(shared)} split(s)"
        print(f"\n{fraction} that {pages.RESULTS} also holds have the same test accuracy.")
    tables = blocks.build_tables(definition, Record(directory).read(name))
    (directory / f"{name}.md").write_text("\n".join(map(format_markdown, tables)), encoding="utf-8")
    if name == "vngsl_robustness":
        pages.save_figure(blocks.analyze_robustness(splits), directory / f"{name}.svg")
    print("", *map(format_for_terminal, tables), f"Wrote {directory / name}.*", sep="\n")


def _load_definition(name: str, overrides: Sequence[str], output_directory: str) -> Definition:
    given_keys = {override.lstrip("+").partition("=")[0] for override in overrides}
    defaults = {"output_dir": output_directory, "logger": "none"}
    return Definition(
        name, [*(f"{key}={value}" for key, value in defaults.items() if key not in given_keys), *overrides]
    )


def _read_stored_splits(output_directory: Path) -> pd.DataFrame:
    return concat_results(
        [read_results([output_directory / "results"])] if any(output_directory.glob("results/*/*/split_*.json")) else []
    )


def _open_record() -> Record:
    return Record(ROOT / pages.RESULTS)


def _load_pages() -> pages.Pages:
    return pages.Pages(ROOT, {name: Definition(name) for name in EXPERIMENTS})


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.reproduce")
    commands = parser.add_subparsers(dest="command", required=True)
    training = {"run": run_from_scratch, "extend": extend_results}
    functions: dict[str, Callable] = {**training, "merge": merge_results, "docs": update_docs, "check": check_results}
    parsers = {name: commands.add_parser(name, help=function.__doc__) for name, function in functions.items()}
    for name in training:
        parsers[name].add_argument("experiment", choices=EXPERIMENTS)
        parsers[name].add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for lvngsl-train")
    parsers["merge"].add_argument("paths", nargs="*", type=Path, metavar="PATH", help="result directories or CSV files")
    parsers["merge"].add_argument("--only", nargs="+", choices=EXPERIMENTS, default=EXPERIMENTS, metavar="EXPERIMENT")
    options = parser.parse_args(argv)
    with exit_on_user_error():
        if options.command == "merge":
            merge_results(options.only, concat_results(read_results([path]) for path in options.paths))
        elif options.command in training:
            training[options.command](options.experiment, options.overrides)
        else:
            functions[options.command]()


if __name__ == "__main__":
    main()
