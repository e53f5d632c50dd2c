"""Ringway under a real systemd, installed and set up as docs/service.md says"""

from rig import Card, Lab, Machine

from ..disk.hardware import MIB, Controller, Disk, devices
from . import forwarder, installation, systemd, variants

PACKAGES = ["systemd", "curl", "promtool", "mandoc", "zsh", "fish"]


def run(lab: Lab) -> None:
    cards = [Card(), Card()]
    # Its bus comes after the cards'.
    controller = Controller([Disk("service", 0, 8)])
    controller.address = "0000:03:00.0"
    machine = Machine(
        cards,
        kernel_arguments=["iommu=pt", "ipv6.disable=1"],
        qemu_arguments=[word for option in devices(controller, 3) for word in option],
        empty_files={"service.img": 8 * MIB},
    )
    with lab.boot(machine) as guest:
        installation.check_install(guest)
        with systemd.running(guest) as manager:
            forwarder.check_service(manager, cards)
            variants.check_interface(manager, cards[0])
            variants.check_kernel_ports(manager)
            variants.check_disk(manager, controller)
