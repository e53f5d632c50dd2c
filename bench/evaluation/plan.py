"""The parts of the evaluation, and the commands that measure them."""

import os
from dataclasses import dataclass

from .names import COLLECTORS, DRIVERS, FUNCTIONS, TINYNF_WORKLOADS


@dataclass(frozen=True)
class Part:
    name: str
    # Each prints a JSON list of rows, or one object.
    commands: list[str]
    # About how long it takes, which only the progress display uses.
    seconds: int
    skipped: str | None = None


def parts(quick: bool) -> list[Part]:
    def pick(full: str, short: str) -> str:
        return short if quick else full

    run = pick("bench/run --json", "bench/run --json --quick")
    latency = f"bench/latency --json --seconds {pick('3 --tries 4', '0.2')} --rate"
    high, low_and_high = "3", "1,3"
    # Counting takes most of a row's time, so a quick pass does it only where it is the point.
    timed = pick(run, f"{run} --time-only")
    drivers, functions = " ".join(DRIVERS), " ".join(FUNCTIONS)
    kinds = ["-garbage"] if quick else ["", "-garbage"]
    collectors = " ".join(f"java-{name}{kind}" for kind in kinds for name in COLLECTORS)
    compared = ["noop", "police"] if quick else list(TINYNF_WORKLOADS)
    workloads = " ".join(f"{on}{name}" for name in compared for on in ("", "dpdk-"))
    compiled = pick(
        "dpdk rust-pool rust-ring rust-pool-checked rust-ring-checked c-pool c-ring",
        "rust-pool rust-pool-checked c-pool",
    )
    flows = pick("65536", "1000")
    on_both = f"--engine pool,ring --flows {flows}"
    sizes = pick("1 2 4 8 16 32 64 128 256", "1 32").split()

    one_core = "it needs two cores" if len(os.sched_getaffinity(0)) < 2 else None
    no_root = "it needs root" if os.geteuid() else None
    too_slow = "a quick pass has no time for it" if quick else None
    return [
        Part("drivers", [f"{run} {drivers} rust-queues c-dpdk-layer"], 75),
        Part("batches", [f"{run} --time-only --batch {size} {drivers}" for size in sizes], 280),
        Part("checks", [f"{run} --batch {pick('1,8,32', '32')} {compiled}"], 90),
        Part("traffic", [f"{timed} --traffic mixed,bursts,late dpdk rust-pool rust-ring"], 40),
        Part("latency", [f"{latency} {low_and_high} {drivers}"], 150, one_core),
        Part(
            "collectors", [f"{run} --time-only --batch {pick('4,32,256', '32')} {collectors}"], 130
        ),
        Part("collector-latency", [f"{latency} {high} {collectors}"], 90, one_core),
        Part("workloads", [f"{run} {on_both} {workloads}"], 40),
        Part("functions", [f"{timed} {on_both} {functions}"], 80),
        Part("tcp", [f"{run} {on_both} --traffic tcp firewall balance nat"], 40, too_slow),
        Part("large-tables", [f"{run} --flows 655360 {functions}"], 120, too_slow),
        Part("function-latency", [f"{latency} {low_and_high} {on_both} {functions}"], 90, one_core),
        Part(
            "queues",
            [
                f"bench/run --json --quick --queues {pick('1,2,4,8,16', '1,16')} --flows 16384 "
                + pick("rust-pool rust-ring balance firewall bridge police nat", "rust-pool")
            ],
            90,
        ),
        Part("vfs", [f"{run} vf2-pool vf2-ring vf16-pool vf16-ring"], 30, too_slow),
        Part(
            "virtio",
            [f"{run} dpdk-virtio-split virtio-split dpdk-virtio-packed virtio-packed"],
            20,
        ),
        Part("xdp", [f"{run} xdp dpdk-xdp"], 40, no_root or too_slow),
        Part("lines", ["bench/lines --json"], 10),
        Part("engines", ["bench/lines --json --engines"], 3),
        Part("safety", ["bench/safety --json"], 40),
        Part(
            "rfc2544",
            [
                '"$(bench/build ringway)/ringway" measure sim:cable=x sim:cable=x --json '
                f"--settle 50ms --resolution 5% {pick('--trial 500ms', '--trial 100ms --size 60')}"
            ],
            40,
        ),
        Part("echo", ["bench/echo --json"], 180, too_slow),
        Part("disk", ["bench/disk --json"], 100, too_slow),
    ]
