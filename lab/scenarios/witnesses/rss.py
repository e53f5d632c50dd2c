"""Linux sets up RSS with a key of its own, and the host works out where each flow must go."""

import random
import re
import struct
from collections import Counter

from rig import Card, Guest, check, check_equal

from .cards import name_of

FLOWS = 240
TCP, UDP = 6, 17
# Readings of the counters, of which the first may come while frames are still under way.
ATTEMPTS = 50


def toeplitz(key: bytes, fields: bytes) -> int:
    number, total = int.from_bytes(key, "big"), 0
    for bit in range(8 * len(fields)):
        if fields[bit // 8] & 0x80 >> bit % 8:
            total ^= number >> 8 * len(key) - 32 - bit
    return total & 0xFFFF_FFFF


def make_flow(card: Card, source: random.Random, kind: int) -> tuple[bytes, bytes]:
    """A frame for the card between random strangers, and the bytes of it that are hashed."""
    is_ipv4, protocol, is_fragment = kind % 2 == 0, [TCP, UDP][kind // 2 % 2], kind % 10 == 0
    addresses, ports = source.randbytes(8 if is_ipv4 else 32), source.randbytes(4)
    transport = ports + struct.pack(">H6xB13x", 26, 0x50)
    if is_ipv4:
        header = struct.pack(">HBxHxxHBBxx", 0x0800, 0x45, 46, 0x2000 * is_fragment, 64, protocol)
    else:
        header = struct.pack(">HB3xHBB", 0x86DD, 0x60, 26, protocol, 64)
    stations = bytes.fromhex(card.mac.replace(":", "") + "02000000ff01")
    # Linux leaves UDP's ports out of the hash.
    has_ports = protocol == TCP and not is_fragment
    return stations + header + addresses + transport, addresses + ports * has_ports


def check_spread(guest: Guest, card: Card, inside: str, name: str, queues: int) -> None:
    """The card must be quiet. `inside` runs a command where its interface `name` is."""
    statistics = f"{inside} ethtool -S {name}"
    weights = " ".join(str(queue + 1) for queue in range(queues))
    shown = guest.run(f"""
        {inside} ethtool -X {name} weight {weights}
        {inside} ethtool -x {name}; {statistics}
    """).out
    rows = re.findall(r"(?m)^ *\d+:((?: +\d+)+)$", shown)
    table = [int(entry) for row in rows for entry in row.split()]
    key = bytes.fromhex(re.findall(r"RSS hash key:\n(\S+)", shown)[0].replace(":", ""))
    check(f"Linux spreads {name_of(card)} over {queues} queues", len(set(table)) == queues, shown)

    source = random.Random(card.mac)
    flows = [make_flow(card, source, kind) for kind in range(FLOWS)]
    # One queue's flows at a time, so that a single stray frame shows.
    expected, found = [Counter(frames_by_queue(shown))], []
    for queue in range(queues):
        frames = [it for it, fields in flows if table[toeplitz(key, fields) % len(table)] == queue]
        card.wire.send(frames)
        expected.append(expected[-1] + Counter({queue: len(frames)}))
        for _ in range(ATTEMPTS):
            counts = Counter(frames_by_queue(guest.run(statistics).out))
            if counts.total() >= expected[-1].total():
                break
        found.append(counts)
    claim = f"  {FLOWS} flows reach the queues that its key and its table of {len(table)} give"
    check_equal(claim, found, expected[1:])


def frames_by_queue(statistics: str) -> dict[int, int]:
    counts = re.findall(r"rx_queue_(\d+)_packets: (\d+)", statistics)
    return {int(queue): int(count) for queue, count in counts}
