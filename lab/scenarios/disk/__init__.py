"""`ringway disk` on QEMU's AHCI controller: a file system, killed drivers, injected errors."""

from rig import Lab

from . import crashes, errors
from .hardware import boot

PARTS = ["errors", "crashes"]
PACKAGES = ["fio", "e2fsprogs"]


def run(lab: Lab) -> None:
    parts = lab.parts or PARTS
    with boot(lab, [crashes.CONTROLLER, errors.CONTROLLER]) as guest:
        errors.set_up(guest)
        if "errors" in parts:
            errors.run(guest)
        if "crashes" in parts:
            crashes.run(guest)
