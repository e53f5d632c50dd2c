"""An attached card, set up as the manual says, with a cable to a card that Linux drives."""

import re
import shlex
from typing import Any

from rig import USER, Device, Guest, commands_of

NEAR, FAR = "192.0.2.1", "192.0.2.2"
IN_FAR = "ip netns exec far"


class Station:
    def __init__(self, guest: Guest, card: Device, peer: Device) -> None:
        self.guest, self.card, self.peer = guest, card, peer
        card.wire.connect(peer.wire)
        card.wire.keeps_frames = peer.wire.keeps_frames = False
        guest.run(f"""
            ip netns add far; ip link set {guest.interface(peer)} netns far name wire
            ip -n far address add {FAR}/24 dev wire; ip -n far link set wire up
        """)
        script = commands_of("attach.md", "Set-up").replace("03:00.0", card.address)
        *steps, last = script.splitlines()
        script = "\n".join(["{", *steps, "} >&2", f"exec {last} --json"])
        self.job = guest.start(f"bash -e -c {shlex.quote(script)}", USER)
        self.job.wait_for("is running")

    def drivers(self) -> list[int]:
        """The process id of each driver that has come up."""
        return [int(pid) for pid in re.findall(r"driver (\d+) is running", self.job.output())]

    def link(self) -> Any:
        return self.guest.run("ip -json link show card0").json()[0]

    def reaches(self, address: str, flags: str = "") -> bool:
        return self.guest.attempt(f"ping -c 1 -w 120 {flags} {address}").status == 0

    def is_reached_at(self, address: str) -> bool:
        return self.guest.attempt(f"{IN_FAR} ping -c 1 -w 120 {address}").status == 0
