"""The clients, outside the guest: they offer datagrams at a steady rate, and count the echoes."""

import os
import random
import select
import struct
import time
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

from rig import Failure
from rig.frames import STREAM, Decoder
from rig.wire import Wire

PAYLOAD = 1024
CLIENTS = 4
CLIENT_MAC = "02:00:00:00:ff:01"
ECHO_PORT = 7
# Different frames, which take turns.
RING = 1024 * CLIENTS
RECORD = 4 + 42 + PAYLOAD
UDP_CHECKSUM = 40
TICK = 0.00025
# Frames that may wait for the card. Any more are lost, as in a switch.
MOST_WAITING = 128
QUERY_INTERVAL = 0.05
PATIENCE = 60


@dataclass
class Run:
    echoes: int
    seconds: float
    # For how long the guest's processor was not idle.
    busy_seconds: float

    @property
    def megabits(self) -> float:
        return self.echoes * PAYLOAD * 8 / 1e6 / self.seconds


def checksum(data: bytes) -> int:
    return 0xFFFF - int.from_bytes(data + bytes(len(data) % 2), "big") % 0xFFFF


class Clients(Wire):
    """Those of the network 10.0.N.0/24, where the server is host 1 and they are 2 and up."""

    def __init__(self, network: int) -> None:
        super().__init__()
        self._network = network
        self._orders: SimpleQueue[tuple[float, float, Future[Run]]] = SimpleQueue()
        self._queries = self._echoes = 0

    def aim(self, mac: str) -> None:
        self._ethernet = bytes.fromhex((mac + CLIENT_MAC).replace(":", "") + "0800")
        noise = random.Random(1)
        frames = [
            self._frame(number, b"!" + noise.randbytes(PAYLOAD - 1)) for number in range(RING)
        ]
        self._records = STREAM.encode(frames) * 2
        # Swapping the addresses and the ports leaves the checksum as it is.
        self._expected = {frame[UDP_CHECKSUM:] for frame in frames}

    def offer(self, megabits: float, seconds: float) -> Run:
        result: Future[Run] = Future()
        self._orders.put((megabits * 1e6 / 8 / PAYLOAD, seconds, result))
        return result.result(seconds + 3 * PATIENCE)

    def _frame(self, number: int, payload: bytes) -> bytes:
        """Each client numbers its packets, as a connected socket does."""
        addresses = bytes([10, 0, self._network, 2 + number % CLIENTS, 10, 0, self._network, 1])
        udp = struct.pack(">3H", 50000, ECHO_PORT, 8 + len(payload))
        ip = struct.pack(">5H", 0x4500, 28 + len(payload), number // CLIENTS, 0x4000, 64 << 8 | 17)
        sums = [
            ip + addresses,
            addresses + struct.pack(">2H", 17, 8 + len(payload)) + udp + payload,
        ]
        ip_sum, udp_sum = (checksum(it).to_bytes(2, "big") for it in sums)
        return self._ethernet + ip + ip_sum + addresses + udp + udp_sum + payload

    def _move(self, rx: int, tx: int) -> None:
        self._socket, self._decoder, self._waiting = rx, Decoder(STREAM), bytearray()
        while not self._is_closing:
            with suppress(Empty):
                rate, seconds, result = self._orders.get(timeout=0.1)
                try:
                    result.set_result(self._load(rate, seconds))
                except (Failure, OSError) as failure:
                    result.set_exception(Failure(str(failure)))

    def _load(self, rate: float, seconds: float) -> Run:
        before = self._ask_busy_seconds()
        self._echoes, offered, start = 0, 0, time.monotonic()
        self._last_echo = start
        while (elapsed := time.monotonic() - start) < seconds:
            due = int(elapsed * rate) - offered
            fitting = max(0, min(due, MOST_WAITING - len(self._waiting) // RECORD))
            first = offered % RING * RECORD
            self._waiting += self._records[first : first + fitting * RECORD]
            offered += due
            self._exchange(max(TICK, (offered + 1) / max(rate, 10) - elapsed if rate else 0.01))
        # The answer queues behind the last echoes.
        busy = self._ask_busy_seconds() - before
        return Run(self._echoes, max(seconds, self._last_echo - start), busy)

    def _ask_busy_seconds(self) -> float:
        self._queries += 1
        mark, deadline = b"?%d " % self._queries, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            self._waiting += STREAM.encode([self._frame(0, mark.ljust(18))])
            again = time.monotonic() + QUERY_INTERVAL
            while time.monotonic() < again:
                for answer in self._exchange(TICK):
                    if answer.startswith(mark):
                        up, idle = map(float, answer.split()[1:3])
                        return up - idle
        raise Failure(f"the echo server did not answer within {PATIENCE} s")

    def _exchange(self, pause: float) -> list[bytes]:
        """Sends, pauses, counts the intact echoes, and returns the other datagrams."""
        if self._waiting:
            with suppress(BlockingIOError):
                del self._waiting[: os.write(self._socket, self._waiting)]
        time.sleep(pause)
        others = []
        while select.select([self._socket], [], [], 0)[0]:
            if not (piece := os.read(self._socket, 1 << 18)):
                raise Failure("QEMU has ended")
            for frame in self._decoder.feed(piece):
                if frame[UDP_CHECKSUM:] in self._expected:
                    self._echoes, self._last_echo = self._echoes + 1, time.monotonic()
                else:
                    others.append(frame[UDP_CHECKSUM + 2 :])
            if len(piece) < 1 << 15:
                break
        return others
