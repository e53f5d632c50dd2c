"""The tester, several queues, and ports other than an 82599."""

from .. import papers
from ..document import Exhibit, Section, Table, find, number, percent, rough, select
from ..names import title
from ..results import Row


def tester_table(runs: list[Row]) -> Table:
    def line(size: Row) -> list[str]:
        delays = size["latency_ns"][0] if size["latency_ns"] else {}
        return [
            number(size["size"]),
            rough(size["pps"] and size["pps"] / 1e6),
            percent(size["pps"] and size["pps"] / size["line_pps"]),
            size["limit"],
            *(rough(delays[it] / 1000) if delays else "" for it in ("p50", "p99", "p99_9", "max")),
        ]

    headings = ["Frame bytes", "Mpps without loss", "Of line rate", "Limit"]
    return Table(
        [*headings, "Latency in µs: 50%", "99%", "99.9%", "max"], list(map(line, runs[0]["sizes"]))
    )


def queues_table(rows: list[Row]) -> Table:
    counts = sorted({row["queues"] for row in rows})

    def line(name: str) -> list[str]:
        own = select(rows, name=name)
        growth = f"{own[-1]['percent_over_one_queue']:+.1f}%"
        return [title(name), *(number(row["instructions_per_packet"], 1) for row in own), growth]

    return Table(
        ["Program", "1 queue", *map(str, counts[1:]), f"At {counts[-1]}, over one queue"],
        [line(name) for name in dict.fromkeys(row["name"] for row in rows)],
    )


def vfs_table(rows: list[Row]) -> Table:
    def count(name: str) -> str:
        return number(find(rows, name=name)["instructions_per_packet"], 1)

    return Table(
        ["Virtual functions", "Pool", "Ring"],
        [[vfs, count(f"vf{vfs}-pool"), count(f"vf{vfs}-ring")] for vfs in ("2", "16")],
    )


def virtio_table(rows: list[Row]) -> Table:
    def line(layout: str) -> list[str]:
        both = [find(rows, name=f"{driver}virtio-{layout}") for driver in ("", "dpdk-")]
        counts = (number(row["instructions_per_packet"]) for row in both)
        return [layout.title(), *counts, *(rough(row["ns_hot"]) for row in both)]

    return Table(
        ["Rings", "Instructions", "DPDK's", "ns hot", "DPDK's"], [line("split"), line("packed")]
    )


def xdp_table(rows: list[Row]) -> Table:
    def line(row: Row) -> list[str]:
        rivals = [it for it in select(rows, size=row["size"]) if it is not row]
        times = row["cpu_ns_median"], min(it["cpu_ns_median"] for it in rivals)
        return [number(row["size"]), *map(number, times), rough(row["speedup_median"])]

    return Table(
        ["Frame bytes", "CPU ns, median", "testpmd's", "Times testpmd's rate, in paired blocks"],
        [line(row) for row in select(rows, name="xdp")],
    )


RFC_2544 = Section(
    "Throughput by RFC 2544",
    f"{papers.TINYNF_PAPER}: the method of its table 3",
    "ringway measure searches for the highest rate without loss between two modelled ports that a "
    "cable joins. One thread is the tester and both cards, so this shows the search at work and "
    "the tester's own limit on the model. It is no device's rate.",
    "The paper uses MoonGen on a second machine, with the cards' timestamps.",
    [Exhibit("rfc2544", "The tester on a bare modelled cable", ["rfc2544"], tester_table)],
)

QUEUES = Section(
    "Several queues and virtual functions",
    f"{papers.TINYNF_PAPER}: section 8",
    "A worker on each queue, or one thread on several modelled virtual functions. The workers take "
    "turns on one core, so the cost of moving cache lines between cores is absent.",
    "The paper has 32 virtual functions on two real cards, where a no-op reaches 14 Gbit/s and the "
    "policer 12.2. Cache misses limit both, which a count of instructions does not show.",
    [
        Exhibit("queues", "Instructions per packet, by queues", ["queues"], queues_table),
        Exhibit("vfs", "Instructions per packet, on virtual functions", ["vfs"], vfs_table),
    ],
)

OTHER_PORTS = Section(
    "virtio and AF_XDP",
    "",
    "The virtio driver runs against modelled vhost-user back ends, beside DPDK's. The xdp port "
    "runs between veth pairs, beside testpmd, and most of its cost is the kernel's.",
    "",
    [
        Exhibit("virtio", "virtio, per packet", ["virtio"], virtio_table),
        Exhibit("xdp", "AF_XDP, per frame", ["xdp"], xdp_table),
    ],
)
