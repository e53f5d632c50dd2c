"""The tail latency of each language."""

from collections.abc import Callable
from typing import Any

from .. import papers, plots
from ..document import Exhibit, Plot, Section, Table, find, percent, rough, select
from ..names import DRIVERS, title
from ..results import Row

FLOOR = "c-pool"
PERCENTILES = ["50", "99", "99.9", "99.99", "max"]
# Past this loss a driver has not kept up, and its latency is only the depth of its ring.
OVERLOADED = 0.05
BEHIND = "(void: the model fell behind)"


def rates(rows: list[Row]) -> list[float]:
    return sorted({row["rate_mpps"] for row in rows})


def loss(row: Row) -> float:
    return float(row["lost"] / row["offered"])


def label(name: str, *rows: Row) -> str:
    return name if all(row["model_kept_rate"] for row in rows) else f"{name} {BEHIND}"


def microseconds(row: Row, percentile: str, field: str = "percentiles_ns") -> str:
    return rough(row[field][percentile] / 1000)


def ccdf_plot(
    panels: dict[str, list[Row]], floors: list[Row], style: Callable[[str], dict[str, Any]]
) -> Plot:
    """Draws each panel's rows over the shape of its floor."""

    def points(row: Row) -> tuple[list[float], list[float]]:
        # A logarithmic axis has no zero, so the slowest frame counts as half of one.
        least = 0.5 / row["offered"]
        return [ns / 1000 for ns, _ in row["ccdf"]], [max(it, least) for _, it in row["ccdf"]]

    with plots.canvas(len(panels), height=5) as canvas:
        for panel, (heading, rows), floor in zip(
            canvas.panels, panels.items(), floors, strict=True
        ):
            for row in rows:
                if row["model_kept_rate"] and loss(row) <= OVERLOADED:
                    panel.loglog(*points(row), linewidth=1.2, **style(row["name"]))
            panel.fill_between(*points(floor), color="#dddddd", label="C, the noise floor")
            panel.set(xscale="log", yscale="log", title=heading, xlabel="Latency, µs")
            panel.xaxis.set_major_formatter(plots.PLAIN)
            panel.yaxis.set_major_formatter(lambda share, _: percent(share))
            panel.minorticks_off()
        canvas.panels[0].set_ylabel("Share of frames that took longer")
        canvas.legend()
        return canvas.plot()


def languages_plot(rows: list[Row]) -> Plot:
    shown = [row for row in rows if row["name"] not in (FLOOR, "c-ring", "csharp-pointers")]
    return ccdf_plot(
        {f"{rate:g} Mpps": select(shown, rate_mpps=rate) for rate in rates(rows)},
        [find(rows, name=FLOOR, rate_mpps=rate) for rate in rates(rows)],
        lambda name: plots.line_style(name) | {"label": title(name)},
    )


def table(rows: list[Row], heading: str, titles: dict[str, str]) -> Table:
    shares = [it if it == "max" else f"{it}%" for it in PERCENTILES]
    return Table(
        [heading, "Mpps", *shares, "Lost", "The model's own lateness, max"],
        [
            [
                label(shown, row),
                f"{rate:g}",
                *(microseconds(row, percentile) for percentile in PERCENTILES),
                percent(loss(row)),
                microseconds(row, "max", "model_late_ns"),
            ]
            for rate in rates(rows)
            for name, shown in titles.items()
            for row in select(rows, name=name, rate_mpps=rate)
        ],
    )


SECTION = Section(
    "Tail latency",
    f"{papers.LANGUAGES_PAPER}: figure 3",
    "The model runs on a second core and offers frames at a constant rate, half in each direction. "
    "Every frame is timed on the model's wires, from when it was due, so no stall is hidden. A "
    "frame that finds the ring full is lost. C has no runtime, so its tail is the machine's: only "
    f"what lies well outside it is a language's. The plot leaves out a driver that loses over "
    f"{OVERLOADED:.0%}, as the paper does with those that cannot keep up. It also leaves out a row "
    "that is void, because a busy machine kept the model from offering the rate.",
    "The paper takes hardware timestamps from fibre splitters, at 1, 10 and 20 Mpps, on an "
    "isolated core. There C's and Rust's slowest frames take five times the median, Go pauses "
    "least among the collected languages, C# reaches 55 µs, and Swift's tail is like Haskell's. "
    "It leaves out the first five seconds of Java and JavaScript; here they are warmed up first. "
    "The model cannot offer the paper's higher rates, and no card's own delay is included.",
    [
        Exhibit("latency-plot", "Latency of every frame", ["latency"], languages_plot),
        Exhibit("latency", "Latency in µs", ["latency"], lambda it: table(it, "Driver", DRIVERS)),
    ],
)
