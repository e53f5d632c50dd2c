"""Ringway's ixgbevf driver, through the guest's VFIO."""

import re

from rig import SEEDS, Card, Forwarder, Guest, check, check_equal, check_frames, make_frames

from ..devices import suite
from ..devices.kind import Kind


def bind(guest: Guest, cards: list[Card]) -> None:
    guest.run("modprobe vfio-pci; " + "; ".join(f"ringway bind {it.address}" for it in cards))
    listing = guest.run("ringway devices").out
    supported = re.findall(r"(?m)^(\S+) +\S+ +vfio-pci .* yes ", listing)
    claim = "`ringway devices` lists each VF as bound and supported"
    check_equal(claim, supported, [card.address for card in cards])
    doctor = guest.attempt(f"ringway doctor {cards[-1].address}")
    check("`ringway doctor` finds a bound VF ready", doctor.status == 0, doctor)


def pass_suite(guest: Guest, pair: list[Card]) -> None:
    suite.run_in_guest(guest, Kind("a pair of VFs", Card, drops_silently=True), list(pair))
    for card in pair:
        card.wire.take()


def forward_across_all(guest: Guest, cards: list[Card]) -> None:
    """As in TinyNF's experiment, each VF gets the frames for its own address."""
    for engine in ["pool", "ring"]:
        job = Forwarder(guest, cards, f"--engine {engine} --ring-size 64", "root").start()
        sent = [
            make_frames(range(60 + port, 1515, 7), next(SEEDS), card.mac)
            for port, card in enumerate(cards)
        ]
        for card, frames in zip(cards, sent, strict=True):
            card.wire.send(frames)
        found = [guest.receive(cards[port ^ 1], len(frames)) for port, frames in enumerate(sent)]
        everything = [frame for frames in sent for frame in frames]
        claim = f"the {engine} engine forwards {len(everything)} frames across {len(cards)} VFs"
        check_frames(claim, [frame for frames in found for frame in frames], everything)
        outcome = job.stop()
        counts = [(port["forwarded"], port["drops"]) for port in outcome.json()["ports"]]
        expected: list[tuple[int, dict[str, int]]] = [(len(frames), {}) for frames in sent]
        check_equal("it counts the same, and ends well", (outcome.status, counts), (0, expected))


def meet_distrust(guest: Guest, trusted: Card, untrusted: Card) -> None:
    ports = f"{trusted.address} {untrusted.address}"
    outcome = guest.attempt(f"ringway forward {ports} --duration 1ms")
    is_told = all(fix in outcome.err for fix in ["trust on", "spoofchk off"])
    check("an untrusted VF opens, and names the fixes", outcome.status == 0 and is_told, outcome)
