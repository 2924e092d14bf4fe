"""The style of all figures: legible in print, and safe for colour-blind readers."""

from contextlib import AbstractContextManager

import matplotlib as mpl
from cycler import cycler

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
"""Okabe and Ito's palette, without its yellow, which is faint on white."""
MARKERS = ["o", "s", "^", "D", "v", "P", "X", "*"]
GREY = "#666666"
PAGE_WIDTH = 7.0
"""The width of a two-column page, in inches."""


def use_figure_style() -> AbstractContextManager[None]:
    """Return a context in which to draw and save figures. Lines differ by marker and colour; ``$`` is plain text."""
    settings: dict = {
        "axes.prop_cycle": cycler(color=COLOURS * len(MARKERS), marker=MARKERS * len(COLOURS)),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "figure.constrained_layout.use": True,
        "font.size": 9,
        "grid.color": "#E4E4E4",
        "image.cmap": "cividis",
        "legend.frameon": False,
        "lines.markersize": 4,
        "pdf.fonttype": 42,  # journals reject Type 3 fonts
        "savefig.bbox": "tight",
        "savefig.dpi": 300,
        "svg.hashsalt": "lvngsl",  # makes SVG output deterministic
        "text.parse_math": False,
    }
    return mpl.rc_context(settings)
