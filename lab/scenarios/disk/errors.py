"""Refusals, errors injected by blkdebug, and the ways out when no driver comes. All on INTx."""

import errno
import random

from rig import USER, Guest, check, check_equal

from .hardware import MIB, Controller, Disk
from .served import (
    DEVICE,
    SYSFS,
    Served,
    check_io_error,
    check_no_device,
    check_refusal,
    interrupts,
    start_blocked,
)

BLOCK = 4096
# Numbers of blocks, far enough in that the search for partitions does not meet them.
UNWRITABLE, UNREADABLE = 1040, 3000
RULES: list[dict[str, object]] = [
    {"event": "write_aio", "iotype": "write", "sector": UNWRITABLE * 8, "errno": errno.EIO},
    {"event": "read_aio", "iotype": "read", "sector": UNREADABLE * 8, "errno": errno.EIO},
    {"event": "flush_to_disk", "iotype": "flush", "once": True, "errno": errno.EIO},
]
FAULTY = Disk("faulty", 1, 32, RULES, {"physical_block_size": BLOCK, "rotation_rate": 1})
OTHER = Disk("other", 4, 32)
CONTROLLER = Controller([FAULTY, OTHER], optical_port=0)

READ_ONE = f"dd if={DEVICE} of=/dev/null bs={BLOCK} count=1 iflag=direct status=none"


def set_up(guest: Guest) -> None:
    """Keeps the controller from Linux's driver, and from MSI."""
    guest.run(f"""
        modprobe vfio-pci
        echo 0 >/sys/bus/pci/devices/{CONTROLLER.address}/msi_bus
        ringway bind {CONTROLLER.address} --user {USER}
    """)


def run(guest: Guest) -> None:
    command = f"ringway disk {CONTROLLER.address}"
    check_refusals(guest, command)
    check_injected_errors(guest, f"{command} --port {FAULTY.port}")
    check_ways_out(guest, command)


def check_refusals(guest: Guest, command: str) -> None:
    refused = guest.attempt(command)
    check_refusal("without ublk, the fix is named", refused, 1, "sudo modprobe ublk_drv")
    guest.run("modprobe ublk_drv")
    check_refusal("so it is without root", guest.attempt(command, USER), 1, "only for root", "sudo")
    disks = [f"port {it.port}: QEMU HARDDISK (serial {it.serial}," for it in CONTROLLER.disks]
    refused = guest.attempt(command)
    check_refusal("two disks are listed, to choose from", refused, 2, *disks, "--port")
    refused = guest.attempt(f"{command} --port 0")
    check_refusal("a DVD drive is no disk", refused, 1, "no ATA disk on port 0")


def check_injected_errors(guest: Guest, command: str) -> None:
    served = Served(guest, f"{command} --json --metrics 9100")
    fields = ["logical_block_size", "physical_block_size", "rotational", "write_cache"]
    found = guest.run(f"cd {SYSFS}; cat size; cd queue; cat {' '.join(fields)}").out.splitlines()
    expected = [str(FAULTY.mib * MIB // 512), "512", str(BLOCK), "0", "write back"]
    check_equal("the kernel sees a solid-state 512e disk with a write cache", found, expected)
    check_refusal("a second command is refused", guest.attempt(command), 1, "already in use")

    data = random.Random(1).randbytes(MIB)
    (guest.share / "data").write_bytes(data)
    write = f"dd if=/share/data of={DEVICE} oflag=direct status=none"
    check_io_error("a failed flush is EIO", guest.attempt(f"{write} bs=1M conv=fsync"))
    one_block = f"{write} bs={BLOCK} count=1 seek={UNWRITABLE}"
    check_io_error("a failed write is EIO", guest.attempt(one_block))
    check_io_error("a failed read is EIO", guest.attempt(f"{READ_ONE} skip={UNREADABLE}"))
    check_only_the_guilty_fails(guest)
    guest.run(f"{write} bs=1M seek=16 conv=fsync")
    guest.run(f"dd if={DEVICE} bs=1M skip=16 count=1 iflag=direct status=none | cmp - /share/data")
    stored = FAULTY.image(guest).read_bytes()[16 * MIB : 17 * MIB]
    check("then the disk writes, flushes and reads again, as its image shows", stored == data)
    check("INTx interrupts arrived", interrupts(guest, "intx") > 0)

    page = guest.run("sleep 1; busybox wget -qO- http://127.0.0.1:9100/metrics").out
    sample = f'ringway_disk_errors_total{{name="{CONTROLLER.address}"}} 4\n'
    check("the metrics count four errors", sample in page, page)
    ended = served.stop()
    report = ended.json()
    told = [ended.status, *(report[it] for it in ["errors", "restarts", "serial", "device"])]
    check_equal("so does --json, and no restart", told, [0, 4, 0, FAULTY.serial, DEVICE])
    check_no_device("Ctrl-C has removed the device", guest)


def check_only_the_guilty_fails(guest: Guest) -> None:
    """Every other block, so that the kernel merges none. The disk is slow, so they queue."""
    blocks = range(UNWRITABLE - 16, UNWRITABLE + 16, 2)
    FAULTY.throttle(guest, requests=50)
    job = guest.run(f"""
        fio --name=queued --filename={DEVICE} --direct=1 --ioengine=libaio --bs={BLOCK} \\
            --rw=write:{BLOCK} --offset={blocks[0] * BLOCK} --number_ios={len(blocks)} \\
            --iodepth={len(blocks)} --iodepth_batch_submit={len(blocks)} --buffer_pattern=0x5A \\
            --continue_on_error=write --output-format=json --output=/tmp/queued.json >&2 || true
        sed -n '/^{{/,$p' /tmp/queued.json
    """).json()["jobs"][0]
    FAULTY.throttle(guest)
    image = FAULTY.image(guest).read_bytes()
    missing = [it for it in blocks if image[it * BLOCK : (it + 1) * BLOCK] != b"\x5a" * BLOCK]
    claim = f"of {len(blocks)} queued writes only the bad one fails, and the image has the others"
    check_equal(
        claim, (job["total_err"], job["first_error"], missing), (1, errno.EIO, [UNWRITABLE])
    )


def check_ways_out(guest: Guest, command: str) -> None:
    served = Served(guest, f"{command} --port {OTHER.port}")
    check_refusal(
        "--remove spares a served device", guest.attempt(f"{command} --remove"), 1, "has a driver"
    )
    served.kill()
    reader = start_blocked(guest, READ_ONE)
    refused = guest.attempt(f"{command} --port {FAULTY.port}")
    check_refusal("another disk may not take a device over", refused, 1, "another disk", "--remove")
    check("the device's reader still waits", reader.is_running())
    guest.run(f"{command} --remove")
    check_io_error("--remove gives it EIO", reader.wait())
    check_no_device("and leaves no device", guest)

    served = Served(guest, f"{command} --port {OTHER.port}")
    guest.ask_qemu("block_resize", **{"node-name": f"{OTHER.serial}-image", "size": 64 * MIB})
    supervisor = served.job.pid()
    guest.run(f"kill -STOP {supervisor}; kill -KILL {served.drivers()[-1]}")
    reader = start_blocked(guest, READ_ONE)
    guest.run(f"kill -CONT {supervisor}")
    claim = "the supervisor gives up on a disk whose size has changed"
    check_refusal(claim, served.job.wait(), 1, "in a row failed", "another disk")
    check_io_error("the request that waited gets EIO", reader.wait())
    check_no_device("and no device is left", guest)
