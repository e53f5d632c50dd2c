"""Linux's ixgbe drives both ends of four cables, each card in a network namespace of its own."""

import hashlib
import random
import re
from dataclasses import dataclass, field

from rig import Card, Guest, Lab, Machine, check, check_equal, make_frames

from .cards import make_pairs, name_of
from .findings import check_findings
from .rss import check_spread
from .segments import segments_in, stream_to

LONGEST_FRAME = 1514
LONGEST_HEADERS = 14 + 40 + 60
CRC_BYTES = 4
PINGS = 3
QUEUES = 4
# One with each size of table.
RSS_PARTS = ["82599", "x550"]
PAYLOAD = random.Random(1).randbytes(400_000)
PORTS = {4: 5004, 6: 5006}
OFFLOADS = ["rx-checksumming", "tx-checksumming", "scatter-gather", "tcp-segmentation-offload"]
CARRY = "/host/checkout/lab/scenarios/witnesses/carry.py"
TRACING = "/sys/kernel/tracing"
FAULT_COUNTERS = r"error|missed|failed|timeout|no_buffer|no_dma|tx_busy"
# The driver logs some of its troubles as mere information.
COMPLAINT = (
    r"^kern +:(?!info)|(?i:fail|error|unsupported|invalid|timeout|hang\b|reset|is down|limited)"
)
# Readings of the counters, of which the first may come while frames are still under way.
ATTEMPTS = 50


@dataclass(eq=False)
class Host:
    """A card with its namespace. Both the namespace and the interface are called `name`."""

    card: Card
    number: int
    peer: "Host" = field(init=False, repr=False)
    # All that has crossed its wire since the boot.
    sent: list[bytes] = field(default_factory=list)
    received: list[bytes] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"card{self.number}"

    @property
    def inside(self) -> str:
        return f"nsenter --net=/run/netns/{self.name}"

    def ip(self, version: int) -> str:
        return f"10.0.0.{self.number + 1}" if version == 4 else f"fd00::{self.number + 1}"

    def watch_wire(self) -> None:
        frames = self.card.wire.take()
        self.sent += frames
        self.peer.received += frames


def run(lab: Lab) -> None:
    hosts: list[Host] = []
    for a, b in make_pairs():
        a.wire.connect(b.wire)
        near, far = Host(a, len(hosts)), Host(b, len(hosts) + 1)
        near.peer, far.peer = far, near
        hosts += [near, far]
    cards = [host.card for host in hosts]
    # The driver uses a queue each way for each CPU. An IOMMU would cost two messages a frame.
    with lab.boot(Machine(cards, cpus=QUEUES, iommu_bits=None)) as guest:
        guest.run("modprobe ixgbe")
        bring_up(guest, hosts)
        for host in hosts:
            ping(guest, host)
        transfer(guest, hosts)
        # With no address at either end, a wire falls silent.
        guest.run("; ".join(f"ip -n {it.name} address flush {it.name}" for it in hosts))
        for host in hosts:
            compare_counters(guest, host)
        for host in [next(it for it in hosts if it.card.part == part) for part in RSS_PARTS]:
            check_spread(guest, host.card, host.inside, host.name, QUEUES)
        unload(guest, hosts)
        check_findings("Linux", cards)


def bring_up(guest: Guest, hosts: list[Host]) -> None:
    for host in hosts:
        name = host.name
        guest.run(f"""
            cd /sys/bus/pci/devices/{host.card.address}/net
            ip -batch - <<<"
                netns add {name}
                link set $(echo *) netns {name} name {name}"
            ip -n {name} -batch - <<<"
                link set {name} addrgenmode none
                link set {name} up
                address add {host.ip(4)}/24 dev {name}
                address add {host.ip(6)}/64 dev {name} nodad"
        """)
    for host in hosts:
        settings = guest.run(f"""
            until ip -n {host.name} link show {host.name} >link; [[ $(<link) = *'state UP'* ]]
            do sleep 0.2; done
            echo "$(<link)"; {host.inside} ethtool -k {host.name}
        """)
        expected = [host.card.mac, *(f"{name}: on" for name in OFFLOADS)]
        claim = f"Linux brings up {name_of(host.card)}, with its own address and offloads on"
        check(claim, all(text in settings.out for text in expected), settings)


def ping(guest: Guest, host: Host) -> None:
    outcome = guest.attempt(f"{host.inside} ping -c {PINGS} -A -w 120 -s 1472 {host.peer.ip(4)}")
    is_answered = outcome.status == 0 and not re.search("wrong data|BAD CHECKSUM|DUP", outcome.out)
    check(f"{PINGS} pings from {name_of(host.card)} are answered", is_answered, outcome)


def transfer(guest: Guest, hosts: list[Host]) -> None:
    (guest.share / "payload").write_bytes(PAYLOAD)
    # This event fires when a driver has accepted a packet, after any segmentation in software.
    guest.run(f"""
        mount -t tracefs none {TRACING}; cd {TRACING}/events/net/net_dev_xmit
        echo 'len > {LONGEST_FRAME} && rc == 0' >filter; echo 1 >enable
    """)
    arrived: dict[tuple[Host, int], str] = {}
    for pair in zip(hosts[::2], hosts[1::2], strict=True):
        routes = [(host, version) for host in pair for version in PORTS]
        words = [f"{it.name} {it.peer.name} {it.peer.ip(ip)} {PORTS[ip]}" for it, ip in routes]
        digests = guest.run(f"python3 -IS {CARRY} {' '.join(words)} </share/payload").out.split()
        arrived.update(zip(routes, digests, strict=True))
    handed = re.findall(r"dev=(\w+) skbaddr=\w+ len=(\d+)", guest.read(f"{TRACING}/trace"))
    for host in hosts:
        host.watch_wire()
        for version in PORTS:
            check_equal(
                f"{len(PAYLOAD):,} bytes of TCP over IPv{version} from {name_of(host.card)}"
                " arrive with the right SHA-256",
                arrived[host, version],
                hashlib.sha256(PAYLOAD).hexdigest(),
            )
        check_segmentation(host, [int(size) for name, size in handed if name == host.name])


def check_segmentation(host: Host, oversized: list[int]) -> None:
    segments = list(segments_in(host.sent))
    bad = [segment for segment in segments if not segment.has_right_checksums]
    check(
        f"  the wire shows the same bytes, in {len(segments)} segments with right checksums",
        not bad and all(stream_to(port, segments) == PAYLOAD for port in PORTS.values()),
        bad[:1],
    )
    # With more bytes than one transfer has, both versions of IP took part.
    is_most = sum(size - LONGEST_HEADERS for size in oversized) > len(PAYLOAD)
    has_middle_segment = max(oversized, default=0) > 2 * LONGEST_FRAME
    check(
        f"  the card cut up {len(oversized)} packets of up to {max(oversized, default=0):,} bytes",
        is_most and has_middle_segment and max(map(len, host.sent)) == LONGEST_FRAME,
        oversized,
    )


def compare_counters(guest: Guest, host: Host) -> None:
    broadcasts = make_frames([60, 700, LONGEST_FRAME], host.number, "ff:ff:ff:ff:ff:ff")
    host.card.wire.send(broadcasts)
    host.received += broadcasts
    for _ in range(ATTEMPTS):
        lines = guest.run(f"{host.inside} ethtool -S {host.name}").out
        counters = {name: int(value) for name, value in re.findall(r"(\w+): (\d+)", lines)}
        host.watch_wire()
        host.peer.watch_wire()
        expected = wire_totals(host)
        expected |= {name: 0 for name in counters if re.search(FAULT_COUNTERS, name)}
        found = {name: counters.get(name) for name in expected}
        if found == expected:
            break
    claim = f"ethtool -S on {name_of(host.card)} agrees with the wire"
    totals = f"{expected['rx_packets']} frames in, {expected['tx_packets']} out"
    check_equal(f"{claim} ({totals}), and shows no error", found, expected)


def wire_totals(host: Host) -> dict[str, int]:
    """The card counts the names that end in `_nic`, with the CRC. The driver counts the rest."""
    own = bytes.fromhex(host.card.mac.replace(":", ""))
    # Its filters also pass broadcasts, and the IPv6 groups of all nodes and of its own address.
    groups = [b"\xff" * 6, b"\x33\x33\0\0\0\x01", b"\x33\x33\xff\0\0" + bytes([host.number + 1])]
    received = [frame for frame in host.received if frame[:6] in [own, *groups]]
    return {
        "rx_pkts_nic": len(received),
        "rx_bytes_nic": sum(len(frame) + CRC_BYTES for frame in received),
        "tx_pkts_nic": len(host.sent),
        "tx_bytes_nic": sum(len(frame) + CRC_BYTES for frame in host.sent),
        "broadcast": sum(frame.startswith(b"\xff" * 6) for frame in received),
        "multicast": sum(frame.startswith(b"\x33\x33") for frame in received),
        "rx_packets": len(received),
        "rx_bytes": sum(map(len, received)),
        "tx_packets": len(host.sent),
    }


def unload(guest: Guest, hosts: list[Host]) -> None:
    guest.run("rmmod ixgbe")
    log = guest.run("dmesg --decode").out.splitlines()
    about_cards = [line for line in log if re.search(r"ixgbe|card\d", line)]
    complaints = [line for line in about_cards if re.search(COMPLAINT, line)]
    links = [line for line in about_cards if "Link is Up 10 Gbps" in line]
    farewells = [line for line in about_cards if line.endswith(": complete")]
    check_equal("each link came up once, at 10 Gb/s", len(links), len(hosts))
    claim = "ixgbe has loaded, run and unloaded with no complaint in the kernel's log"
    check(
        claim, len(farewells) == len(hosts) and not complaints, "\n".join(complaints or about_cards)
    )
