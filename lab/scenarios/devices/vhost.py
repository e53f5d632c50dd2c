"""`vhost-user:` ports on DPDK's net_vhost. testpmd joins two of them like a cable."""

import os
import subprocess
from pathlib import Path

from rig import CHECKOUT, Failure, Lab, check, wait_until
from rig.checks import PATIENCE
from rig.process import Process, read_log, running

from . import suite

PACKAGES = ["dpdk-dev", "libdpdk-dev"]
SOCKETS = ["vhost0.sock", "vhost1.sock"]
QUEUES = 4


def run_on_host(lab: Lab) -> None:
    log = lab.directory / "testpmd.log"
    with running(testpmd(lab.directory), log) as process:
        try:
            await_text(process, log, "port 1: RX queue number")
            flags = [f"--queues={QUEUES}", "--own-spread"]
            for layout in ("split", "packed"):
                ports = [f"vhost-user:{lab.directory / name},ring={layout}" for name in SOCKETS]
                suite.run_on_host(lab, f"vhost-user with {layout} rings", ports + flags)
            check_death(lab, process)
        except Failure as failure:
            tail = "\n".join(read_log(log).splitlines()[-40:])
            raise Failure(f"{failure}\n---- testpmd\n{tail}") from None


def testpmd(directory: Path) -> list[str]:
    """It runs with an empty /sys, in which DPDK must still find one processor."""
    cpu = max(os.sched_getaffinity(0))
    topology = f"/sys/devices/system/cpu/cpu{cpu}/topology"
    script = f'mkdir -p /sys/module {topology}; echo {cpu} >{topology}/core_id; cd "$0"; exec "$@"'
    return [
        *[str(CHECKOUT / "bench/dpdk/enter"), str(directory), "sh", "-c", script, str(directory)],
        *["stdbuf", "-oL", "dpdk-testpmd", f"--lcores=(0,1)@{cpu}", "--no-pci", "--no-huge"],
        *["-m256", "--no-shconf", "--no-telemetry"],
        *[f"-d/drivers/librte_{name}.so" for name in ("mempool_ring", "net_vhost")],
        *[
            f"--vdev=net_vhost{number},iface={name},queues={QUEUES}"
            for number, name in enumerate(SOCKETS)
        ],
        *[
            "--",
            f"--rxq={QUEUES}",
            f"--txq={QUEUES}",
            "--total-num-mbufs=8192",
            "--stats-period=3600",
        ],
    ]


def await_text(process: Process, log: Path, text: str) -> None:
    wait_until(f"{text!r}", lambda: text in read_log(log) or process.poll() is not None)
    if text not in read_log(log):
        raise Failure(f"a program ended without printing {text!r}:\n{read_log(log)}")


def check_death(lab: Lab, back_end: Process) -> None:
    log = lab.directory / "forward.log"
    ports = [f"vhost-user:{name}" for name in SOCKETS]
    with running([lab.tools.ringway, "forward", *ports, "--interrupts"], log) as forwarder:
        await_text(forwarder, log, "port 1  rx")
        back_end.kill()
        try:
            status = forwarder.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise Failure("the forwarder outlived its back end") from None
    claim = "a back end that is killed ends the command with an error"
    check(claim, status == 1 and "hung up" in read_log(log), read_log(log))
