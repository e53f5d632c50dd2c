"""Receives a frame and sends it back, with the mistake that bench/safety names."""

import sys

import ringway

name, mistake = sys.argv[1:]
with ringway.open(name) as (port,):
    port.wait_for_link()
    while not (batch := port.receive(1)):
        pass
    frame = batch[0]

    offset = len(frame) if mistake == "out-of-bounds" else len(frame) - 1
    frame[offset] = 0xEE
    print("byte", frame[offset])
    if mistake == "overflow":
        print("sum", sys.maxsize, sys.maxsize + len(frame))
    port.send(batch)
    if mistake == "use-after-send":
        frame[0] = 0xEE
        print("stale", frame[0])
