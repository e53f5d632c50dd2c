"""A running `ringway disk`, seen from outside."""

import re

from rig import Failure, Guest, Job, Outcome, check

DEVICE = "/dev/ublkb0"
SYSFS = "/sys/block/ublkb0"


class Served:
    def __init__(self, guest: Guest, command: str, user: str = "root") -> None:
        self.guest = guest
        self.job: Job = guest.start(command, user)
        self.job.wait_for(f"{DEVICE} is ")
        status = guest.read(f"/proc/{self.drivers()[-1]}/status")
        self.supervisor = int(re.findall(r"PPid:\s*(\d+)", status)[0])

    def drivers(self) -> list[int]:
        """The process ids of all drivers that have come up."""
        return [int(it) for it in re.findall(r"driver (\d+) is running", self.job.output())]

    def kill_driver(self) -> None:
        """Returns when the next one runs."""
        before = self.drivers()
        self.guest.run(f"kill -KILL {before[-1]}")
        self.guest.wait_until("a restart", lambda: self.drivers() != before or self._has_ended())

    def signal(self, name: str) -> None:
        self.guest.run(f"kill -{name} {self.supervisor}")

    def kill(self) -> None:
        """Kills the supervisor, and waits until its driver has followed."""
        self.signal("KILL")
        self.job.wait()
        self.guest.run(f"while [ -e /proc/{self.drivers()[-1]} ]; do sleep 0.1; done")

    def stop(self) -> Outcome:
        self.signal("INT")
        return self.job.wait()

    def _has_ended(self) -> bool:
        if not self.job.is_running():
            raise Failure(f"the command has ended:\n{self.job.wait()}")
        return False


def start_blocked(guest: Guest, command: str) -> Job:
    """Starts a command, and waits until it sleeps on I/O for two seconds on end."""
    job = guest.start(command)
    guest.run(f"""
        for ((looks = 0; looks < 10; looks++)); do
            sleep 0.2
            read -r _ _ state _ </proc/{job.pid()}/stat
            [ "$state" = D ] || looks=0
        done
    """)
    return job


def check_refusal(claim: str, outcome: Outcome, status: int, *words: str) -> None:
    check(claim, outcome.status == status and all(it in outcome.err for it in words), outcome)


def check_io_error(claim: str, outcome: Outcome) -> None:
    check_refusal(claim, outcome, 1, "Input/output error")


def check_no_device(claim: str, guest: Guest) -> None:
    left = guest.run("find /dev -name 'ublk[bc]*'").out
    check(claim, not left, left)


def interrupts(guest: Guest, kind: str) -> int:
    """How many interrupts of a kind, `msi` or `intx`, VFIO has passed on."""
    lines = guest.read("/proc/interrupts").splitlines()
    return sum(int(line.split()[1]) for line in lines if f"vfio-{kind}" in line)
