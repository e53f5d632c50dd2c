"""Runs commands in a guest. Its side of this is lab/guest/agent."""

import json
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import monitor
from .checks import PATIENCE, Failure, wait_until
from .device import Device, Nic
from .process import Process, read_log

# The guest's ordinary user, who may use sudo.
USER = "user"
# The job whose end says that the guest has booted.
BOOT = 0


@dataclass
class Outcome:
    command: str
    status: int
    out: str
    err: str

    def json(self) -> Any:
        try:
            return json.loads(self.out)
        except ValueError as why:
            raise Failure(f"the output is not JSON ({why}):\n{self}") from None

    def __str__(self) -> str:
        return f"$ {self.command}\n{self.out}{self.err}[status {self.status}]"


class Guest:
    def __init__(self, directory: Path) -> None:
        # A directory of the host's, which the guest sees as /share.
        self.share = directory / "share"
        self._monitor = directory / "qmp.sock"
        # What must stay alive, by name.
        self.processes: dict[str, Process] = {}
        self.jobs: list[Job] = []
        self._statuses: dict[int, int] = {}
        self._partial_reply = b""
        (self.share / "jobs").mkdir(parents=True)
        self.share.chmod(0o777)
        self._requests = open_pipe(directory / "agent.in")
        self._replies = open_pipe(directory / "agent.out")

    def close(self) -> None:
        os.close(self._requests)
        os.close(self._replies)

    def run(self, script: str, user: str = "root", patience: float = PATIENCE) -> Outcome:
        """Runs lines of bash, and fails at the first that does."""
        outcome = self.attempt(script, user, patience)
        if outcome.status != 0:
            raise Failure(f"a command failed in the guest:\n{outcome}")
        return outcome

    def attempt(self, script: str, user: str = "root", patience: float = PATIENCE) -> Outcome:
        """Like `run`, but any status will do."""
        return self._submit(script, user).wait(patience)

    def start(self, command: str, user: str = "root") -> "Job":
        """Starts one simple command, and does not wait for it."""
        return self._submit(f"exec {command}", user)

    def read(self, path: str) -> str:
        return self.run(f"cat {shlex.quote(path)}").out.strip()

    def interface(self, card: Device) -> str:
        """The name that a kernel driver has given the card."""
        return self.run(f"ls /sys/bus/pci/devices/{card.address}/net").out.strip()

    def set_link(self, nic: Nic, is_up: bool) -> None:
        monitor.execute(self._monitor, "set_link", name=nic.name, up=is_up)

    def ask_qemu(self, command: str, **arguments: object) -> Any:
        return monitor.execute(self._monitor, command, **arguments)

    def receive(self, card: Device, count: int) -> list[bytes]:
        """Waits until at least `count` frames have left a card, and takes all that have."""
        try:
            self.wait_until(f"{count} frames", lambda: card.wire.count() >= count)
        except Failure as failure:
            raise Failure(f"{failure}; {card.wire.count()} left {card.address}") from None
        return card.wire.take()

    def wait_until(
        self, what: str, happened: Callable[[], object], patience: float = PATIENCE
    ) -> None:
        """Gives up at once if QEMU or a model dies."""

        def is_over() -> bool:
            if dead := [name for name, it in self.processes.items() if it.poll() is not None]:
                raise Failure(f"{' and '.join(dead)} ended before the wait for {what} did")
            return bool(happened())

        wait_until(what, is_over, patience)

    def status_of(self, job: int) -> int | None:
        with suppress(BlockingIOError):
            self._partial_reply += os.read(self._replies, 4096)
        *lines, self._partial_reply = self._partial_reply.split(b"\n")
        for number, status in map(bytes.split, lines):
            self._statuses[int(number)] = int(status)
        return self._statuses.get(job)

    def power_off(self) -> None:
        self.run("true")  # Everything must have lived until now.
        os.write(self._requests, b"off\n")

    def _submit(self, script: str, user: str) -> "Job":
        job = Job(self, len(self.jobs) + 1, script)
        self.jobs.append(job)
        job.file("sh").write_text(script + "\n")
        job.file("sh").chmod(0o644)
        os.write(self._requests, f"{job.number} {user}\n".encode())
        return job


@dataclass
class Job:
    """A command that was started in the guest."""

    guest: Guest
    number: int
    command: str

    def file(self, kind: str) -> Path:
        return self.guest.share / "jobs" / f"{self.number}.{kind}"

    def output(self) -> str:
        """What it has printed so far, on both streams."""
        return read_log(self.file("out")) + read_log(self.file("err"))

    def is_running(self) -> bool:
        return self.guest.status_of(self.number) is None

    def pid(self) -> int:
        self.guest.wait_until("a process id", lambda: read_log(self.file("pid")).endswith("\n"))
        return int(read_log(self.file("pid")))

    def wait_for(self, text: str) -> None:
        """Waits until it has printed `text`."""
        what = f"`{self.command}` to print {text!r}"
        self.guest.wait_until(what, lambda: text in self.output() or not self.is_running())
        if text not in self.output():
            raise Failure(f"a command ended without printing {text!r}:\n{self.wait()}")

    def wait(self, patience: float = PATIENCE) -> Outcome:
        self.guest.wait_until(f"`{self.command}`", lambda: not self.is_running(), patience)
        status = self.guest.status_of(self.number)
        assert status is not None
        return Outcome(self.command, status, read_log(self.file("out")), read_log(self.file("err")))

    def stop(self, signal: str = "INT") -> Outcome:
        if self.is_running():
            self.guest.attempt(f"kill -{signal} {self.pid()}")
        return self.wait()


def open_pipe(path: Path) -> int:
    os.mkfifo(path)
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)
