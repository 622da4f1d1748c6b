"""The PR, F and E curves of several methods (the paper's Figure 6)."""

import io
from collections.abc import Mapping
from contextlib import AbstractContextManager

import numpy as np

from mmwxsod.benchmark.tables import printable

# A figure's x and y, as a key of the curves and a label.
FIGURES = {
    "pr": (("recall", "Recall"), ("precision", "Precision")),
    "f": (("threshold", "Threshold"), ("f", "F-measure")),
    "e": (("threshold", "Threshold"), ("e", "E-measure")),
}


def plot_style() -> AbstractContextManager[None]:
    """Names are text, not mathematics; and publishers refuse Type 3 fonts."""
    import matplotlib

    return matplotlib.rc_context({"text.parse_math": False, "text.usetex": False, "pdf.fonttype": 42})


def draw_curves(figure_name: str, methods: Mapping[str, Mapping[str, np.ndarray]], title: str = "") -> dict[str, bytes]:
    """One of FIGURES, from each method's `Summary.curves()`, as `{"png": ..., "pdf": ...}`."""
    from matplotlib.figure import Figure

    (x, x_label), (y, y_label) = FIGURES[figure_name]
    with plot_style():
        figure = Figure(figsize=(4.8, 4))
        axes = figure.subplots()
        for index, curves in enumerate(methods.values()):
            style = ("-", "--", ":", "-.")[index // 10 % 4]
            axes.plot(curves.get(x, np.arange(256)), curves[y], style, color=f"C{index % 10}", linewidth=1.4)
        # Every curve plunges at threshold 0, where all pixels pass: leave that out, or the methods would merge.
        low = min(float(curves[y][8:-8].min()) for curves in methods.values())
        high = max(float(curves[y].max()) for curves in methods.values())
        axes.set_ylim(max(low - 0.1, 0), min(high + 0.03, 1.005))
        axes.set_xlim(0, 1 if x == "recall" else 255)
        axes.set(xlabel=x_label, ylabel=y_label, title=printable(title))
        axes.grid(alpha=0.3)
        labels = [printable(method) for method in methods]
        columns = 1 + (len(labels) - 1) // 20
        axes.legend(
            axes.lines, labels, loc="upper left", bbox_to_anchor=(1, 1), fontsize=8, frameon=False, ncols=columns
        )
        files = {suffix: io.BytesIO() for suffix in ("png", "pdf")}
        for suffix, file in files.items():
            figure.savefig(file, format=suffix, dpi=200, bbox_inches="tight")
    return {suffix: file.getvalue() for suffix, file in files.items()}
