"""Runs in the guest: sends a file to the namespace `far` and back, and kills drivers meanwhile.

usage: transfer.py FILE STRETCH SUPERVISOR NEAR FAR

A stretch of the file is sent only once the driver that carried the one before has been killed.
"""

import ctypes
import hashlib
import json
import os
import select
import signal
import socket
import sys
import threading
import time
from pathlib import Path

PATIENCE = 300
PROBE_INTERVAL = 0.01
CLONE_NEWNET = 0x40000000


def echo(connection: socket.socket) -> None:
    while piece := connection.recv(1 << 16):
        connection.sendall(piece)
    connection.close()


def await_frame(sender: socket.socket, receiver: socket.socket, mark: bytes) -> None:
    """Sends datagrams until one with `mark` has arrived. TCP would add its own timeouts."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        sender.sendto(mark, receiver.getsockname())
        while select.select([receiver], [], [], PROBE_INTERVAL)[0]:
            if receiver.recv(16) == mark:
                return
    raise TimeoutError("no frame has arrived since the kill")


def main(file: str, stretch: int, supervisor: str, near: str, far: str) -> None:
    payload = Path(file).read_bytes()
    client, probed = socket.socket(), socket.socket(type=socket.SOCK_DGRAM)
    with open("/run/netns/far") as namespace:
        if ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET) != 0:
            raise OSError("cannot enter the namespace")
    listener, prober = socket.create_server((far, 0)), socket.socket(type=socket.SOCK_DGRAM)
    probed.bind((near, 0))
    client.settimeout(PATIENCE)
    # Room for a whole stretch, so that one thread can send and then receive.
    client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 * stretch)
    client.connect(listener.getsockname())
    threading.Thread(target=echo, args=[listener.accept()[0]], daemon=True).start()

    received = bytearray()
    kills: list[dict[str, float]] = []
    for start in range(0, len(payload) - stretch, stretch):
        client.sendall(payload[start : start + stretch])
        # The moments differ from round to round.
        moment = start + 1 + len(kills) * 7919 % (stretch // 2)
        while len(received) < moment:
            received += client.recv(moment - len(received)) or sys.exit("the connection ended")
        pid = int(Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text())
        killed_at = time.monotonic()
        os.kill(pid, signal.SIGKILL)
        await_frame(prober, probed, str(pid).encode())
        outage, sent = time.monotonic() - killed_at, start + stretch
        kills.append({"pid": pid, "sent": sent, "received": len(received), "outage": outage})
    client.sendall(payload[-stretch:])
    client.shutdown(socket.SHUT_WR)
    while piece := client.recv(1 << 16):
        received += piece
    print(json.dumps({"sha256": hashlib.sha256(received).hexdigest(), "kills": kills}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), *sys.argv[3:6])
