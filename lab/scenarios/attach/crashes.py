"""Drivers that are killed or hang, while the interface stays as it is."""

import hashlib
import random
import re
import statistics
from collections.abc import Sequence

from rig import check, check_equal

from .station import FAR, NEAR, Station

KILLS = 20
# Bytes that are sent between two kills.
STRETCH = 192 << 10
TRANSFER = "python3 -S /host/checkout/lab/scenarios/attach/transfer.py"
STATE = """
    ip -brief -4 address show card0; ip route; cat /sys/class/net/card0/{ifindex,carrier_changes}
"""


def check_kills(station: Station) -> None:
    guest, sent = station.guest, random.Random(1).randbytes((KILLS + 1) * STRETCH)
    (guest.share / "payload").write_bytes(sent)
    before = guest.run(f"ip route add 203.0.113.0/24 via {FAR}; {STATE}").out
    command = f"{TRANSFER} /share/payload {STRETCH} {station.job.pid()} {NEAR} {FAR}"
    result = guest.run(command).json()
    kills = result["kills"]

    claim = f"{len(sent):,} bytes of one TCP connection come back with the right SHA-256"
    check_equal(claim, result["sha256"], hashlib.sha256(sent).hexdigest())
    guest.wait_until("the last driver's line", lambda: len(station.drivers()) > KILLS)
    victims = station.drivers()[:KILLS]
    check_equal(f"{KILLS} drivers were killed meanwhile", [it["pid"] for it in kills], victims)
    check_equal("the supervisor saw each", station.job.output().count("killed by SIGKILL"), KILLS)
    is_midway = [0 < it["received"] < it["sent"] < len(sent) for it in kills]
    check("each died with bytes on their way, and more to come", all(is_midway), kills)
    check_equal(
        "addresses and routes stay, and the carrier never drops", guest.run(STATE).out, before
    )

    restarts = [float(it) for it in re.findall(r"took ([\d.]+) ms", station.job.output())]
    report("the supervisor's own time for a restart", restarts)
    report("from kill -9 until a frame arrives again", [it["outage"] * 1e3 for it in kills])


def report(what: str, milliseconds: Sequence[float]) -> None:
    median, worst = statistics.median(milliseconds), max(milliseconds)
    print(f"      {what}: median {median:.0f} ms, worst {worst:.0f} ms (emulated)", flush=True)


def check_hang(station: Station) -> None:
    guest, victim = station.guest, station.drivers()[-1]
    before = guest.run(f"{STATE}\nkill -STOP {victim}").out
    check("a ping waits out a driver that hangs", station.reaches(FAR))
    guest.wait_until("another driver", lambda: station.drivers()[-1] != victim)
    claim, output = "which was replaced, with the interface unchanged", station.job.output()
    check(claim, "the driver hung" in output and guest.run(STATE).out == before, output)
