"""Figure 6 of the LVN paper: how far each embedding moves from its initial value."""

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from lvngsl.analysis.base import Findings, get_dataset_name
from lvngsl.analysis.trained import SingleSplitAnalysis, get_embeddings
from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.experiment.experiment import Experiment
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.report.style import GREY
from lvngsl.training.loop import run_epochs
from lvngsl.training.process import configure_training_process

_MAX_LEGEND_ENTRIES = 12


@component
class Drift(SingleSplitAnalysis):
    """Plot each LVN embedding's distance from its initial value by epoch, as in Figure 6 of the LVN paper.

    Results store only the best epoch's weights, so the split is trained again with the same seeds.
    """

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        count = self.require_embeddings(plan)
        stack = self.build_untrained_stack(Experiment.open(plan, runtime))
        history, distances = stack.replicas[0].history, [[0.0] * count]
        initial = get_embeddings(stack.network, count)
        with configure_training_process(), runtime.configure_determinism():
            while not history.finished:
                run_epochs(stack)
                distances.append(np.linalg.norm(get_embeddings(stack.network, count) - initial, axis=1).tolist())
        if history.diverged:
            raise UserError(f"Split {self.split} of {plan.title} diverged. Lower train.lr.")
        rows = [
            (get_dataset_name(plan), epoch, number, distance, history.best_epoch)
            for epoch, row in enumerate(distances)
            for number, distance in enumerate(row, 1)
        ]
        data = pd.DataFrame(rows, columns=["dataset", "epoch", "embedding", "distance", "best_epoch"])
        return Findings(data, draw=_draw_panel)


def _draw_panel(panel: SubFigure, data: pd.DataFrame) -> None:
    axes, lines = panel.subplots(), data.groupby("embedding")
    for number, line in lines:
        label = number if len(lines) <= _MAX_LEGEND_ENTRIES else None
        axes.plot(line["epoch"], line["distance"], label=label, markevery=(0.03 * number, 0.3), linewidth=1)
    axes.axvline(data["best_epoch"].iloc[0], color=GREY, linestyle=":", marker="", label="best\nepoch")
    axes.set(xlabel="Epoch", ylabel="Distance from initial value")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.legend(title="Embedding", loc="center left", bbox_to_anchor=(1, 0.5), fontsize="small", title_fontsize="small")
