"""Linux's ixgbevf and DPDK's testpmd, both unmodified."""

import re

from rig import Card, Guest, check, check_equal, make_frames

from ..witnesses import dpdk as testpmd
from ..witnesses import linux as kernel
from ..witnesses.cards import name_of

ALL_NODES = "33:33:00:00:00:01"
COUNTERS = ["rx_packets", "rx_bytes", "tx_packets", "multicast"]
# docs/rules.md explains each.
LINUX_WARNINGS = {"T3 at TXDCTL"}
DPDK_WARNINGS = {"N7 at TDT"}
BY_TIMING = {"T9 at TDH"}


def linux(guest: Guest, pairs: list[tuple[Card, Card]]) -> None:
    hosts: list[kernel.Host] = []
    for a, b in pairs:
        a.wire.connect(b.wire)
        near, far = kernel.Host(a, len(hosts)), kernel.Host(b, len(hosts) + 1)
        near.peer, far.peer = far, near
        hosts += [near, far]
    probes = [f"echo {host.card.address} >/sys/bus/pci/drivers_probe" for host in hosts]
    guest.run(f"""
        echo 0 >/sys/bus/pci/drivers_autoprobe; modprobe ixgbevf
        {"; ".join(probes)}
        echo 1 >/sys/bus/pci/drivers_autoprobe
    """)
    kernel.bring_up(guest, hosts)
    for host in hosts:
        kernel.ping(guest, host)
    kernel.transfer(guest, hosts)
    guest.run("; ".join(f"ip -n {it.name} address flush {it.name}" for it in hosts))
    for host in hosts:
        compare_counters(guest, host)
    unload(guest, len(hosts))
    for host in hosts:
        host.card.wire.disconnect()
        host.card.wire.take()
        check_warnings("Linux", host.card, host.card.log(), LINUX_WARNINGS)


def compare_counters(guest: Guest, host: kernel.Host) -> None:
    """Only `multicast` is the VF's own count, and these frames make it wrap."""
    frames = make_frames([60] * 5, host.number, ALL_NODES)
    host.card.wire.send(frames)
    host.received += frames
    for _ in range(kernel.ATTEMPTS):
        lines = guest.run(f"{host.inside} ethtool -S {host.name}").out
        counters = {name: int(value) for name, value in re.findall(r"(\w+): (\d+)", lines)}
        host.watch_wire()
        host.peer.watch_wire()
        totals = kernel.wire_totals(host)
        expected = {name: totals[name] for name in COUNTERS}
        expected |= {name: 0 for name in counters if re.search(kernel.FAULT_COUNTERS, name)}
        found = {name: counters.get(name) for name in expected}
        if found == expected:
            break
    claim = f"ethtool -S on {name_of(host.card)} agrees with the wire, and shows no error"
    check_equal(claim, found, expected)


def unload(guest: Guest, count: int) -> None:
    log = guest.run("rmmod ixgbevf; dmesg --decode").out.splitlines()
    lines = [line for line in log if re.search(r"ixgbevf|card\d", line)]
    links = [line for line in lines if "Link is Up 10 Gbps" in line]
    complaints = [line for line in lines if re.search(kernel.COMPLAINT, line)]
    claim = "ixgbevf has brought up each link once, and logged no complaint"
    check(claim, len(links) == count and not complaints, "\n".join(complaints or lines))


def dpdk(guest: Guest, pair: tuple[Card, Card]) -> None:
    earlier = [len(card.log()) for card in pair]
    guest.run(testpmd.SET_UP)
    testpmd.forward(guest, [pair], "", range(60, 1515, 3))
    for card, start in zip(pair, earlier, strict=True):
        check_warnings("DPDK", card, card.log()[start:], DPDK_WARNINGS)


def check_warnings(witness: str, card: Card, log: str, expected: set[str]) -> None:
    drawn = set(re.findall(r"warning: rule (\w+ at \w+)", log)) - BY_TIMING
    check_equal(f"{witness} draws just the known warnings from {name_of(card)}", drawn, expected)
