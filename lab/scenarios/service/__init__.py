"""Ringway under a real systemd, installed and set up as docs/service.md says"""

from rig import Card, Lab, Machine

from . import forwarder, installation, systemd

PACKAGES = ["systemd", "curl", "promtool", "mandoc", "zsh", "fish"]


def run(lab: Lab) -> None:
    cards = [Card(), Card()]
    with lab.boot(Machine(cards, kernel_arguments=["iommu=pt", "ipv6.disable=1"])) as guest:
        installation.check_install(guest)
        with systemd.running(guest) as manager:
            forwarder.check_service(manager, cards)
