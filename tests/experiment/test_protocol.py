"""Protocols give the same settings from the command line and from Python, and the default one is a sound baseline."""

import pytest

import lvngsl
from lvngsl.api.presets import apply_protocol
from lvngsl.data import RandomSplit, RingTransfer, named
from lvngsl.errors import UserError
from lvngsl.experiment.plan import Plan
from lvngsl.models import GAT, GCN, MLP, SGC
from lvngsl.rewiring import LVN, VirtualNode
from tests.cli.test_config import compose_plan


@pytest.mark.parametrize(
    ("protocol", "dataset", "model"),
    [
        ("standard", "mutag", GCN()),
        ("standard", "texas", SGC()),
        ("lvn_paper", "texas", GCN()),
        ("citation", "pubmed", GAT()),
        ("citation", "citeseer", SGC()),
    ],
)
def test_protocol_is_the_same_from_command_line_and_python(protocol, dataset, model):
    expected = compose_plan(f"protocol={protocol}", f"dataset={dataset}", f"model={model.name}").resolve_defaults()
    actual = apply_protocol(Plan(named(dataset), model=model), protocol).resolve_defaults()
    assert (actual.model, actual.train) == (expected.model, expected.train)


def test_given_setting_wins_over_protocol():
    plan = compose_plan("model.norm=none", "train.plateau_factor=0.5").resolve_defaults()
    assert (plan.model.norm, plan.model.residual, plan.train.schedule) == ("none", "linear", "plateau")


def test_unknown_protocol_is_refused_with_suggestion():
    with pytest.raises(UserError, match="lvn_paper"):
        lvngsl.run("karate", protocol="lvn-paper")


@pytest.mark.parametrize(
    ("parts", "is_solved"),
    [
        ({"model": GCN(16, 3)}, True),
        ({"model": GCN(16, 2)}, False),
        ({"model": GCN(16, 2), "rewiring": VirtualNode()}, True),
        ({"model": GCN(16, 3), "rewiring": LVN(6, 2, mode="add")}, True),
        ({"model": MLP(16, 3, head="mlp")}, False),
    ],
)
def test_ring_transfer_is_solved_only_if_a_message_reaches_the_target(parts, is_solved, tmp_path):
    training = lvngsl.Training(lr=0.02, max_epochs=40)
    settings = {"split": RandomSplit(1, 0.5, 0.1), "train": training, "workers": 1, "quiet": True}
    accuracy = lvngsl.run(RingTransfer(200, 3), **parts, **settings, output_dir=tmp_path)["test_acc"].mean()
    assert accuracy > 90 if is_solved else accuracy < 35
