"""Boots a machine with its models, and takes it all down again."""

import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import sandbox
from .card import serving
from .checks import Failure, check, wait_until
from .guest import BOOT, Guest
from .machine import Machine
from .process import read_log, running
from .tools import BORROWED, Tools

SHOWN_LINES = 40
SHOWN_JOBS = 3


@dataclass
class Lab:
    tools: Tools
    directory: Path
    # The parts of the scenario that were asked for, if not all of it.
    parts: Sequence[str] = ()

    @contextmanager
    def boot(self, machine: Machine, terminal: bool = False) -> Iterator[Guest]:
        """Gives a booted guest. On the way out it powers off, and checks each model's verdict."""
        with ExitStack() as stack:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.directory)))
            guest = stack.enter_context(closing(Guest(directory)))
            models = [
                stack.enter_context(serving(card, number, self.tools.ringway, directory))
                for number, card in enumerate(machine.cards)
            ]
            for number, nic in enumerate(machine.nics):
                nic.name = f"nic{number}"
                stack.enter_context(closing(nic.wire)).listen(directory / f"{nic.name}.sock")
            for name, size in machine.empty_files.items():
                with (directory / name).open("wb") as file:
                    file.truncate(size)
            has_taps = any(nic.tap for nic in machine.nics)
            command = self.tools.qemu(directory, machine.borrowed, has_taps)
            command += machine.arguments(terminal)
            qemu = stack.enter_context(running(command, directory / "qemu.log", terminal))
            guest.processes["QEMU"] = qemu
            guest.processes.update({f"the model of {it.name}": it.process for it in models})
            try:
                guest.wait_until("the guest to boot", lambda: guest.status_of(BOOT) is not None)
                for path in machine.borrowed:
                    show_borrowed(guest, path)
                yield guest
                guest.power_off()
                wait_until("the guest to power off", lambda: qemu.poll() is not None)
                check_kernel(read_log(directory / "console.log"))
                for model in models:
                    model.check_verdict()
            except Failure as failure:
                raise Failure(f"{failure}\n{evidence(guest, directory)}") from None

    @contextmanager
    def linux(self) -> Iterator[Guest]:
        """Gives root on a kernel with no devices: the host's if that can be, or else a guest's."""
        if obstacle := sandbox.obstacle():
            print(f"-- in a guest, because {obstacle}", flush=True)
            with self.boot(Machine(iommu_bits=None)) as guest:
                yield guest
            return
        with ExitStack() as stack:
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.directory)))
            guest = stack.enter_context(closing(Guest(directory)))
            command = sandbox.command(self.tools, directory)
            process = stack.enter_context(running(command, directory / "sandbox.log"))
            guest.processes["the sandbox"] = process
            try:
                guest.wait_until("the sandbox", lambda: guest.status_of(BOOT) is not None)
                yield guest
            except Failure as failure:
                raise Failure(f"{failure}\n{evidence(guest, directory)}") from None


def show_borrowed(guest: Guest, path: Path) -> None:
    place, parents = shlex.quote(str(path)), shlex.join(map(str, path.parents))
    guest.run(f"mkdir -p {place}; chmod a+x {parents}; mount --bind {BORROWED}{place} {place}")


def check_kernel(console: str) -> None:
    signs = ["Call Trace:", "Kernel panic", "DMAR: [DMA", "DMAR: [INTR-REMAP]"]
    found = [sign for sign in signs if sign in console]
    check("the guest's kernel reported no crash, warning or IOMMU fault", not found, found)


def evidence(guest: Guest, directory: Path) -> str:
    recent = guest.jobs[-SHOWN_JOBS:]
    jobs = [job for job in guest.jobs if job in recent or job.is_running()]
    parts = [(f"$ {job.command}", job.output()) for job in jobs]
    parts += [(log.name, read_log(log)) for log in sorted(directory.glob("*.log"))]
    lines = []
    for title, text in parts:
        lines += [f"---- {title}", *text.splitlines()[-SHOWN_LINES:]]
    return "\n".join(lines)
