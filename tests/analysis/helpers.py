"""Running an analysis, and reading its figure and tables."""

from lvngsl.analysis.output import Panel, draw_figure
from lvngsl.experiment.runtime import Runtime
from lvngsl.report.style import use_figure_style


def create_runtime(output_directory, **changes):
    return Runtime(**{"output_dir": output_directory, "workers": 1, "device": "cpu", "quiet": True, **changes})


def draw_axes(findings):
    with use_figure_style():
        return draw_figure([Panel(findings, "title")]).axes


def get_row_texts(table):
    return [dict(zip(table.header, (entry.text for entry in row), strict=True)) for row in table.rows]
