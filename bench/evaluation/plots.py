"""Draws plots in one style, as SVG."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from .document import Plot

STYLE = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "text.parse_math": False,
    # The same results give the same file.
    "svg.hashsalt": "ringway",
}
COLOURS = {
    "dpdk": "#222222",
    "rust": "#d1491b",
    "c": "#7f7f7f",
    "csharp": "#7b3fb3",
    "swift": "#f0a202",
    "go": "#00a6c8",
    "haskell": "#d95fa8",
    "java": "#8c564b",
    "ocaml": "#9aa61e",
    "typescript": "#2457c5",
    "python": "#2e9148",
}
# A language's second row has its colour, and dashes.
VARIANTS = ("-ring", "-pointers", "-numpy")
PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def colour(name: str) -> str:
    return COLOURS[name.partition("-")[0]]


def line_style(name: str) -> dict[str, Any]:
    return {"color": colour(name), "linestyle": "--" if name.endswith(VARIANTS) else "-"}


class Canvas:
    """Panels side by side, which share their vertical axis."""

    def __init__(self, panels: int, height: float, shares_axis: bool) -> None:
        self.figure = Figure(figsize=(10, height), layout="constrained")
        grid = self.figure.subplots(1, panels, sharey=shares_axis, squeeze=False)
        self.panels: list[Axes] = list(grid[0])

    def legend(self) -> None:
        lines = (zip(*panel.get_legend_handles_labels(), strict=True) for panel in self.panels)
        by_label = {label: handle for panel in lines for handle, label in panel}
        self.figure.legend(by_label.values(), by_label.keys(), loc="outside right center")

    def plot(self) -> Plot:
        text = io.StringIO()
        self.figure.savefig(text, format="svg", metadata=dict.fromkeys(["Creator", "Date"]))
        return Plot(text.getvalue())


@contextmanager
def canvas(panels: int = 1, height: float = 4.6, shares_axis: bool = True) -> Iterator[Canvas]:
    with matplotlib.rc_context(STYLE):
        yield Canvas(panels, height, shares_axis)
