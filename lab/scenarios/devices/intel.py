"""QEMU's 82576, 82540EM and 82545EM."""

import time
from collections.abc import Callable
from functools import partial

from rig import SEEDS, Device, Forwarder, Guest, Nic, check, check_equal, check_frames, make_frames
from scenarios.vfio import life_cycle
from scenarios.vfio.host import check_refusal, listed
from scenarios.vfio.interrupts import check_interrupts

from .kind import Kind, bind_to_vfio

JUMBO = range(1515, 9019)
# Few enough for a ring, even at two descriptors each.
LOT = 200


def check_igb(forwarder: Forwarder) -> None:
    check_any(forwarder, "8086:10c9")
    check_interrupts(forwarder)
    check_overflow(forwarder)
    forwarder.check_run("the ring engine", forwarder.start("--engine ring --interrupts"))
    check_too_long(forwarder, "--engine ring --ring-size 64", 1500, [1519, 2049, 9014])
    check_nulls(forwarder)


def check_82540(forwarder: Forwarder) -> None:
    check_any(forwarder, "8086:100e")
    check_interrupts(forwarder)
    check_overflow(forwarder)
    check_missed(forwarder)
    refusal = forwarder.guest.attempt(forwarder.command("--engine ring"))
    check_refusal("the ring engine is refused", refusal, "82540EM", "use the pool engine")


def check_82545(forwarder: Forwarder) -> None:
    check_any(forwarder, "8086:100f")
    job = forwarder.start("--interrupts --ring-size 4096")
    line = forwarder.guest.run(f"grep -F '({forwarder.cards[0].address})' /proc/interrupts").out
    check("both cards have the same INTx line", forwarder.cards[1].address in line, line)
    forwarder.check_run("with interrupts and the largest ring", job)


def check_any(forwarder: Forwarder, pci_id: str) -> None:
    guest, address = forwarder.guest, forwarder.cards[0].address
    row = listed(guest)[address]
    found = (row["id"], row["supported"], row["untested"])
    check_equal("`devices` lists it as supported", found, (pci_id, True, False))
    doctor = guest.attempt(f"ringway doctor {address}")
    check("`doctor` finds nothing in the way", doctor.status == 0, doctor)
    check_jumbo(forwarder)
    check_too_long(forwarder, "", 2100, [2119, 3072, 4096, 4097, 9014, 9724])
    check_link(forwarder)
    check_restart(forwarder)


def carry(forwarder: Forwarder, sent: list[bytes], count: int) -> list[bytes]:
    forwarder.cards[0].wire.send(sent)
    return forwarder.guest.receive(forwarder.cards[1], count)


def settle(forwarder: Forwarder, port: int) -> list[bytes]:
    """Offers frames until the newest crosses, and returns the others that came before it."""
    near, far = forwarder.cards[port], forwarder.cards[1 - port]
    offered: list[bytes] = []
    found: list[bytes] = []

    def has_crossed() -> bool:
        offered.extend(make_frames([60], next(SEEDS)))
        near.wire.send(offered[-1:])
        # Each wait is longer, so the newest gets its time however slow the guest is.
        for _ in range(5 * len(offered)):
            time.sleep(0.02)
            found.extend(far.wire.take())
            if offered[-1] in found:
                return True
        return False

    forwarder.guest.wait_until("traffic to resume", has_crossed)
    return [frame for frame in found if frame not in offered]


def check_restart(forwarder: Forwarder) -> None:
    """Nothing resets QEMU's e1000 in between, so the next process finds it running."""
    outcome = life_cycle.stop_under_traffic(forwarder, "KILL")
    check("kill -9 under traffic ends it", outcome.status == 128 + 9, outcome)
    job = forwarder.start()
    rest = set(settle(forwarder, 0) + settle(forwarder, 1))
    check("what remains of the flood is intact", rest and rest <= set(life_cycle.FLOOD))
    forwarder.exchange("after a restart", range(300, 700))
    outcome = job.stop()
    check("it ends with status 0", outcome.status == 0, outcome)


def check_overflow(forwarder: Forwarder) -> None:
    job = forwarder.start("--interrupts --ring-size 64")
    settle(forwarder, 0)
    sent = make_frames([60] * 300, next(SEEDS))
    forwarder.guest.run(f"kill -STOP {job.pid()}")
    forwarder.cards[0].wire.send(sent)
    forwarder.guest.run(f"sleep 0.2; kill -CONT {job.pid()}")
    claim = "traffic resumes after the ring ran out of buffers during a sleep"
    check_frames(claim, settle(forwarder, 0)[:32], sent[:32])
    job.stop()


def check_jumbo(forwarder: Forwarder) -> None:
    job = forwarder.start("--mtu 9000")
    sent, found = make_frames(JUMBO, next(SEEDS)), []
    for start in range(0, len(sent), LOT):
        lot = sent[start : start + LOT]
        found += carry(forwarder, lot, len(lot))
    check_frames(f"every length from {JUMBO[0]} to {JUMBO[-1]} crosses unchanged", found, sent)
    port = job.stop().json()["ports"][0]
    counts = (port["rx_packets"], port["rx_bytes"], port["drops"])
    check_equal("its counters agree with the wire", counts, (len(JUMBO), sum(JUMBO), {}))


def check_too_long(forwarder: Forwarder, flags: str, mtu: int, lengths: list[int]) -> None:
    job = forwarder.start(f"--mtu {mtu} {flags}")
    sent = make_frames([it for long in lengths for it in (long, mtu + 18)], next(SEEDS))
    found = carry(forwarder, sent, len(lengths))
    check_frames(f"the longest frames of MTU {mtu} pass between longer ones", found, sent[1::2])
    drops = job.stop().json()["ports"][0]["drops"]
    check_equal("those are counted as too long", drops, {"too_long": len(lengths)})


def check_nulls(forwarder: Forwarder) -> None:
    """A bridge drops what is addressed to the port that it came from."""
    ports = " ".join(card.address for card in forwarder.cards)
    command = f"ringway bridge {ports} --json --engine ring --ring-size 64"
    job = forwarder.await_running(forwarder.guest.start(command))
    sent, found = make_frames([60] * 10, next(SEEDS)), []
    local = make_frames([60] * 24, next(SEEDS), destination=sent[0][6:12].hex(":"))
    for frame in sent:
        found += carry(forwarder, [*local, frame], 1)
    check_frames("a closed ring goes round on null descriptors", found, sent)
    check_equal("they are counted", job.stop().json()["ports"][0]["drops"], {"same_port": 240})


def check_missed(forwarder: Forwarder) -> None:
    """With one descriptor left, QEMU drops each frame that needs two, and still takes the last."""
    guest, (near, far) = forwarder.guest, forwarder.cards
    job = forwarder.start("--mtu 9000 --ring-size 64")
    carry(forwarder, make_frames([9000], next(SEEDS)), 1)
    sent, last = make_frames([9000] * 50, next(SEEDS)), make_frames([60], next(SEEDS))
    guest.run(f"kill -STOP {job.pid()}")
    near.wire.send(sent + last)
    guest.run(f"sleep 1; kill -CONT {job.pid()}")
    found: list[bytes] = []
    while last[0] not in found:
        found += guest.receive(far, 1)
    drops, lost = job.stop().json()["ports"][0]["drops"], len(sent) + 1 - len(found)
    check_equal("frames that found no room are counted once", drops, {"missed": lost})
    forwarder.check_run("the next run counts from zero", forwarder.start(), range(60, 70))


def check_link(forwarder: Forwarder) -> None:
    guest, nic = forwarder.guest, as_nic(forwarder.cards[0])
    guest.set_link(nic, False)
    job = guest.start(forwarder.command())
    job.wait_for("waiting for the link")
    guest.set_link(nic, True)
    forwarder.await_running(job)
    guest.set_link(nic, False)
    job.wait_for("link is down")
    guest.set_link(nic, True)
    guest.wait_until("the link to return", lambda: job.output().count("link is up") == 2)
    forwarder.check_run("after a link that came late and dropped once", job, range(60, 160))


def as_nic(device: Device) -> Nic:
    assert isinstance(device, Nic)
    return device


def prepare(guest: Guest, device: Device) -> None:
    """On small pages, QEMU's igb does not send a frame that straddles two distant ones."""
    guest.run("echo 64 >/proc/sys/vm/nr_hugepages")
    bind_to_vfio(guest, device)


def kind(driver: str, check_kind: Callable[[Forwarder], None]) -> Kind:
    make = partial(Nic, driver, is_express=driver == "igb", most_at_once=LOT)
    return Kind(driver, make, prepare, queues=8 if driver == "igb" else 1, check=check_kind)


KINDS = [kind("igb", check_igb), kind("e1000", check_82540), kind("e1000-82545em", check_82545)]
