"""QEMU's AHCI controllers and their disks."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rig import Guest, Lab, Machine

MIB = 1 << 20


@dataclass
class Disk:
    serial: str
    port: int
    mib: int
    # Rules for QEMU's blkdebug.
    errors: Sequence[dict[str, object]] = ()
    properties: dict[str, object] = field(default_factory=dict)

    def image(self, guest: Guest) -> Path:
        return guest.share.parent / f"{self.serial}.img"

    def flushes(self, guest: Guest) -> int:
        """How many flushes QEMU's disk has been asked for."""
        devices = guest.ask_qemu("query-blockstats")
        return int(self._among(devices)["stats"]["flush_operations"])

    def throttle(self, guest: Guest, requests: int = 0, bytes_per_second: int = 0) -> None:
        """Zero is no limit."""
        unlimited = dict.fromkeys(["bps_rd", "bps_wr", "iops_rd", "iops_wr"], 0)
        limits = {"iops": requests, "bps": bytes_per_second, **unlimited}
        guest.ask_qemu("block_set_io_throttle", id=self.serial, **limits)

    def _among(self, devices: list[Any]) -> Any:
        return next(it for it in devices if it.get("qdev") == self.serial)


@dataclass
class Controller:
    disks: Sequence[Disk]
    # The port of an empty DVD drive.
    optical_port: int | None = None
    # Known once the guest has booted.
    address: str = field(init=False, default="")


@contextmanager
def boot(lab: Lab, controllers: Sequence[Controller], cpu: str = "max") -> Iterator[Guest]:
    options = [("-cpu", cpu)]
    files: dict[str, int] = {}
    for number, controller in enumerate(controllers, start=1):
        controller.address = f"0000:{number:02x}:00.0"
        options += devices(controller, number)
        files |= {f"{disk.serial}.img": disk.mib * MIB for disk in controller.disks}
    words = [word for option in options for word in option]
    machine = Machine(kernel_arguments=["iommu=pt"], qemu_arguments=words, empty_files=files)
    with lab.boot(machine) as guest:
        yield guest


def devices(controller: Controller, number: int) -> Iterator[tuple[str, str]]:
    # Alone on its bus, the kernel can reset it. QEMU's device needs that when its driver dies:
    # it finishes transfers that have begun, even with bus mastering off.
    yield "-device", f"pcie-root-port,id=slot{number},chassis={number}"
    yield "-device", f"ich9-ahci,id=ahci{number},bus=slot{number}"
    if controller.optical_port is not None:
        yield "-device", f"ide-cd,bus=ahci{number}.{controller.optical_port}"
    for disk in controller.disks:
        file: dict[str, object] = {"driver": "file", "filename": f"{disk.serial}.img"}
        if disk.errors:
            file = {"driver": "blkdebug", "image": file, "inject-error": disk.errors}
        node = f"{disk.serial}-image"
        yield "-blockdev", json.dumps({"driver": "raw", "node-name": node, "file": file})
        names = {"id": disk.serial, "serial": disk.serial, "drive": node}
        place = {"driver": "ide-hd", "bus": f"ahci{number}.{disk.port}"}
        policy = {"werror": "report", "rerror": "report"}
        yield "-device", json.dumps(place | names | policy | disk.properties)
