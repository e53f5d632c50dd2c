"""A fresh server with two X520s, set up as docs/host-setup.md says"""

from rig import USER, Card, Forwarder, Guest, Lab, Machine, check, check_equal

from . import host, life_cycle
from .host import check_refusal, driver_of
from .interrupts import check_interrupts

X520 = 0x154D


def run(lab: Lab) -> None:
    cards = [Card(device_id=X520), Card(device_id=X520)]
    with lab.boot(Machine(cards, kernel_arguments=["iommu=pt", "ipv6.disable=1"])) as guest:
        guest.run("modprobe ixgbe")
        check_listing(guest, cards)
        check_card_in_use(guest, cards[0])
        forwarder = Forwarder(guest, cards)
        check_manual(forwarder)

        # Every later command inherits what the doctor calls enough.
        guest.run(f"prlimit --pid 1 --memlock={64 << 20}")
        forwarder.check_run("on the ring engine", forwarder.start("--engine ring"))
        check_huge_pages(forwarder)
        life_cycle.check_termination(forwarder)
        life_cycle.check_kill(forwarder)
        life_cycle.check_restart(forwarder)
        check_interrupts(forwarder)

        outcome = host.start_manual(guest, ["7. Give it back"], cards).wait()
        drivers = [driver_of(guest, card) for card in cards]
        check("unbind gives both cards back to Linux's ixgbe", drivers == ["ixgbe"] * 2, outcome)
        check_linux_sends(guest, cards[0])


def check_listing(guest: Guest, cards: list[Card]) -> None:
    listed = host.listed(guest)
    expected = ["0000:00:1f.2", *(card.address for card in cards)]
    check_equal("devices lists the chipset's AHCI and the two cards", list(listed), expected)
    card = listed[cards[1].address]
    group = guest.run(f"readlink {host.sysfs(cards[1])}/iommu_group").out.rpartition("/")[2]
    check_equal(
        "with the kernel's id, driver, interface and group, and as supported",
        [card[field] for field in ("id", "driver", "interfaces", "iommu_group", "supported")],
        ["8086:154d", "ixgbe", [guest.interface(cards[1])], int(group), True],
    )


def check_card_in_use(guest: Guest, card: Card) -> None:
    guest.run("modprobe vfio-pci")
    opening = guest.attempt(f"ringway generate {card.address} --count 1")
    check_refusal("a card that Linux drives is not opened", opening, "ixgbe", "ringway bind")
    name = guest.interface(card)
    guest.run(f"""
        ip link set {name} up; ip address add 192.0.2.2/24 dev {name}
        ip route add default via 192.0.2.1
    """)
    binding = guest.attempt(f"ringway bind {card.address}")
    check_refusal("bind refuses the card with the default route", binding, "default route", name)
    check_equal("neither took it from its driver", driver_of(guest, card), "ixgbe")
    guest.run("ip route delete default; modprobe --remove vfio-pci")


def check_manual(forwarder: Forwarder) -> None:
    guest, cards = forwarder.guest, forwarder.cards
    steps = ["4. Hand it over", "5. Check", "6. Forward"]
    job = forwarder.await_running(host.start_manual(guest, steps, cards))
    status = guest.read(f"/proc/{job.pid()}/status")
    is_ordinary = "Uid:\t1000\t1000" in status and f"CapEff:\t{0:016}" in status
    check("the manual's steps end in a forwarder with no privilege", is_ordinary, status)
    check_equal("the machine has no huge pages", guest.read(f"{host.HUGE_PAGES}/nr_hugepages"), "0")
    forwarder.exchange("through VFIO without huge pages")

    second = guest.attempt(f"ringway generate {cards[0].address} --count 1", USER)
    check_refusal("a second process is refused the card", second, "in use")
    unbinding = guest.attempt(f"ringway unbind {cards[0].address}")
    check_refusal("unbind names the process that has the card", unbinding, f"kill {job.pid()}")
    outcome = job.stop()
    check("Ctrl-C ends it with status 0", outcome.status == 0, outcome)


def check_huge_pages(forwarder: Forwarder) -> None:
    forwarder.guest.run(f"echo 32 >{host.HUGE_PAGES}/nr_hugepages")
    job = forwarder.start()
    memory = host.dma_memory(forwarder.guest, job)
    check("huge pages are used once there are some", any(" huge " in it for it in memory), memory)
    forwarder.check_run("through VFIO with huge pages", job)


def check_linux_sends(guest: Guest, card: Card) -> None:
    name = guest.interface(card)
    guest.run(f"ip link set {name} up; ip address add 192.0.2.2/24 dev {name}")
    job = guest.start("ping 192.0.2.1")
    frame = guest.receive(card, 1)[0]
    job.stop()
    is_arp = frame[6:14] == bytes.fromhex(card.mac.replace(":", "") + "0806")
    check("Linux sends through the card again", is_arp, frame.hex())
