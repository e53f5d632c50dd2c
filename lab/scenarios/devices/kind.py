"""A kind of port in a guest, as each family's module describes it."""

from collections.abc import Callable
from dataclasses import dataclass

from rig import Device, Forwarder, Guest


def bind_to_vfio(guest: Guest, device: Device) -> None:
    guest.run(f"modprobe vfio-pci; ringway bind {device.address}")


def bind_to_uio(guest: Guest, device: Device) -> None:
    guest.run(f"modprobe uio_pci_generic; ringway bind {device.address} --sysfs")


@dataclass
class Kind:
    name: str
    # Called twice: every kind comes as a pair.
    make: Callable[[], Device]
    # Makes a device ready to be opened, and sets its `port` if that is not its address.
    prepare: Callable[[Guest, Device], None] = bind_to_vfio
    # Whether it goes into the machine without an IOMMU, and is opened with --sysfs.
    needs_sysfs: bool = False
    has_interrupts: bool = True
    largest_mtu: int = 9000
    # Whether it discards frames that fit no buffer without telling its driver.
    drops_silently: bool = False
    # The most queues that it has.
    queues: int = 1
    # Checks of this kind alone, after the common ones. The pair has no cable then.
    check: Callable[[Forwarder], None] = lambda _: None

    def suite_flags(self) -> list[str]:
        flags = [f"--largest-mtu={self.largest_mtu}"] + ["--sysfs"] * self.needs_sysfs
        flags += ["--no-interrupts"] * (self.needs_sysfs or not self.has_interrupts)
        flags += [f"--queues={self.queues}"]
        return flags + ["--silent-drops"] * self.drops_silently
