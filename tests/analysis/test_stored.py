"""Analyses of stored results, on files with chosen scores."""

import pytest

from lvngsl.analysis.ablation import Ablation
from lvngsl.analysis.cost import Cost
from lvngsl.analysis.robustness import Robustness
from lvngsl.data import named
from lvngsl.errors import UserError
from lvngsl.experiment.plan import Plan
from lvngsl.models import VNGSL
from tests.analysis.helpers import create_runtime, draw_axes, get_row_texts
from tests.report.synthetic import write_results

PLAN = Plan(named("mutag"))


def write_attacked(directory, scores, attack, ratio, removed=0, **changes):
    measured = {"attack.edges_added": 0, "attack.edges_removed": removed}
    write_results(directory, scores, measured=measured, attack__name=attack, attack__ratio=ratio, **changes)


def test_robustness_has_a_panel_per_attack_and_a_line_per_method(tmp_path):
    write_attacked(tmp_path, [80, 82], "none", None)
    write_attacked(tmp_path, [70, 74], "local_delete", 0.5, removed=40)
    write_attacked(tmp_path, [76, "diverged"], "local_delete", 0.1, removed=9)
    write_attacked(tmp_path, [50, 52], "local_delete", 0.5, removed=40, train__lr=0.1)
    write_attacked(tmp_path, [60, 60], "global_add", 0.5)
    write_attacked(tmp_path, [40, 40], "prbcd", 0.5)
    write_attacked(tmp_path, [1, 1], "local_delete", 0.5, dataset="enzymes")
    findings = Robustness().run(PLAN, create_runtime(tmp_path))
    axes = draw_axes(findings)
    assert [panel.get_title() for panel in axes if panel.get_title()] == ["local delete", "global add", "prbcd"]
    means = [line.get_xydata().tolist() for line in axes[1].lines if line.get_linestyle() == "-"]
    assert means == [[[0, 81], [0.1, 76], [0.5, 72]], [[0.5, 51]]]
    assert axes[3].lines[1].get_xydata().tolist() == [[0, 0], [0.1, 9], [0.5, 40]]
    assert [row["count"] for row in get_row_texts(findings.tables[0])] == ["1 of 2"]
    with pytest.raises(UserError, match="No result on mutag has an attack"):
        Robustness(where=("attack=none",)).run(PLAN, create_runtime(tmp_path))


def test_ablation_lists_parts_accuracy_and_edges(tmp_path):
    write_results(tmp_path, [10, 10])
    for prune, scores in (False, [70, 74]), (True, [80, 80]):
        settings = {f"model__{key}": value for key, value in VNGSL(prune=prune).settings().items()}
        measured = {}
        for layer in 1, 2:
            masked = 10 * layer * prune
            counts = {"initial": 100, "added": 5, "masked": masked, "final": 105 - masked, "eval_masked": 3 * prune}
            measured |= {f"layer{layer}.{kind}_edges": count for kind, count in counts.items()}
        write_results(tmp_path, scores, measured=measured, **settings)
    rows = get_row_texts(Ablation().run(PLAN, create_runtime(tmp_path)).tables[0])
    assert [[row[key] for key in ("prune", "lambda2", "accuracy", "initial", "masked", "final")] for row in rows] == [
        ["no", "-", "72.00 ± 2.83", "100", "0 / 0", "105 / 105"],
        ["yes", "0.01", "80.00 ± 0.00", "100", "10 / 20", "95 / 85"],
    ]
    assert Ablation(noise=False).run(PLAN, create_runtime(tmp_path)).data["layer2.eval_masked_edges"].tolist() == [0, 3]


def test_cost_is_per_epoch_and_shows_failures(tmp_path):
    write_results(tmp_path, [70, 70, "diverged"], measured={"peak_memory_mb": 300})
    write_results(tmp_path, [70], model="gat")
    findings = Cost(results=(tmp_path,)).run(PLAN, create_runtime(tmp_path / "elsewhere"))
    rows = [
        [row[key] for key in ("method", "splits", "epoch ms mean", "memory MB max")]
        for row in get_row_texts(findings.tables[0])
    ]
    assert rows == [["gat", "1", "150.00", "-"], ["gcn", "2", "150.00", "300.00"]]
    assert get_row_texts(findings.tables[1])[0]["status"] == "diverged"
