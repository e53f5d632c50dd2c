"""Java's garbage collectors."""

from typing import Any

from .. import papers
from ..document import Exhibit, Plot, Section, Table, find, number, rough, select
from ..names import COLLECTORS
from ..results import Row
from . import latency
from .rates import batch_sizes

KINDS = {"": "No allocation", "-garbage": "20 bytes per packet"}
TITLES = {
    f"java-{name}{kind}": f"{label}, with garbage" if kind else label
    for kind in KINDS
    for name, label in COLLECTORS.items()
}


def rates_table(rows: list[Row]) -> Table:
    sizes = batch_sizes(rows)

    def line(name: str, label: str) -> list[str]:
        paper = papers.COLLECTOR_MPPS[name.split("-")[1]] if name.endswith("-garbage") else {}
        return [
            label,
            rough(find(rows, name=name, batch=32)["allocated_bytes_per_packet"]),
            *(rough(1000 / find(rows, name=name, batch=size)["ns_hot_mean"]) for size in sizes),
            *(number(paper.get(size), 1) for size in sizes),
        ]

    return Table(
        [
            "Collector",
            "Bytes per packet",
            *(f"Batch {size}" for size in sizes),
            *(f"Paper's Mpps at {size}" for size in sizes),
        ],
        [line(name, label) for name, label in TITLES.items() if select(rows, name=name)],
    )


def latency_plot(rows: list[Row], languages: list[Row]) -> Plot:
    def style(name: str) -> dict[str, Any]:
        collector = name.split("-")[1]
        return {"label": COLLECTORS[collector], "color": f"C{list(COLLECTORS).index(collector)}"}

    rate = latency.rates(rows)[-1]
    panels = {
        f"{heading}, {rate:g} Mpps": [
            row
            for name in COLLECTORS
            for row in select(rows, name=f"java-{name}{kind}", rate_mpps=rate)
        ]
        for kind, heading in KINDS.items()
    }
    panels = {heading: shown for heading, shown in panels.items() if shown}
    floor = find(languages, name=latency.FLOOR, rate_mpps=rate)
    return latency.ccdf_plot(panels, [floor] * len(panels), style)


def latency_table(rows: list[Row]) -> Table:
    return latency.table(select(rows, rate_mpps=latency.rates(rows)[-1]), "Collector", TITLES)


SECTION = Section(
    "Java's collectors",
    f"{papers.LANGUAGES_PAPER}: table 7 and figure 4",
    "The Java driver allocates nothing per packet, so each collector is also run with a program "
    "that makes 20 bytes of garbage per packet, as the paper's driver did. Rates are means over "
    "all blocks with hot caches, so that pauses count. The first table of this report has the "
    "allocation of every language.",
    "The paper has OpenJDK 12, whose CMS collector is gone, and packets per second on a card. It "
    "found Shenandoah's latency the lowest, and ZGC the best trade between latency and rate. Here "
    "a collector's threads share the driver's one core.",
    [
        Exhibit("collectors", "Packets per µs of CPU time", ["collectors"], rates_table),
        Exhibit(
            "collector-latency-plot",
            "Latency of every frame, by collector",
            ["collector-latency", "latency"],
            latency_plot,
        ),
        Exhibit("collector-latency", "Latency in µs", ["collector-latency"], latency_table),
    ],
)
