"""Figure 7 of the LVN paper: cosine similarity between the trained embeddings."""

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics.pairwise import cosine_similarity

from lvngsl.analysis.base import Findings, get_dataset_name, to_table
from lvngsl.analysis.trained import SingleSplitAnalysis, get_embeddings
from lvngsl.component import component
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime

_MAX_ANNOTATED = 5


@component
class Similarity(SingleSplitAnalysis):
    """Show the cosine similarities between LVN's trained embeddings, as in Figure 7 of the LVN paper.

    Random vectors are nearly orthogonal already, so the initial similarities are given too.
    """

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        count = self.require_embeddings(plan)
        _, stack = self.load_trained_stack(plan, runtime)
        first, second = np.indices((count, count)).reshape(2, -1) + 1
        data = pd.DataFrame({"dataset": get_dataset_name(plan), "first": first, "second": second})
        for stage, network in ("initial", stack.network), ("trained", stack.get_best_network()):
            data[stage] = cosine_similarity(get_embeddings(network, count)).ravel()
        magnitudes = data.loc[first < second, ["initial", "trained"]].abs()
        summary = pd.DataFrame([{"dataset": get_dataset_name(plan), "embeddings": count, **magnitudes.mean()}])
        note = f"Mean absolute cosine between two embeddings of split {self.split}, at the start and at the best epoch."
        return Findings(data, [to_table("Embedding similarity", summary, note)], _draw_panel)


def _draw_panel(panel: SubFigure, data: pd.DataFrame) -> None:
    axes, cosines = panel.subplots(), data.pivot(index="first", columns="second", values="trained")
    mesh = axes.pcolormesh(cosines.columns, cosines.index, cosines, cmap="RdBu_r", vmin=-1, vmax=1)
    if len(cosines) <= _MAX_ANNOTATED:
        for cell in data.itertuples():
            colour, text = "white" if abs(cell.trained) > 0.6 else "black", f"{cell.trained:z.2f}"
            axes.text(cell.second, cell.first, text, color=colour, ha="center", va="center", size="small")
    axes.set(xlabel="Embedding", ylabel="Embedding", aspect=1, ylim=(len(cosines) + 0.5, 0.5))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panel.colorbar(mesh, label="Cosine similarity", ticks=[-1, 0, 1])
