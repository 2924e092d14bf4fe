"""Figure 2 of the VN-GSL paper: t-SNE of the last layer's output, for any model."""

from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure
from pydantic import Field, PositiveFloat
from sklearn.manifold import TSNE as Embedding

from lvngsl.analysis.base import Findings, get_dataset_name
from lvngsl.analysis.trained import SingleSplitAnalysis
from lvngsl.component import component
from lvngsl.errors import UserError
from lvngsl.experiment.plan import Plan
from lvngsl.experiment.runtime import Runtime
from lvngsl.report.formats import to_printable
from lvngsl.report.style import COLOURS, MARKERS
from lvngsl.seeding import create_stream
from lvngsl.training.batches import Subset, iterate_batches
from lvngsl.training.evaluation import evaluate_batches


@component
class TSNE(SingleSplitAnalysis):
    """Plot a t-SNE embedding of the last layer's output, as in Figure 2 of the VN-GSL paper.

    Args:
        items: The labelled nodes or graphs to plot. The default is the test set, because training separates the
            training items by design.
        dimensions: The number of dimensions of the embedding. The paper uses 3.
        perplexity: The perplexity of t-SNE, which is the effective number of neighbours of a point.
        max_points: The maximum number of points. A larger set is sampled at random.
    """

    items: Literal["test", "all"] = "test"
    dimensions: Literal[2, 3] = 2
    perplexity: PositiveFloat = 30.0
    max_points: Annotated[int, Field(ge=2)] = 3000

    def run(self, plan: Plan, runtime: Runtime) -> Findings:
        self.require_classes(plan)
        experiment, stack = self.load_trained_stack(plan, runtime)
        labels, rng = experiment.dataset.labels, create_stream(plan.seed, "tsne", self.split)
        items = experiment.draw_split(self.split).test if self.items == "test" else np.flatnonzero(labels >= 0)
        items = np.sort(rng.permutation(items)[: self.max_points])
        if len(items) <= self.perplexity:
            raise UserError(
                f"analysis.perplexity={self.perplexity:g} needs more than the {len(items)} points available. "
                "Lower it, or set analysis.items=all."
            )
        batches = list(iterate_batches(stack.inputs, [Subset(items, labels[items], 0)], stack.training.batch_size))
        targets, logits = evaluate_batches(stack.get_best_network(), batches, stack.objective).concatenate()
        # Two classes share one logit, which has too few principal components to start from.
        seed = rng.integers(2**32)
        embedding = Embedding(self.dimensions, perplexity=self.perplexity, init="random", random_state=seed)
        points = embedding.fit_transform(logits[targets >= 0].numpy(force=True))
        data = pd.DataFrame({"dataset": get_dataset_name(plan), "item": items, "label": labels[items]})
        data["class"] = np.take(experiment.dataset.names.classes, labels[items])
        return Findings(data.assign(**dict(zip("xyz", points.T, strict=False))), draw=_draw_panel)


def _draw_panel(panel: SubFigure, data: pd.DataFrame) -> None:
    names = list(data.columns.intersection(["x", "y", "z"]))
    axes: Any = panel.add_subplot(projection="3d" if "z" in names else None)
    size = float(np.clip(5000 / len(data), 3, 20))
    for (label, name), points in data.groupby(["label", "class"]):
        colour, marker = COLOURS[label % len(COLOURS)], MARKERS[label % len(MARKERS)]
        # Matplotlib leaves a label that starts with an underscore out of the legend.
        text = to_printable(f" {name}")
        axes.scatter(*points[names].to_numpy().T, s=size, c=colour, marker=marker, linewidths=0, label=text)
    axes.set(**{f"{name}ticks": [] for name in names})
    axes.spines[:].set_visible(False)
    style = {"frameon": True, "fontsize": "small", "title_fontsize": "small", "markerscale": (25 / size) ** 0.5}
    column_count = data["label"].nunique() // 13 + 1
    axes.legend(title="Class", loc="center left", bbox_to_anchor=(1, 0.5), ncols=column_count, **style)
