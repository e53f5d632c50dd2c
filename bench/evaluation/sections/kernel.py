"""Drivers that serve the kernel, beside the kernel's own."""

from statistics import median

from .. import papers, plots
from ..document import Exhibit, Plot, Section, Table, number, percent, rough, select
from ..results import Row

DRIVERS = {"linux": "dpdk", "ringway": "rust"}


def echo_plot(runs: list[Row]) -> Plot:
    loads = runs[0]["loads"]
    offered = [load["offered_mbit"] for load in loads]
    measures = [("echoed_mbit", 1, "Echoed, Mbit/s"), ("cpu", 100, "CPU use, %")]
    with plots.canvas(2, height=3.4, shares_axis=False) as canvas:
        for panel, (key, scale, heading) in zip(canvas.panels, measures, strict=True):
            for driver, like in DRIVERS.items():
                values = [scale * load[driver][key] for load in loads]
                colour = plots.colour(like)
                panel.semilogx(offered, values, marker=".", color=colour, label=driver.title())
            panel.xaxis.set_major_formatter(plots.PLAIN)
            panel.set(title=heading, xlabel="Offered, Mbit/s", ylim=0)
        canvas.legend()
        return canvas.plot()


def echo_table(runs: list[Row]) -> Table:
    loads = runs[0]["loads"]
    lines = [
        [
            number(load["offered_mbit"]),
            *(number(load[driver]["echoed_mbit"]) for driver in DRIVERS),
            percent(load["ringway"]["echoed_mbit"] / load["linux"]["echoed_mbit"])
            if load["linux"]["echoed_mbit"]
            else "",
            *(percent(load[driver]["cpu"]) for driver in DRIVERS),
        ]
        for load in loads
    ]
    peaks = (number(max(load[driver]["echoed_mbit"] for load in loads)) for driver in DRIVERS)
    echoes = ["Linux echoes", "Ringway echoes", "Ratio"]
    return Table(
        ["Offered, Mbit/s", *echoes, "Linux's CPU", "Ringway's CPU"],
        [*lines, ["Peak", *peaks, percent(runs[0]["peak_ratio"]), "", ""]],
    )


def disk_table(runs: list[Row]) -> Table:
    def line(linux: Row, ringway: Row) -> list[str]:
        throttle = linux["throttle_mib_per_second"]
        speeds = [median(row["mib_per_second"]) for row in (linux, ringway)]
        return [
            f"throttled to {throttle} MiB/s" if throttle else "unthrottled",
            f"{linux['request_bytes'] / 1024:g} KiB",
            *map(rough, speeds),
            percent(speeds[1] / speeds[0]),
            *(percent(median(row["cpu_percent"]) / 100) for row in (linux, ringway)),
        ]

    speeds = ["Linux, MiB/s", "Ringway, MiB/s", "Ratio"]
    return Table(
        ["Disk", "Request", *speeds, "Linux's CPU", "Ringway's CPU"],
        list(map(line, *(select(runs[0]["rows"], driver=driver) for driver in DRIVERS))),
    )


SECTION = Section(
    "Drivers that serve the kernel",
    f"{papers.USER_LEVEL_PAPER}: figures 2 and 4",
    "Linux's own drivers and Ringway's take turns in one emulated guest with one processor: UDP "
    "echo of 1,024 bytes on QEMU's e1000, and sequential reads from its AHCI disk. These figures "
    "are emulated, and say nothing about hardware.",
    "The paper has real devices, and a kernel module with shared rings and no copy, where these "
    "drivers have TAP and ublk. Its echo peaks at 790 against 850 Mbit/s, or 93%, for at most 7% "
    "more CPU. Its disk's throughput is equal, for at most 17% more CPU.",
    [
        Exhibit("echo-plot", "UDP echo under rising load", ["echo"], echo_plot),
        Exhibit("echo", "UDP echo", ["echo"], echo_table),
        Exhibit("disk", "Disk reads by request size", ["disk"], disk_table),
    ],
)
