"""The manual's steps, and a file system whose driver is killed while fio writes to it."""

import statistics

from rig import USER, Guest, check, check_equal, commands_of

from .hardware import Controller, Disk
from .served import (
    DEVICE,
    SYSFS,
    Served,
    check_no_device,
    check_refusal,
    interrupts,
    start_blocked,
)

DISK = Disk("main", 2, 256)
CONTROLLER = Controller([DISK])
KILLS = 20
# Slow enough that requests are inside the disk at every kill, and that fio outlasts them all.
REQUESTS_PER_SECOND = 200
# Writes in flight at a kill. On a busy host, fio may never fill its queue of 12.
OWED = 4
BLOCKS = 6144
# Each block is written once, so no earlier write can stand in for a lost one.
FIO = f"""fio --name=load --filename=/mnt/load --size={BLOCKS * 4}k --bs=4k --rw=randwrite \
    --direct=1 --ioengine=libaio --iodepth=12 --fsync=200 --verify=crc32c --output-format=json"""


def run(guest: Guest) -> None:
    served = follow_manual(guest)
    check_flushes(guest, served)
    guest.run("head -c 12M /dev/urandom >/tmp/random")
    kill_during_fio(guest, served)
    kill_with_full_queue(guest, served)
    served = check_take_over(guest, served)
    check_stop(guest, served)
    check_under_linux(guest)


def manual(heading: str) -> str:
    return commands_of("disk.md", heading).replace("03:00.0", CONTROLLER.address)


def follow_manual(guest: Guest) -> Served:
    guest.run("modprobe -a sd_mod ahci")
    listed = guest.run("""
        until [ -b /dev/sda ]; do sleep 0.1; done
        ringway devices --json
    """).json()["devices"]
    found = [(it["supported"], it["interfaces"]) for it in listed if it["driver"] == "ahci"]
    check("`devices` lists the controller with its disk", (True, ["sda"]) in found, listed)
    guest.run(manual("Set-up"), USER)
    served = Served(guest, manual("Serving"), USER)
    guest.run(manual("Using the device"), USER)
    printed = served.job.file("out").read_text()
    check_equal("the manual's steps give a mounted file system", printed, f"{DEVICE}\n")
    return served


def check_flushes(guest: Guest, served: Served) -> None:
    before = DISK.flushes(guest)
    guest.run(f"for _ in 1 2 3 4 5; do sync {DEVICE}; done")
    check("each fsync reaches the disk as a flush", DISK.flushes(guest) >= before + 5)
    served.kill_driver()
    before = DISK.flushes(guest)
    guest.run(f"sync {DEVICE}")
    check("also from a new driver that has written nothing", DISK.flushes(guest) > before)


def kill_drivers(guest: Guest, served: Served, rounds: int, signal: str, writes: int) -> None:
    script = f"/host/checkout/lab/guest/kill-drivers {served.supervisor} {rounds} {signal} {writes}"
    rows = [[int(it) for it in line.split()] for line in guest.run(script).out.splitlines()]
    owed, times = [row[0] for row in rows], [row[1] / 1e6 for row in rows]
    claim = f"SIG{signal} hits {rounds} drivers, with {min(owed)} to {max(owed)} writes in flight"
    check(claim, len(rows) == rounds and min(owed) >= writes, rows)
    spread = f"{statistics.median(times):.2f} s (median; {min(times):.2f} to {max(times):.2f})"
    print(f"--  emulated time until the next write finishes: {spread}", flush=True)


def kill_during_fio(guest: Guest, served: Served) -> None:
    DISK.throttle(guest, requests=REQUESTS_PER_SECOND)
    fio = guest.start(FIO)
    guest.run(f"until read -r _ n <{SYSFS}/inflight && ((n >= {OWED})); do sleep 0.1; done")
    kill_drivers(guest, served, KILLS, "KILL", OWED)
    kill_drivers(guest, served, 1, "STOP", OWED)
    check("the stopped one is found hung", "hung" in served.job.output(), served.job.output())
    check("fio is still writing", fio.is_running(), fio.output())
    DISK.throttle(guest)
    before = interrupts(guest, "msi")
    outcome = fio.wait()
    job = outcome.json()["jobs"][0]
    found = (outcome.status, job["error"], job["write"]["total_ios"], job["read"]["total_ios"])
    check_equal(f"fio writes and verifies {BLOCKS} blocks", found, (0, 0, BLOCKS, BLOCKS))
    check("MSI interrupts arrived", interrupts(guest, "msi") - before > BLOCKS / 32)


def kill_with_full_queue(guest: Guest, served: Served) -> None:
    """The disk is so slow that the reset meets many writes, and no tag is idle in the kernel."""
    DISK.throttle(guest, requests=10)
    copy = guest.start("dd if=/tmp/random of=/mnt/full bs=12M oflag=direct status=none")
    kill_drivers(guest, served, 1, "KILL", 32)
    DISK.throttle(guest)
    check("the copy that filled the queue ends well", copy.wait().status == 0, copy.output())


def check_take_over(guest: Guest, served: Served) -> Served:
    served.kill()
    copy = start_blocked(guest, "dd if=/tmp/random of=/mnt/late bs=1M oflag=direct status=none")
    served = Served(guest, f"ringway disk {CONTROLLER.address} --json")
    claim = "a write waits while the supervisor is dead, and ends well when it is run again"
    check(claim, copy.wait().status == 0, copy.output())
    return served


def check_stop(guest: Guest, served: Served) -> None:
    refused = guest.attempt(f"ringway unbind {CONTROLLER.address}")
    check_refusal("`unbind` refuses while the disk is served", refused, 1, "is using")
    served.signal("INT")
    served.job.wait_for("until it is unmounted")
    guest.run("cp /tmp/random /mnt/last; umount /mnt")
    ended = served.job.wait()
    claim = "after Ctrl-C, a mounted device is served until it is unmounted"
    check(claim, ended.status == 0 and ended.json()["errors"] == 0, ended)
    check_no_device("then it is removed", guest)


def check_under_linux(guest: Guest) -> None:
    guest.run(manual("Stopping").replace("sudo umount /mnt\n", ""), USER)
    fsck = guest.attempt("until [ -b /dev/sda ]; do sleep 0.1; done; e2fsck -fn /dev/sda")
    check("under Linux's own driver, fsck is clean", fsck.status == 0, fsck)
    guest.run("mount /dev/sda /mnt")
    copies = guest.attempt("for name in full late last; do cmp /tmp/random /mnt/$name; done")
    check("the three copies are right", copies.status == 0, copies)
    job = guest.run(f"{FIO} --verify_only").json()["jobs"][0]
    found = (job["error"], job["read"]["total_ios"])
    check_equal("and so is every block that fio wrote", found, (0, BLOCKS))
    refused = guest.attempt(f"ringway bind {CONTROLLER.address}")
    check_refusal("`bind` refuses it while it is mounted", refused, 1, "mounted on /mnt")
    guest.run("umount /mnt")
