"""Table V of the LVN paper: the accuracy of an MLP, which uses no edges, on the trained embeddings."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd
import torch

from lvngsl.analysis.base import Analysis, Findings, Spread
from lvngsl.analysis.trained import load_weights
from lvngsl.component import component
from lvngsl.data.handle import DatasetHandle
from lvngsl.data.splits import Split
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.protocol import Protocol
from lvngsl.experiment.runtime import Runtime
from lvngsl.experiment.transforms import PreparedGraphs
from lvngsl.launch.dispatch import run_experiment, run_splits
from lvngsl.models.backbone import Depth, Width
from lvngsl.models.convolution import Convolution
from lvngsl.models.inputs import Inputs
from lvngsl.models.mlp import MLP
from lvngsl.models.network import Network
from lvngsl.report import paired, tables
from lvngsl.report.cells import Cells
from lvngsl.report.labels import Layout
from lvngsl.report.load import read_results
from lvngsl.report.settings import is_condition
from lvngsl.rewiring.base import NoRewiring
from lvngsl.store.cache import compute_key
from lvngsl.store.keys import strip_added_settings
from lvngsl.store.results import OUTCOME_FIELDS, flatten_settings
from lvngsl.training.stack import Stack

BASELINE, TRAINED = "input features", "trained embeddings"


@component
class UntrainedProbe(MLP):
    """``width`` is the width of the encoder, and ``hidden`` that of the hidden layers."""

    hidden: Width = 64

    reads_graph: ClassVar[bool] = True
    """It passes no messages, but it does see LVN's copies."""

    def create_convolutions(self, widths: list[int]) -> list[Convolution]:
        return super().create_convolutions([widths[0], *[self.hidden] * (len(widths) - 2), widths[-1]])


@component
class TrainedProbe(UntrainedProbe):
    source: str = ""
    """A hash of the settings of the model that trained the encoder. The probe shares all other settings."""


class FrozenEncoderPlan(Plan):
    def build_network(self, inputs: Inputs, output_width: int) -> Network:
        network = super().build_network(inputs, output_width)
        network.encoder.requires_grad_(False)
        return network


@dataclass(frozen=True, eq=False)
class ProbeExperiment(Experiment):
    """Each split starts from the encoder that the same split of ``source`` trained, so no test label leaks."""

    source: Experiment

    def build_stack(self, splits: dict[int, Split], versions: Sequence[PreparedGraphs]) -> Stack:
        stack = super().build_stack(splits, versions)
        encoders = [load_weights(self.source, index)["encoder.weight"] for index in splits]
        stack.network.get_parameter("encoder.weight").copy_(torch.cat(encoders))
        return stack


@component
class Probe(Analysis):
    """Score an MLP, which uses no edges, on LVN's trained embeddings, as in Table V of the LVN paper.

    The paper gives no settings. Here the MLP reads the frozen output of the input map and the embeddings.

    Even random embeddings identify the central nodes, so an untrained encoder is probed as a control.

    Args:
        width: The hidden width of the MLP.
        depth: The number of layers of the MLP.
        spread: The figure after each mean: the standard deviation (``std``) or the half-width of the 95% interval
            (``ci95``).
    """

    width: Width = 64
    depth: Depth = 2
    spread: Spread = "ci95"

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        self.require_classes(plan)
        experiments = self.train_arms(plan, runtime)
        frames = [read_results([arm.directory.path]).assign(model=name) for name, arm in experiments.items()]
        frame = pd.concat(frames, ignore_index=True).query(f"split < {plan.split.count}").assign(rewiring="none")
        conditions = filter(is_condition, frame.columns.difference(OUTCOME_FIELDS))
        frame = frame[
            ["model", "rewiring", *conditions, "train.metric", *OUTCOME_FIELDS, *frame.filter(like="measured.")]
        ]
        cells = Cells.from_frame(frame, Layout.parse(frame, rows="dataset"))
        title = f"MLP probe: test {cells.score_label}"
        scores = dataclasses.replace(tables.build_score_table(cells, self.spread), title=title)
        differences = tables.build_difference_table(cells, paired.compare_to_baseline(cells, BASELINE))
        data = frame[["dataset", "model", *OUTCOME_FIELDS]].rename(columns={"model": "arm"})
        return Findings(data, [scores, differences])

    def build_arm_plans(self, plan: Plan) -> dict[str, Plan]:
        """Return the plans of the three MLPs, followed by that of the network they are compared with."""
        self.require_embeddings(plan)
        plan = dataclasses.replace(plan.resolve_defaults(), protocol=Protocol())  # a probe is a plain MLP
        frozen, width = FrozenEncoderPlan(**vars(plan)), plan.model.width
        shared: dict[str, Any] = {"degree_feature": plan.model.degree_feature, "standardize": plan.model.standardize}
        shared["shuffle_nodes"] = plan.model.shuffle_nodes
        source_settings = strip_added_settings(flatten_settings({"model": plan.model.settings()}))
        source = compute_key({name.removeprefix("model."): value for name, value in source_settings.items()})[:12]
        raw = MLP(self.width, self.depth, input_layer=False, **shared)
        trained = TrainedProbe(width, self.depth, hidden=self.width, source=source, **shared)
        untrained = UntrainedProbe(width, self.depth, hidden=self.width, **shared)
        return {
            BASELINE: dataclasses.replace(plan, rewiring=NoRewiring(), model=raw),
            TRAINED: dataclasses.replace(frozen, model=trained),
            "untrained embeddings": dataclasses.replace(frozen, model=untrained),
            f"{plan.model.name} + {plan.rewiring.name}": plan,
        }

    def open_experiments(self, plan: Plan, runtime: Runtime) -> dict[str, Experiment]:
        """Open an experiment for each arm. Their results are stored like any others."""
        runtime = dataclasses.replace(runtime, keep_weights=False, keep_predictions=False, keep_graph=False)
        datasets: dict[str, DatasetHandle] = {}
        arms = self.build_arm_plans(plan)
        experiments = {name: Experiment.open(arm, runtime, {}, datasets) for name, arm in arms.items()}
        *_, source = experiments.values()
        return experiments | {TRAINED: ProbeExperiment(**vars(experiments[TRAINED]), source=source)}

    def train_arms(self, plan: Plan, runtime: Runtime) -> dict[str, Experiment]:
        """Train the splits that are not stored. The source's weights are needed only for splits without a probe."""
        experiments = self.open_experiments(plan, runtime)
        *probes, source = experiments.values()
        pending = {index for arm in (source, experiments[TRAINED]) for index in arm.find_pending_splits(arm.indices)}
        saving_source = dataclasses.replace(source, runtime=dataclasses.replace(runtime, keep_weights=True))
        if missing := saving_source.find_pending_splits(sorted(pending)):
            run_splits(saving_source, missing)
        for experiment in probes:
            run_experiment(experiment)
        return experiments
