"""systemd as process 1 of a namespace in the guest, with the guest's devices and network."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rig import Failure, Guest, Outcome

# The rest of a boot only costs time under emulation.
PREPARE = r"""
    mount -t cgroup2 cgroup /sys/fs/cgroup
    echo lab >/etc/hostname
    modprobe tun; chmod 666 /dev/net/tun  # As udev would.
    cd /etc/systemd/system
    printf '[Unit]\nWants=systemd-journald.service\n' >lab.target
    echo '[Unit]' >sysinit.target
    mkdir -p empty && mount --bind empty /usr/lib/systemd/system/sysinit.target.wants
    rm -rf *.wants
"""
START = (
    "env container=lab unshare --pid --fork --kill-child --mount-proc"
    " /usr/lib/systemd/systemd --unit=lab.target --show-status=no"
)


@dataclass
class Manager:
    guest: Guest
    pid: int

    def run(self, script: str) -> Outcome:
        return self.guest.run(self._inside(script))

    def attempt(self, script: str) -> Outcome:
        return self.guest.attempt(self._inside(script))

    def show(self, unit: str, name: str) -> str:
        return self.run(f"systemctl show --value --property {name} {unit}").out.strip()

    def journal(self, unit: str) -> str:
        return self.run(f"journalctl --sync; journalctl --output cat --unit {unit}").out

    def wait_for(self, unit: str, name: str, value: str) -> None:
        self.guest.wait_until(f"{name}={value}", lambda: self.show(unit, name) == value)

    def _inside(self, script: str) -> str:
        return f"nsenter --target {self.pid} --pid --mount bash -ec {shlex.quote(script)}"


@contextmanager
def running(guest: Guest) -> Iterator[Manager]:
    guest.run(PREPARE)
    job = guest.start(START)
    pid = guest.run(f"until pgrep --parent {job.pid()}; do sleep 0.1; done")
    manager = Manager(guest, int(pid.out))
    manager.run("until systemctl --quiet is-active systemd-journald; do sleep 0.2; done")
    try:
        yield manager
    except Failure as failure:
        raise Failure(f"{failure}\n{manager.attempt('journalctl --lines 30').out}") from None
    job.stop("KILL")
