"""The manual's other services: an interface, a kernel port and a disk."""

from rig import Card, check, check_equal, commands_of

from ..disk.hardware import Controller
from .forwarder import check_format
from .systemd import Manager


def run_steps(manager: Manager, heading: str, address: str = "") -> None:
    manager.run(commands_of("service.md", heading).replace("03:00.0", address))


def check_interface(manager: Manager, card: Card) -> None:
    run_steps(manager, "An interface", card.address)
    manager.run("ip address add 192.0.2.1/24 dev card0")
    job = manager.guest.start("ping 192.0.2.2")
    frame = manager.guest.receive(card, 1)[0]
    job.stop()
    is_arp = frame[6:14] == bytes.fromhex(card.mac.replace(":", "") + "0806")
    check("as a service, attach sends the kernel's frames", is_arp, frame.hex())
    check_format(manager, 9101)
    manager.run("systemctl restart ringway@card0; systemctl stop ringway@card0")
    addresses = manager.run("ip address show card0").out
    check("its interface outlives a restart and a stop", "192.0.2.1/24" in addresses, addresses)


def check_kernel_ports(manager: Manager) -> None:
    manager.run("""
        ip link add eth1 up type veth peer name eth2; ip link set eth2 up
        echo 'ARGUMENTS=forward xdp:eth1 xdp:eth2 --interrupts' >/etc/ringway/wire.conf
    """)
    run_steps(manager, "Kernel ports")
    links = manager.run("ip link").out
    check_equal("with the manual's capabilities, both xdp: ports open", links.count(" xdp "), 2)
    manager.run("systemctl stop ringway@wire")


def check_disk(manager: Manager, controller: Controller) -> None:
    unit = f"ringway-disk@{controller.address}"
    manager.run(f"echo 'ARGUMENTS=--metrics 9102' >/etc/ringway/{controller.address}.conf")
    run_steps(manager, "A disk", controller.address)
    check_format(manager, 9102)
    manager.run(f"""
        printf 'kept' | dd of=/dev/ublkb0 conv=fsync status=none
        systemctl kill --signal KILL {unit}
    """)
    found = manager.run("dd if=/dev/ublkb0 count=1 iflag=direct status=none | head -c 4").out
    check_equal("a read waits for systemd to restart a killed disk service", found, "kept")
    manager.run(f"systemctl stop {unit}; [ ! -e /dev/ublkb0 ]")
    check_equal("which stops cleanly", manager.show(unit, "Result"), "success")
