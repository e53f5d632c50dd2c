"""`xdp:` and `tap:` ports: on virtual interfaces of the host, and on Linux's own drivers."""

import os
import re

from rig import Card, Device, Forwarder, Guest, Lab, Nic, check

from . import suite
from .kind import Kind

# Linux's ixgbe runs no XDP program with an MTU much above this.
GUEST_MTU = 3000
# Without IPv6 the kernel sends nothing of its own.
QUIET = "echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6"
SEVERAL = ["--queues=4", "--own-spread"]
VETH = """
    ip link add near mtu 3500 {0} type veth peer name far mtu 3500 {0}
    ip link set near up; ip link set far up
"""
TAPS = """
    ip link add cable up type bridge mcast_snooping 0
    for end in near far; do
        ip tuntap add $end mode tap multi_queue
        ip link set $end mtu 9000 master cable up
    done
"""


def in_namespace(setup: str) -> list[str]:
    user = [] if os.geteuid() == 0 else ["--map-root-user"]
    script = f'PATH=$PATH:/usr/sbin:/sbin; {QUIET}\n{setup}\nexec "$@"'
    return ["unshare", "--net", *user, "sh", "-ec", script, "sh"]


def run_on_host(lab: Lab) -> None:
    suite.run_on_host(lab, "tap", ["tap:near", "tap:far", *SEVERAL], in_namespace(TAPS))
    if os.geteuid() != 0:
        print("not run: xdp on the host, as only root may load an XDP program", flush=True)
        return
    # A veth that has fewer receive queues than its other end has transmit queues refuses XDP.
    for mode, options, queues in [
        ("copy", "numrxqueues 4 numtxqueues 4", SEVERAL),
        ("generic", "numrxqueues 1 numtxqueues 2", ["--queues=1", "--own-spread"]),
    ]:
        arguments = ["xdp:near", "xdp:far", "--largest-mtu=3500", *queues]
        suite.run_on_host(lab, f"xdp in {mode} mode", arguments, in_namespace(VETH.format(options)))


def give_to_linux(guest: Guest, card: Device) -> None:
    guest.run("modprobe " + ("ixgbe" if isinstance(card, Card) else "e1000"))
    name = guest.interface(card)
    guest.run(f"""
        ip link set {name} addrgenmode none mtu {GUEST_MTU}
        ethtool -K {name} rxvlan off
        ip link set {name} up
    """)
    card.port = f"xdp:{name}"


def check_zero_copy(forwarder: Forwarder) -> None:
    guest = forwarder.guest
    names = [card.port.removeprefix("xdp:") for card in forwarder.cards]
    guest.run(f"modprobe xsk_diag; ethtool -K {names[0]} rxvlan on")
    job = forwarder.start("--interrupts")
    sockets = guest.run("ss --xdp --extended").out
    modes = re.findall(r"zc:(\d)", sockets)
    check("the kernel has every socket in zero-copy mode", set(modes) == {"1"}, sockets)
    said = job.output()
    check("the command says so", said.count("zero-copy mode on") == 2, said)
    warnings = re.findall(r"ethtool -K (\S+) rxvlan off", said)
    check("it warns of the one interface that strips VLAN tags", warnings == names[:1], said)
    forwarder.exchange("with interrupts")

    job.stop("KILL")
    shown = guest.run("; ".join(f"ip -details link show {name}" for name in names)).out
    is_clean = "xdp" not in shown and shown.count("promiscuity 0") == 2
    check("kill -9 leaves no program and no promiscuous mode", is_clean, shown)


def check_generic(forwarder: Forwarder) -> None:
    said = forwarder.guest.run(forwarder.command("--duration 1ms")).err
    check("a driver without XDP runs in generic mode", said.count("generic mode on") == 2, said)


def make_e1000() -> Device:
    """Linux empties the card whether or not the socket has room, so frames come in lots."""
    return Nic("e1000", is_express=False, most_at_once=100)


KINDS = [
    Kind("xdp on ixgbe", Card, give_to_linux, largest_mtu=GUEST_MTU, check=check_zero_copy),
    Kind("xdp on e1000", make_e1000, give_to_linux, largest_mtu=GUEST_MTU, check=check_generic),
]
