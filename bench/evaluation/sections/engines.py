"""The pool, the closed ring and DPDK under network functions."""

from .. import papers, plots
from ..document import Exhibit, Plot, Section, Table, find, magnitude, number, percent, rough
from ..names import FUNCTIONS, TINYNF_WORKLOADS, title
from ..results import Row
from . import latency

ENGINES = ["pool", "ring"]


def on_each_driver(rows: list[Row], workload: str) -> list[Row]:
    ours = (find(rows, name=workload, engine=engine) for engine in ENGINES)
    return [find(rows, name=f"dpdk-{workload}"), *ours]


def workloads(rows: list[Row]) -> dict[str, str]:
    """Those that were measured, which in a quick pass are not all."""
    return {name: label for name, label in TINYNF_WORKLOADS.items() if find(rows, name=name)}


def instructions(row: Row) -> str:
    return number(row.get("instructions_per_packet"))


def workloads_plot(rows: list[Row]) -> Plot:
    colours = {"DPDK": plots.colour("dpdk"), "Pool": "#eba183", "Closed ring": plots.colour("rust")}
    shown = workloads(rows)
    with plots.canvas(2, height=3.8) as canvas:
        ours, theirs = canvas.panels
        for place, workload in enumerate(shown):
            measured = [row["instructions_per_packet"] for row in on_each_driver(rows, workload)]
            published = papers.WORKLOAD_INSTRUCTIONS[workload]
            for panel, labels, counts in [
                (ours, list(colours), measured),
                (theirs, ["DPDK", "Closed ring"], list(published)),
            ]:
                offsets = [0.28 * (it - (len(labels) - 1) / 2) for it in range(len(labels))]
                for label, count, offset in zip(labels, counts, offsets, strict=True):
                    bar = panel.bar(place + offset, count, 0.26, color=colours[label], label=label)
                    panel.bar_label(bar, fmt="{:.0f}", fontsize=8)
        for panel, heading in [(ours, "Measured"), (theirs, "In the paper")]:
            panel.set_xticks(range(len(shown)), shown.values())
            panel.set_title(heading)
            panel.grid(visible=False, axis="x")
        ours.set_ylabel("Instructions per packet")
        canvas.legend()
        return canvas.plot()


def workloads_table(rows: list[Row]) -> Table:
    headings = ["Instructions on DPDK", "Pool", "Ring", "ns hot on DPDK", "Pool", "Ring"]
    return Table(
        ["Function", *headings, "Paper's instructions on DPDK", "Paper's on TinyNF"],
        [
            [
                label,
                *map(instructions, on_each_driver(rows, workload)),
                *(rough(row["ns_hot"]) for row in on_each_driver(rows, workload)),
                *map(number, papers.WORKLOAD_INSTRUCTIONS[workload]),
            ]
            for workload, label in workloads(rows).items()
        ],
    )


def layer_table(rows: list[Row]) -> Table:
    return Table(
        ["Driver", "Instructions", "Times DPDK's rate, hot", "Cold"],
        [
            [title(name), instructions(row), rough(row["speedup_hot"]), rough(row["speedup_cold"])]
            for name in ("dpdk", "c-dpdk-layer", "c-ring")
            for row in [find(rows, name=name)]
        ],
    )


def functions_table(rows: list[Row]) -> Table:
    def line(name: str) -> list[str]:
        both = [find(rows, name=name, engine=engine) for engine in ENGINES]
        gigabits = [rough(driver[0]) for driver in papers.FUNCTION_FIGURES.get(name, [])]
        return [
            name,
            *map(instructions, both),
            *(rough(row["ns_hot"]) for row in both),
            number(both[0]["flows"]),
            number(both[0]["memory_bytes"] / 1e6, 1),
            *(gigabits or ["", ""]),
        ]

    headings = ["Function", "Instructions, pool", "Ring", "ns hot, pool", "Ring", "Flows", "MB"]
    return Table(
        [*headings, "Paper's Gbit/s on DPDK", "Paper's on TinyNF"], list(map(line, FUNCTIONS))
    )


def harder_table(tcp: list[Row], large: list[Row]) -> Table:
    def line(name: str) -> list[str]:
        row = find(large, name=name)
        with_tcp = (instructions(find(tcp, name=name, engine=engine)) for engine in ENGINES)
        megabytes = number(row["memory_bytes"] / 1e6)
        return [name, *with_tcp, instructions(row), rough(row["ns_hot"]), megabytes]

    at_size = f"Instructions at {large[0]['flows']:,} flows, pool"
    return Table(
        ["Function", "Instructions with TCP, pool", "Ring", at_size, "ns hot", "MB"],
        list(map(line, FUNCTIONS)),
    )


def latency_table(rows: list[Row]) -> Table:
    def line(rate: float, name: str) -> list[str]:
        both = [find(rows, name=name, engine=engine, rate_mpps=rate) for engine in ENGINES]
        cells = [latency.label(name, *both), f"{rate:g}"]
        for row in both:
            cells += [latency.microseconds(row, "50"), latency.microseconds(row, "99")]
            cells.append(percent(latency.loss(row)))
        paper = [f"{it[1]:.2f}, {it[2]:.2f}" for it in papers.FUNCTION_FIGURES.get(name, [])]
        return cells + (paper or ["", ""])

    headings = ["Function", "Mpps", "Pool: 50%", "99%", "Lost", "Ring: 50%", "99%", "Lost"]
    return Table(
        [*headings, "Paper's on DPDK: 50%, 99%", "Paper's on TinyNF"],
        [line(rate, name) for rate in latency.rates(rows) for name in FUNCTIONS],
    )


def paths_table(rows: list[Row]) -> Table:
    return Table(
        [
            "Engine",
            "Direction",
            "Lines",
            "Paths",
            "Paper's driver",
            "Paper's lines",
            "Paper's paths",
        ],
        [
            [
                row["engine"],
                row["direction"],
                number(row["lines"]),
                magnitude(row["paths"]),
                *(str(row[key]) for key in ("paper_driver", "paper_lines", "paper_paths")),
            ]
            for row in rows
        ],
    )


WORKLOADS = Section(
    "Pool, closed ring and DPDK",
    f"{papers.TINYNF_PAPER}: table 4",
    "Four functions run on both Rust engines and on DPDK's driver, with the same logic and the "
    "same frames, at batch 32. The second table has one DPDK program, compiled against DPDK and "
    "against the C driver's compatibility layer.",
    "The paper reads a Xeon's counters on real cards. Its closed ring takes one frame at a time, "
    "and its policer is Vigor's. It has no pool engine of its own. Through its compatibility "
    "layer, the policer reaches 1% more than on batched DPDK; here the program only forwards.",
    [
        Exhibit("workloads-plot", "Instructions per packet", ["workloads"], workloads_plot),
        Exhibit("workloads", "Per packet", ["workloads"], workloads_table),
        Exhibit("dpdk-layer", "The DPDK compatibility layer", ["drivers"], layer_table),
    ],
)

FUNCTIONS_UNDER_LOAD = Section(
    "Network functions",
    f"{papers.TINYNF_PAPER}: table 3",
    "A row is the whole path of a packet: driver, engine and function. Traffic fills nine tenths "
    "of the tables, in an order that no cache can foresee, so misses are most of the times. "
    "Latency is that of every frame, measured as for the languages.",
    "The paper has Vigor's five functions on real cards, with tables as full. It finds the highest "
    "rate by RFC 2544, and times probes in a background load of 1 Gbit/s, which is 1.5 Mpps. Most "
    "of its 4 µs are the cards' and the bus's, which the model lacks. It has no router.",
    [
        Exhibit("functions", "Per packet", ["functions"], functions_table),
        Exhibit("harder", "With TCP, and with large tables", ["tcp", "large-tables"], harder_table),
        Exhibit("function-latency", "Latency in µs", ["function-latency"], latency_table),
    ],
)

FAST_PATHS = Section(
    "Size of the fast paths",
    f"{papers.TINYNF_PAPER}: table 2",
    "A parser counts the lines of the functions that move frames, and the paths through them.",
    "The paper counts paths by hand, and assumes a card that keeps to its datasheet. Its O is the "
    "number of outputs, and its A the paths of allocation. These engines also check the card's "
    "replies, and move descriptors in runs of three lengths.",
    [Exhibit("fast-paths", "Lines and paths", ["engines"], paths_table)],
)
