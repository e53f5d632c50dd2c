"""One guest with two e1000s, of which Linux drives one and Ringway the other."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rig import USER, Guest, Lab, Machine, Nic, check

from .clients import CLIENT_MAC, CLIENTS, Clients

DRIVERS = ["linux", "ringway"]


@contextmanager
def serving(lab: Lab, programs: Path) -> Iterator[tuple[Guest, dict[str, Clients]]]:
    """Gives the clients of each driver's card. One echo server answers them all."""
    shutil.copyfile(programs / "ringway", lab.tools.ringway)
    nics = [Nic("e1000", is_express=False) for _ in DRIVERS]
    clients = [Clients(network) for network in range(len(nics))]
    for nic, wire in zip(nics, clients, strict=True):
        nic.wire = wire
    # Without iommu=pt, Linux's driver would pay the emulated IOMMU for every packet.
    with lab.boot(Machine(nics, kernel_arguments=["iommu=pt", "ipv6.disable=1"])) as guest:
        shutil.copy(programs / "bench-echo", guest.share)
        guest.run(f"""
            install /share/bench-echo /tmp; modprobe -a vfio-pci tun e1000; chmod 666 /dev/net/tun
            echo 16 >/proc/sys/vm/nr_hugepages
            ringway bind {nics[1].address} --user {USER}; ip tuntap add card0 mode tap user {USER}
        """)
        # Its line each second would cost a trip to the host's file system.
        guest.start(f"ringway attach {nics[1].address} --tap card0 2>/tmp/attach.log", USER)
        guest.run("timeout 300 sh -c 'until grep -qs running /tmp/attach.log; do sleep 0.2; done'")
        for network, name in enumerate([guest.interface(nics[0]), "card0"]):
            guest.run(f"""
                ip address add 10.0.{network}.1/24 dev {name}; ip link set {name} up
                for host in {{2..{1 + CLIENTS}}}; do
                    ip neighbor add 10.0.{network}.$host lladdr {CLIENT_MAC} dev {name}
                done
            """)
            clients[network].aim(nics[network].mac)
        guest.start("/tmp/bench-echo").wait_for("listening")
        yield guest, dict(zip(DRIVERS, clients, strict=True))
        log = guest.read("/tmp/attach.log")
        check("one driver served throughout", "is lost" not in log, log)
