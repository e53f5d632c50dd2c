"""QEMU's virtio-net-pci: modern with either layout of rings, and legacy."""

from functools import partial

from rig import Forwarder, Guest, Lab, Machine, Nic, check, check_equal
from rig.machine import TAP_QUEUES

from . import suite
from .kind import Kind, bind_to_uio

Properties = dict[str, str | int | bool]

DRIVER = "virtio-net-pci"
MODERN: Properties = {"disable-legacy": "on", "iommu_platform": True}
LEGACY: Properties = {"disable-modern": True, "disable-legacy": "off"}
# It needs a descriptor for each header, which is 10 bytes long.
ANCIENT: Properties = LEGACY | {"any_layout": False, "mrg_rxbuf": False}
JUMBO_LENGTHS = range(60, 9015, 37)


def check_life(forwarder: Forwarder) -> None:
    """Jumbo frames across a lost link, on devices that a killed process has left running."""
    guest, nic = forwarder.guest, forwarder.cards[0]
    assert isinstance(nic, Nic)
    job = forwarder.start()
    forwarder.exchange("before the kill", range(60, 200))
    job.stop("KILL")
    job = forwarder.start("--mtu 9000")
    guest.set_link(nic, False)
    job.wait_for("the link is down")
    guest.set_link(nic, True)
    job.wait_for("the link is up")
    forwarder.check_run("after kill -9 and a lost link, at MTU 9000", job, JUMBO_LENGTHS)


def without_iommu(name: str, properties: Properties, drops_silently: bool = False) -> Kind:
    make = partial(Nic, DRIVER, properties, is_express=False)
    return Kind(name, make, bind_to_uio, True, drops_silently=drops_silently, check=check_life)


KINDS = [
    Kind("virtio split", partial(Nic, DRIVER, MODERN), check=check_life),
    Kind("virtio packed", partial(Nic, DRIVER, MODERN | {"packed": True}), check=check_life),
    without_iommu("virtio transitional", {}),
    without_iommu("virtio legacy", LEGACY),
    without_iommu("virtio legacy without any-layout", ANCIENT, drops_silently=True),
]


def run_on_host(lab: Lab) -> None:
    """A guest of its own, for devices that the others' machines must not have."""
    plain, legacy = (Nic(DRIVER, properties, is_express=False) for properties in ({}, LEGACY))
    good = Nic(DRIVER, MODERN)
    # Only a TAP gives QEMU's device several queues.
    several: Properties = MODERN | {"mq": True}
    rss = [Nic(DRIVER, several | {"rss": True}, tap=f"rss{end}") for end in "ab"]
    steered = [Nic(DRIVER, several | {"packed": True}, tap=f"steered{end}") for end in "ab"]
    with lab.boot(Machine([plain, legacy, good, *rss, *steered])) as guest:
        guest.run("modprobe virtio_net; modprobe vfio-pci")
        listed = {it["address"]: it for it in guest.run("ringway devices --json").json()["devices"]}
        rows = [listed[nic.address] for nic in (plain, legacy, good)]
        found = [(row["id"], row["supported"], len(row["interfaces"])) for row in rows]
        expected = [(name, True, 1) for name in ("1af4:1000", "1af4:1000", "1af4:1041")]
        check_equal("`devices` lists virtio-net as supported, with its interface", found, expected)

        name = rows[2]["interfaces"][0]
        guest.run(f"ip link set {name} up; ip route add default dev {name}")
        outcome = guest.attempt(f"ringway bind {good.address}")
        is_refused = outcome.status == 1 and "default route" in outcome.err
        check("`bind` refuses the one that carries the default route", is_refused, outcome)
        guest.run(f"ip link set {name} down; ringway bind {good.address}")
        outcome = guest.attempt(f"ringway doctor {good.address}")
        check("`doctor` knows it", outcome.status == 0 and "virtio-net" in outcome.out, outcome)

        outcome = guest.attempt(f"ringway forward {good.address} sim --engine ring")
        is_refused = outcome.status == 1 and "use the pool engine" in outcome.err
        check("the ring engine is refused", is_refused, outcome)

        for nic, cause in [(plain, "ACCESS_PLATFORM"), (legacy, "legacy virtio")]:
            guest.run(f"ringway bind {nic.address}")
            outcome = guest.attempt(f"ringway forward {nic.address} sim --duration 1s")
            names_all = all(it in outcome.err for it in [cause, "iommu_platform=on", "--sysfs"])
            claim = f"a device that bypasses the IOMMU is refused with the fix ({cause})"
            check(claim, outcome.status == 1 and names_all, outcome)

        guest.run(f"ringway unbind {good.address}")
        mac = guest.run(f"cat /sys/bus/pci/devices/{good.address}/virtio*/net/*/address").out
        check_equal("Linux drives it again after `unbind`", mac.strip(), good.mac)

        check_queues(guest, "virtio with RSS", rss, "")
        check_queues(guest, "virtio with several queues", steered, "--own-spread")


def check_queues(guest: Guest, name: str, pair: list[Nic], flags: str) -> None:
    guest.run("; ".join(f"ringway bind {nic.address}" for nic in pair))
    ports = " ".join(nic.address for nic in pair)
    outcome = guest.attempt(
        f"/host/port-suite {ports} --only=several --queues={TAP_QUEUES} {flags}"
    )
    suite.judge(name, outcome.status, outcome.out + outcome.err)
