"""`ringway attach` on e1000 and on the 82599: an ordinary interface whose driver is killed."""

from rig import Card, Lab, Machine, Nic

from . import crashes, interface
from .station import Station

PARTS = ["e1000", "82599"]
PACKAGES = ["python3"]


def run(lab: Lab) -> None:
    cards = {"e1000": Nic("e1000", is_express=False), "82599": Card()}
    pairs = {name: (cards[name], Nic("e1000", is_express=False)) for name in lab.parts or PARTS}
    devices = [device for pair in pairs.values() for device in pair]
    with lab.boot(Machine(devices, kernel_arguments=["iommu=pt"])) as guest:
        # The mode is what udev would give it.
        guest.run("modprobe -a e1000 tun; chmod 666 /dev/net/tun")
        guest.run("echo 16 >/proc/sys/vm/nr_hugepages")
        for name, (card, peer) in pairs.items():
            print(f"-- {name}", flush=True)
            station = Station(guest, card, peer)
            interface.check_start(station)
            crashes.check_kills(station)
            crashes.check_hang(station)
            interface.check_idle(station)
            if isinstance(card, Nic):
                interface.check_link(station, card)
            interface.check_layers(station)
            interface.check_stop(station, crashes.KILLS + 1)
