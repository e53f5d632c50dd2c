"""The command line of bench/echo."""

import argparse
import json
import signal
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path
from statistics import median
from typing import Any

from rig import Failure, Lab, check, tools

from .clients import Run
from .guest import DRIVERS, serving

LOADS = "10,25,50,75,100,125,150,175,200,300,900"


def loads(text: str) -> list[int]:
    return [positive(load) for load in text.split(",")]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def measure(lab: Lab, programs: Path, options: argparse.Namespace) -> list[dict[str, Any]]:
    runs: dict[tuple[int, str], list[Run]] = {}
    with serving(lab, programs) as (_, clients):
        for driver in DRIVERS:
            # This also warms up: QEMU translates code on first use.
            check(f"{driver}: datagrams come back intact", clients[driver].offer(50, 2).echoes)
        for turn in range(options.rounds):
            print(f"round {turn + 1} of {options.rounds}", flush=True)
            for load in options.loads:
                for driver in DRIVERS[:: -1 if turn % 2 else 1]:
                    runs.setdefault((load, driver), []).append(clients[driver].offer(load, 1))
    return [
        {"offered_mbit": load} | {driver: medians(runs[load, driver]) for driver in DRIVERS}
        for load in options.loads
    ]


def medians(runs: list[Run]) -> dict[str, float]:
    return {
        "echoed_mbit": round(median(run.megabits for run in runs), 1),
        "cpu": round(median(min(1, run.busy_seconds / run.seconds) for run in runs), 2),
    }


def print_table(result: dict[str, Any]) -> None:
    print("UDP echo of 1,024 bytes on QEMU's e1000. Emulated: no figure is a card's.\n")
    print("| Offered, Mbit/s | Linux echoes | Ringway echoes | Linux's CPU | Ringway's CPU |")
    print("|---|---|---|---|---|")
    for row in result["loads"]:
        cells = [f"{row[driver]['echoed_mbit']:.0f}" for driver in DRIVERS]
        cells += [f"{row[driver]['cpu']:.0%}" for driver in DRIVERS]
        print(f"| {row['offered_mbit']} | {' | '.join(cells)} |")
    print(f"\nRingway's peak is {result['peak_ratio']:.0%} of Linux's.")


def main() -> int:
    parser = argparse.ArgumentParser("bench/echo", description="See docs/attach.md.")
    parser.add_argument("--loads", type=loads, default=LOADS, help="in Mbit/s (%(default)s)")
    parser.add_argument("--rounds", type=positive, default=5, help="of 1 s a load (%(default)s)")
    parser.add_argument("--json", action="store_true", help="print one object, not a table")
    options = parser.parse_args()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        with (
            tempfile.TemporaryDirectory(prefix="ringway-lab-") as name,
            redirect_stdout(sys.stderr),
        ):
            programs = Path(tools.output_of(["bench/build", "ringway", "bench-echo"]).strip())
            rows = measure(Lab(tools.prepare(Path(name), []), Path(name)), programs, options)
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    linux, ringway = (max(row[driver]["echoed_mbit"] for row in rows) for driver in DRIVERS)
    result = {"emulated": True, "loads": rows, "peak_ratio": round(ringway / linux, 3)}
    if options.json:
        print(json.dumps(result))
    else:
        print_table(result)
    return 0


sys.exit(main())
