"""What each driver costs per packet, and how that depends on the batch."""

from .. import papers, plots
from ..document import Exhibit, Plot, Section, Table, find, number, percent, rough, select
from ..names import DRIVERS, title
from ..results import Row

CACHES = {"hot": "Caches hot", "cold": "Caches cold"}


def headline_plot(rows: list[Row]) -> Plot:
    shown = [row for row in rows if row["name"] in DRIVERS and row["name"] != "csharp-pointers"]
    shown.sort(key=lambda row: row["speedup_hot"])
    with plots.canvas(2, height=4.4) as canvas:
        for panel, (cache, heading) in zip(canvas.panels, CACHES.items(), strict=True):
            speedups = [row[f"speedup_{cache}"] for row in shown]
            colours = [plots.colour(row["name"]) for row in shown]
            bars = panel.barh([title(row["name"]) for row in shown], speedups, color=colours)
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            panel.bar_label(bars, [rough(it) for it in speedups], padding=3, bbox=backing)
            panel.axvline(1, color=plots.colour("dpdk"), linewidth=0.8, linestyle=":")
            panel.set_xlim(0, 1.1 * max(row["speedup_hot"] for row in shown))
            panel.set(title=heading, xlabel="Times DPDK's rate, on the modelled 82599")
            panel.grid(visible=False, axis="y")
        return canvas.plot()


def drivers_table(rows: list[Row]) -> Table:
    headings = ["Driver", "Instructions", "Doorbells", "Bytes allocated", "ns hot", "ns cold"]
    return Table(
        [*headings, "Times DPDK's rate, hot", "Cold"],
        [
            [
                title(row["name"]),
                number(row["instructions_per_packet"], 1),
                number(row["doorbells_per_packet"], 3),
                rough(row["allocated_bytes_per_packet"]),
                *(rough(row[key]) for key in ("ns_hot", "ns_cold", "speedup_hot", "speedup_cold")),
            ]
            for row in rows
        ],
    )


def traffic_table(rows: list[Row]) -> Table:
    shapes = list(dict.fromkeys(row["traffic"] for row in rows))

    def cells(row: Row) -> list[str]:
        return [number(row["instructions_per_packet"], 1), rough(row["speedup_hot"])]

    return Table(
        ["Driver", *(it for shape in shapes for it in (f"Instructions, {shape}", "Times DPDK"))],
        [
            [title(name), *(it for row in select(rows, name=name) for it in cells(row))]
            for name in dict.fromkeys(row["name"] for row in rows)
        ],
    )


def batch_sizes(rows: list[Row]) -> list[int]:
    return sorted({row["batch"] for row in rows})


def batches_plot(rows: list[Row]) -> Plot:
    with plots.canvas(2, height=5) as canvas:
        for panel, (cache, heading) in zip(canvas.panels, CACHES.items(), strict=True):
            for name, label in DRIVERS.items():
                own = select(rows, name=name)
                points = [row["batch"] for row in own], [1000 / row[f"ns_{cache}"] for row in own]
                panel.loglog(*points, marker=".", label=label, **plots.line_style(name))
            panel.set_xticks(batch_sizes(rows))
            panel.set_xticks([], minor=True)
            panel.xaxis.set_major_formatter(plots.PLAIN)
            panel.yaxis.set_major_formatter(plots.PLAIN)
            panel.set(title=heading, xlabel="Batch size")
        canvas.panels[0].set_ylabel("Packets per µs of CPU time")
        canvas.legend()
        return canvas.plot()


def batches_table(rows: list[Row]) -> Table:
    sizes = batch_sizes(rows)
    return Table(
        ["Driver", *(f"Batch {size}" if size == sizes[0] else str(size) for size in sizes)],
        [
            [label, *(rough(find(rows, name=name, batch=size).get("ns_hot")) for size in sizes)]
            for name, label in DRIVERS.items()
        ],
    )


def share_of_c_table(rows: list[Row]) -> Table:
    c = find(rows, name="c-pool")
    return Table(
        ["Driver", "Hot", "Cold", "Paper's"],
        [
            [
                title(name),
                *(percent(c[key] / find(rows, name=name)[key]) for key in ("ns_hot", "ns_cold")),
                percent(papers.SHARE_OF_C.get(name)),
            ]
            for name in DRIVERS
        ],
    )


HEADLINE = Section(
    "Cost per packet",
    "",
    "Each driver forwards 60-byte frames between two modelled 82599s on one core, in batches of "
    "32, and touches a byte of each. Only the driver's turns are timed, and every frame is "
    "checked. Times are the best block's. Hot leaves the model's writes in the caches, and cold "
    "flushes them. Instructions are callgrind's count, which a JIT's code has none of.",
    "",
    [
        Exhibit("headline", "Forwarding rate beside DPDK's", ["drivers"], headline_plot),
        Exhibit("drivers", "Per packet, at batch 32", ["drivers"], drivers_table),
        Exhibit(
            "traffic",
            "With mixed lengths, random bursts and late completions; caches hot",
            ["traffic"],
            traffic_table,
        ),
    ],
)

BATCHES = Section(
    "Rate by batch size",
    f"{papers.LANGUAGES_PAPER}: figure 2 and table 9",
    "The same rounds at each batch size. A round has 224 frames for each port, so no batch is "
    "longer than that. Python's batches hold at most 128 frames. Below 4, DPDK uses its scalar "
    "paths.",
    "The paper measures packets per second on two X520 cards, where C and Rust reach 94% of line "
    "rate, most languages level off between 32 and 128, and Python peaks at 0.14 Mpps. Its table "
    "is for a Xeon slowed to 1.6 GHz. Here PCIe and the time of a register write are absent, which "
    "widens the gaps between languages. Its C and Rust have a pool, its C# uses pointers, and its "
    "JavaScript stands beside TypeScript.",
    [
        Exhibit("batches-plot", "Rate by batch size", ["batches"], batches_plot),
        Exhibit("batches", "Nanoseconds per packet, caches hot", ["batches"], batches_table),
        Exhibit("share-of-c", "Rate at batch 32, as a share of C's", ["drivers"], share_of_c_table),
    ],
)
