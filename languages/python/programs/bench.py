"""The lanes of `forward --touch`, under the protocol of docs/benchmark.md."""

import ctypes  # noqa: TID251 - It reads the meter, and has no part in forwarding.
import os
import struct
import sys
import time
from collections.abc import Callable

import options
from lane import both_ways, choose_work
from run import Run

_REQUEST = struct.Struct("<q")
_ANSWER = struct.Struct("<qq")
_NOT_COUNTED = -1


def find_meter() -> Callable[[], int] | None:
    """CPython keeps no total of its allocations, so `bench-metered` gives it a malloc that does."""
    meter = getattr(ctypes.CDLL(None), "allocated_bytes", None)
    if meter is not None:
        meter.restype = ctypes.c_int64
    return meter


def answer_requests(run: Run) -> None:
    there, back = both_ways(run.ports, choose_work(run.options))[:2]
    limit, meter = run.options.batch, find_meter()

    def timed_round(frames: int) -> int:
        start = time.perf_counter_ns()
        while frames > 0:
            frames -= there.poll(limit) + back.poll(limit)
        return time.perf_counter_ns() - start

    def metered_round(frames: int) -> tuple[int, int]:
        if meter is None:
            return timed_round(frames), _NOT_COUNTED
        before = meter()
        return timed_round(frames), meter() - before

    cost_of_asking = min(metered_round(0)[1] for _ in range(100)) if meter else 0
    while len(request := sys.stdin.buffer.read(_REQUEST.size)) == _REQUEST.size:
        elapsed, allocated = metered_round(*_REQUEST.unpack(request))
        os.write(sys.stdout.fileno(), _ANSWER.pack(elapsed, allocated - cost_of_asking))


def main() -> int:
    chosen = options.for_forward()
    chosen.touch = True
    return Run(chosen, is_quiet=True).main(answer_requests)


if __name__ == "__main__":
    sys.exit(main())
