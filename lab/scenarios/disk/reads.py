"""Sequential direct reads by request size, through Linux's ahci and through `ringway disk`.

bench/disk runs this, and docs/disk.md has the method.
"""

import argparse
import json
import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from rig import CHECKOUT, Failure, Guest, Lab, check, tools

from .hardware import MIB, Controller, Disk, boot
from .served import DEVICE, Served

DISK = Disk("bench", 0, 64)
CONTROLLER = Controller([DISK])
SIZES = [512 << shift for shift in (0, 3, 5, 7, 9, 11, 13)]
ROUNDS = 3
MILLISECONDS = 800
# In MiB/s: none, and about the pace of a 7,200 rpm disk of 2004.
THROTTLES = [None, 55]


@dataclass
class Row:
    """One figure for each round."""

    driver: str
    throttle_mib_per_second: int | None
    request_bytes: int
    mib_per_second: list[float] = field(default_factory=list)
    cpu_percent: list[float] = field(default_factory=list)


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/disk", description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="one round of two sizes")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args()
    sizes, rounds = (SIZES[1::5], 1) if options.quick else (SIZES, ROUNDS)
    try:
        with tempfile.TemporaryDirectory(prefix="ringway-lab-") as directory:
            lab = Lab(tools.prepare(Path(directory), []), Path(directory))
            build = [str(CHECKOUT / "bench/build"), "ringway", "bench-disk"]
            built = Path(tools.output_of(build).strip())
            shutil.copyfile(built / "ringway", lab.tools.ringway)
            with redirect_stdout(sys.stderr), boot(lab, [CONTROLLER]) as guest:
                shutil.copy(built / "bench-disk", guest.share)
                rows = compare(guest, sizes, rounds)
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    report = {"emulated": True, "rows": [asdict(row) for row in rows]}
    print(json.dumps(report) if options.json else table(rows))
    return 0


def compare(guest: Guest, sizes: list[int], rounds: int) -> list[Row]:
    with DISK.image(guest).open("r+b") as image:
        for sector in range(DISK.mib * MIB // 512):
            image.write(sector.to_bytes(8, "little") * 64)
    # Keeps the chipset's own controller, which has no disk, from costing time.
    guest.run("""
        cp /share/bench-disk /tmp
        echo none >/sys/bus/pci/devices/0000:00:1f.2/driver_override
        modprobe -a vfio-pci ublk_drv sd_mod ahci
    """)
    linux, ringway = (
        [Row(driver, throttle, size) for throttle in THROTTLES for size in sizes]
        for driver in ["linux", "ringway"]
    )
    for _ in range(rounds):
        guest.run(f"ringway unbind {CONTROLLER.address}; until [ -b /dev/sda ]; do sleep 0.1; done")
        measure(guest, "/dev/sda", linux)
        guest.run(f"ringway bind {CONTROLLER.address}")
        served = Served(guest, f"ringway disk {CONTROLLER.address} --json")
        measure(guest, DEVICE, ringway)
        report = served.stop().json()
        check("a round ends with no fault or restart", report["faults"] + report["restarts"] == 0)
    return linux + ringway


def measure(guest: Guest, device: str, rows: list[Row]) -> None:
    for throttle in THROTTLES:
        chosen = [row for row in rows if row.throttle_mib_per_second == throttle]
        sizes = " ".join(str(row.request_bytes) for row in chosen)
        DISK.throttle(guest, bytes_per_second=(throttle or 0) * MIB)
        lines = guest.run(f"/tmp/bench-disk {device} {MILLISECONDS} {sizes}").out.splitlines()
        for row, line in zip(chosen, lines, strict=True):
            speed, cpu = map(float, line.split())
            row.mib_per_second.append(speed)
            row.cpu_percent.append(cpu)
    DISK.throttle(guest)


def table(rows: list[Row]) -> str:
    lines = [
        "Emulated: these figures say nothing about hardware. Each is the median of its rounds.\n",
        "| Disk | Request | Linux, MiB/s | Ringway, MiB/s | Ratio | Linux, CPU | Ringway, CPU |",
        "|---|--:|--:|--:|--:|--:|--:|",
    ]
    for linux, ringway in zip(rows, rows[len(rows) // 2 :], strict=False):
        throttle, size = linux.throttle_mib_per_second, linux.request_bytes
        theirs, ours = median(linux.mib_per_second), median(ringway.mib_per_second)
        cells = [
            f"throttled to {throttle} MiB/s" if throttle else "unthrottled",
            f"{size / 1024:g} KiB",
            f"{theirs:.1f}",
            f"{ours:.1f}",
            f"{ours / theirs:.0%}",
            *(f"{median(row.cpu_percent):.0f}%" for row in (linux, ringway)),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


if __name__ == "__main__":
    sys.exit(main())
