"""The emulated machine, as QEMU's arguments. Paths are relative to the boot's directory."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .card import Card
from .device import Device, Nic

KERNEL_ARGUMENTS = [
    "console=ttyS0 loglevel=5 panic=-1",
    # A loaded host makes the guest's timers look broken.
    "no_timer_check nowatchdog tsc=reliable",
    # These only cost time under emulation.
    "mitigations=off cryptomgr.notests init_on_alloc=0",
]
# The first bus behind the second node's host bridge.
FAR_BUS = 0x80
# Conventional devices count down from here, away from the slots that QEMU hands out.
LAST_FREE_SLOT = 0x1E
TAP_QUEUES = 4
JOIN_CABLE = "/host/checkout/lab/rig/join-cable"


@dataclass
class Machine:
    devices: Sequence[Device] = ()
    # The width of the IOMMU's addresses, 39 or 48, or None for a machine without one.
    iommu_bits: int | None = 48
    cpus: int = 1
    memory_mib: int = 1024
    kernel_arguments: list[str] = field(default_factory=list)
    qemu_arguments: list[str] = field(default_factory=list)
    # Directories of the host that the guest's users can read, at the same paths.
    borrowed: Sequence[Path] = ()
    # Files of zeros for QEMU, such as disk images, with their sizes.
    empty_files: dict[str, int] = field(default_factory=dict)

    @property
    def cards(self) -> list[Card]:
        return [device for device in self.devices if isinstance(device, Card)]

    @property
    def nics(self) -> list[Nic]:
        return [device for device in self.devices if isinstance(device, Nic)]

    def arguments(self, terminal: bool) -> list[str]:
        kernel = KERNEL_ARGUMENTS + ["intel_iommu=on"] * bool(self.iommu_bits)
        console = "stdio,mux=on,signal=off" if terminal else "null"
        share = "local,security_model=none,multidevs=remap"
        options = [
            ("-accel", "tcg"),
            ("-cpu", "max"),
            ("-smp", str(self.cpus)),
            ("-display", "none"),
            ("-append", " ".join(kernel + self.kernel_arguments)),
            *self._memory(),
            # QEMU wants the IOMMU before the devices behind it.
            *self._iommu(),
            ("-chardev", f"{console},id=console,logfile=console.log"),
            ("-serial", "chardev:console"),
            ("-chardev", "pipe,id=agent,path=agent"),
            ("-device", "virtio-serial-pci"),
            ("-device", "virtserialport,chardev=agent"),
            ("-virtfs", f"{share},mount_tag=host,path=/host,readonly=on"),
            ("-virtfs", f"{share},mount_tag=share,path=share"),
            ("-qmp", "unix:qmp.sock,server=on,wait=off"),
            *self._devices(),
        ]
        words = [word for option in options for word in option]
        return ["-nodefaults", "-no-reboot", *words, *self.qemu_arguments]

    def _has_two_nodes(self) -> bool:
        return any(card.node for card in self.cards)

    def _memory(self) -> Iterator[tuple[str, str]]:
        """The models reach the guest's memory through its files, so it must be shared."""
        yield "-m", f"{self.memory_mib}M"
        backend = "memory-backend-memfd,share=on"
        if not self._has_two_nodes():
            yield "-M", "q35,memory-backend=memory"
            yield "-object", f"{backend},id=memory,size={self.memory_mib}M"
            return
        yield "-M", "q35"
        # With every CPU on node 0, memory comes from node 1 only if a program asks for that.
        for node, cpus in enumerate([f",cpus=0-{self.cpus - 1}", ""]):
            yield "-object", f"{backend},id=memory{node},size={self.memory_mib // 2}M"
            yield "-numa", f"node,nodeid={node},memdev=memory{node}{cpus}"

    def _iommu(self) -> Iterator[tuple[str, str]]:
        if self.iommu_bits:
            yield "-device", f"intel-iommu,intremap=on,caching-mode=on,aw-bits={self.iommu_bits}"

    def _devices(self) -> Iterator[tuple[str, str]]:
        """Also gives each the address that the firmware will: buses are numbered in order."""
        if self._has_two_nodes():
            yield "-device", f"pxb-pcie,id=far,bus=pcie.0,bus_nr={FAR_BUS},numa_node=1"
        slots: dict[str | int, list[int]] = {}
        for number, card in enumerate(self.cards):
            slots.setdefault(card.slot or number, []).append(number)
        last_bus = {"pcie.0": 0, "far": FAR_BUS}
        for slot, numbers in enumerate(slots.values(), start=1):
            parent = "far" if self.cards[numbers[0]].node else "pcie.0"
            last_bus[parent] += 1
            # Linux trusts an 82599's functions to keep apart, unless their port lacks ACS.
            port = "ioh3420" if len(numbers) > 1 else "pcie-root-port"
            yield "-device", f"{port},id=slot{slot},bus={parent},chassis={slot}"
            for function, number in enumerate(numbers):
                self.cards[number].address = f"0000:{last_bus[parent]:02x}:00.{function}"
                device = {
                    "driver": "vfio-user-pci",
                    "bus": f"slot{slot}",
                    "addr": f"0.{function}",
                    "multifunction": len(numbers) > 1,
                    "rombar": 0,
                    "x-msg-timeout": 60_000,
                    "socket": {"type": "unix", "path": f"card{number}.sock"},
                }
                yield "-device", json.dumps(device)
        for number, nic in enumerate(self.nics):
            nic.mac = f"02:00:00:00:02:{number:02x}"
            place = {"bus": "pcie.0", "addr": f"{LAST_FREE_SLOT - number:x}.0"}
            nic.address = f"0000:00:{place['addr']}"
            if nic.is_express:
                last_bus["pcie.0"] += 1
                place = {"bus": f"{nic.name}-slot"}
                nic.address = f"0000:{last_bus['pcie.0']:02x}:00.0"
                yield "-device", f"pcie-root-port,id={place['bus']},chassis={128 + number}"
            socket = f"stream,addr.type=unix,addr.path={nic.name}.sock"
            tap = f"tap,ifname={nic.tap},queues={TAP_QUEUES},script={JOIN_CABLE},downscript=no"
            yield "-netdev", f"{tap if nic.tap else socket},id={nic.name}-wire"
            names = {"driver": nic.driver, "id": nic.name, "netdev": f"{nic.name}-wire"}
            settings = {"mac": nic.mac, "romfile": "", **nic.properties}
            yield "-device", json.dumps(names | place | settings)
