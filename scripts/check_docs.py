"""Runs the ``sh`` and ``python`` blocks of the documentation: ``python -m scripts.check_docs [PAGE ...]``.

Each page runs top to bottom in an empty directory, with two splits of two epochs. Benchmarks come from LVNGSL_DATA.
A comment on the line before a block changes how it is handled:

    <!-- not run: REASON -->    <!-- file: PATH -->    <!-- in the checkout -->
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
_BLOCK = re.compile(r"(?:<!-- ([^\n]*) -->\s*\n)?^( *)```(\w*)\n(.*?)^\2```$", re.MULTILINE | re.DOTALL)
_PAGE_TIMEOUT_SECONDS = 1200


class Block(NamedTuple):
    line: int
    marker: str
    language: str
    code: str

    @property
    def is_runnable(self) -> bool:
        return self.language in ("sh", "bash", "python") and not self.marker.startswith(("not run: ", "file: "))


def parse_blocks(page: Path) -> list[Block]:
    text = page.read_text(encoding="utf-8")
    return [
        Block(text.count("\n", 0, match.start(4)) + 1, match[1] or "", match[3], textwrap.dedent(match[4]))
        for match in _BLOCK.finditer(text)
    ]


def run_page(page: Path) -> None:
    """Run a page's blocks. Its Python blocks share one namespace, as the cells of a notebook do."""
    namespace: dict[str, Any] = {"__name__": "__main__"}
    sys.path.insert(0, str(Path.cwd()))
    for block in parse_blocks(page):
        if block.marker.startswith("file: "):
            path = Path(block.marker.removeprefix("file: "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block.code, encoding="utf-8")
        elif block.is_runnable:
            print(f"--- {page.name}:{block.line}", flush=True)
            if block.language == "python":
                exec(compile("\n" * (block.line - 1) + block.code, page, "exec"), namespace)
            else:
                directory = ROOT if block.marker == "in the checkout" else None
                if subprocess.run(["bash", "-ex", "-o", "pipefail", "-c", block.code], cwd=directory).returncode:
                    sys.exit(f"The block at {page}:{block.line} failed.")


def check_page(page: Path, verbose: bool) -> bool:
    start, inherited = time.perf_counter(), {k: v for k, v in os.environ.items() if not k.startswith("WANDB_")}
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryDirectory() as home:
        environment = inherited | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": os.pathsep.join([str(ROOT / "scripts/shrunk"), str(ROOT)]),
            "PYTHONUNBUFFERED": "1",
            "LVNGSL_DATA": str(Path(os.environ.get("LVNGSL_DATA", ROOT / "data")).absolute()),
            "WANDB_MODE": "offline",
            "WANDB_ERROR_REPORTING": "false",
            **{f"WANDB_{kind}_DIR": home for kind in ("CONFIG", "CACHE", "DATA")},
        }
        command = [sys.executable, "-m", "scripts.check_docs", "--in-process", str(page)]
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = subprocess.run(
            command, cwd=directory, env=environment, text=True, timeout=_PAGE_TIMEOUT_SECONDS, **streams
        )
    run_count = sum(block.is_runnable for block in parse_blocks(page))
    skipped_count = sum(block.marker.startswith("not run: ") for block in parse_blocks(page))
    verdict = (
        f"{'FAILED' if process.returncode else 'ok'}: {page.name}, {run_count} block(s) and {skipped_count} not run"
    )
    output = process.stdout if verbose else process.stdout[-4000:] if process.returncode else ""
    print(f"{output}{verdict}, {time.perf_counter() - start:.0f} s", flush=True)
    return not process.returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pages", nargs="*", type=Path, help="default: README.md and docs/*.md")
    parser.add_argument("--jobs", type=int, default=2, help="pages at a time")
    parser.add_argument("--verbose", action="store_true", help="show the output of pages that pass, too")
    parser.add_argument("--in-process", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    pages = [page.absolute() for page in options.pages] or [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if options.in_process:
        run_page(*pages)
        return
    with ThreadPoolExecutor(options.jobs) as pool:
        passed = list(pool.map(lambda page: check_page(page, options.verbose), pages))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
