import numpy as np
import pytest

from lvngsl.errors import UserError
from lvngsl.report.build import build_report
from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout
from lvngsl.report.load import read_results
from lvngsl.report.score_figure import draw_score_figure
from tests.report.synthetic import NOT_LEARNED, write_results


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("outputs")
    write_results(directory, [40, 50, 60], measured=NOT_LEARNED)
    for edges in 1, 10, 100:
        for steps in 2, 4:
            scores = [edges / 2 + steps + offset for offset in (0, 1, 2)]
            write_results(
                directory, scores, "mutag", "fosr", val=[steps] * 3, rewiring__edges=edges, rewiring__steps=steps
            )
    return directory


def draw_axes(directory, select=False, **layout):
    frame = read_results([directory])
    return draw_score_figure(Cells.from_frame(frame, Layout.parse(frame, **layout)), "ci95", select).axes[0]


def test_line_figure_shows_means_intervals_and_a_flagged_reference(directory):
    axes = draw_axes(directory, select=True, columns="rewiring.edges")
    ((line, _, (bars,)),) = axes.containers
    assert line.get_xydata().tolist() == [[1, 5.5], [10, 10], [100, 55]] and axes.get_xscale() == "log"
    assert [np.ptp(bar[:, 1]) / 2 for bar in bars.get_segments()] == pytest.approx([2.484] * 3, abs=1e-3)
    assert list(axes.lines[0].get_ydata()) == [50, 50] and [text.get_text() for text in axes.texts] == ["†"]


def test_two_swept_settings_give_a_heat_map(directory):
    axes = draw_axes(directory)
    assert axes.collections[0].get_array().tolist() == [[3.5, 8, 53], [5.5, 10, 55]]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("rewiring.edges", "rewiring.steps")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "signature"), [("a.pdf", b"%PDF"), ("a.svg", b"<?xml"), ("a.PNG", b"\x89PNG")])
def test_figure_is_written_in_the_format_of_its_suffix(directory, tmp_path, name, signature):
    assert build_report([directory], select=True, figure=tmp_path / name) == build_report([directory], select=True)
    assert (tmp_path / name).read_bytes().startswith(signature)


def test_invalid_figure_requests_raise_user_error(directory, tmp_path):
    with pytest.raises(UserError, match="unknown file type"):
        build_report([directory], figure=tmp_path / "a.doc")
    with pytest.raises(UserError, match="one or two settings"):
        build_report([directory], figure=tmp_path / "a.pdf", columns="rewiring.edges,rewiring.steps,train.lr")
