"""The generated parts of the documentation: text between markers, and one figure."""

import re
from pathlib import Path

from lvngsl.analysis.base import Findings
from lvngsl.analysis.output import Panel, draw_figure
from lvngsl.errors import UserError
from lvngsl.report.formats import format_markdown
from lvngsl.report.splits_csv import write_csv
from lvngsl.report.style import use_figure_style
from lvngsl.report.tables import Table
from lvngsl.store.cache import compute_key
from scripts.reproduce import best_of_three, blocks
from scripts.reproduce.definition import EXPERIMENTS, Definition
from scripts.reproduce.record import Record

PAGES = ("README.md", "docs/reproduction.md")
RESULTS, FIGURE = "docs/results", "docs/results/vngsl_robustness.svg"
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end generated -->)", re.DOTALL)
_MAX_EXPANDED_ROWS = 30
"""A table with more rows is collapsed by default."""


class Pages:
    def __init__(self, root: Path, definitions: dict[str, Definition]) -> None:
        self.root = root
        results = {name: Record(root / RESULTS).read(name) for name in EXPERIMENTS}
        self.tables = {name: blocks.build_tables(definitions[name], results[name]) for name in definitions}
        self.tables |= {"cost": [blocks.build_cost_table(definitions, results)], "headline": self.tables["tuned"][:1]}
        self.tables["best_of_three"] = best_of_three.build_tables("LVN, Table IV", results["lvn_table4"])
        robustness_splits = results["vngsl_robustness"]
        self.figure = blocks.analyze_robustness(robustness_splits) if len(robustness_splits) else None

    def find_outdated(self) -> list[str]:
        names = [page for page in PAGES if self._render_page(page) != (self.root / page).read_text(encoding="utf-8")]
        return names + [FIGURE] * (not self._is_figure_current())

    def update(self) -> list[str]:
        for name in (names := self.find_outdated()):
            if name != FIGURE:
                (self.root / name).write_text(self._render_page(name), encoding="utf-8")
            elif self.figure:
                save_figure(self.figure, self.root / name)
            else:
                (self.root / name).unlink()
        return names

    def _render_page(self, page: str) -> str:
        def render_block(match: re.Match[str]) -> str:
            if (name := match[2]) not in self.tables:
                raise UserError(f"{page} asks for the block '{name}'. Choose from: {', '.join(self.tables)}.")
            parts = list(map(_format_section, self.tables[name]))
            if self.figure and name == "vngsl_robustness":
                link = Path(FIGURE).relative_to(Path(page).parent).as_posix()
                parts.append(f"![Test accuracy on Cora against the noise ratio, for each attack]({link})\n")
            return "\n".join([match[1], *parts, match[3]])

        return _BLOCK.sub(render_block, (self.root / page).read_text(encoding="utf-8"))

    def _is_figure_current(self) -> bool:
        """Compare the hash of the data stored in the figure, because Matplotlib's versions write different files."""
        path = self.root / FIGURE
        if self.figure is None:
            return not path.exists()
        return path.exists() and _hash_data(self.figure) in path.read_text(encoding="utf-8")


def save_figure(findings: Findings, path: Path) -> None:
    with use_figure_style():
        figure = draw_figure([Panel(findings, findings.data["dataset"].iloc[0])])
        figure.savefig(path, metadata={"Date": None, "Identifier": _hash_data(findings)})


def _hash_data(findings: Findings) -> str:
    return compute_key(write_csv(findings.data.round(6)))


def _format_section(table: Table) -> str:
    """Format a table with a bold title, because the page has its own headings."""
    body = format_markdown(table).partition("\n\n")[2]
    if len(table.rows) > _MAX_EXPANDED_ROWS:
        return f"<details><summary>{table.title}</summary>\n\n{body}\n</details>\n"
    return f"**{table.title}**\n\n{body}"
