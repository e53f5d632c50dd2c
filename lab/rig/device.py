"""The guest's network devices: what they all have, and those that QEMU emulates."""

from dataclasses import dataclass, field

from .wire import Wire


@dataclass(eq=False)
class Device:
    wire: Wire = field(init=False, default_factory=Wire)
    # These are known once the guest has booted.
    mac: str = field(init=False, default="")
    address: str = field(init=False, default="")
    # What Ringway opens it by, if not by its address.
    port: str = field(init=False, default="")
    # How many frames may be on their way to it, if it loses those that find its ring full.
    most_at_once: int | None = field(default=None, kw_only=True)


@dataclass(eq=False)
class Nic(Device):
    """One of QEMU's own devices."""

    driver: str
    properties: dict[str, str | int | bool] = field(default_factory=dict)
    # Without a PCIe port of its own it sits on the root bus, as a conventional PCI device.
    is_express: bool = True
    # A TAP with several queues, in place of its wire. See join-cable.
    tap: str = ""
    # Its id in QEMU, and its socket's name.
    name: str = field(init=False, default="")
