"""Fetches and builds what every guest needs."""

import json
import lzma
import os
import re
import shutil
import stat
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .checks import Failure

CHECKOUT = Path(__file__).resolve().parents[2]
DEBIAN_ROOT = CHECKOUT / "tools/debian-root"
# Trixie's own QEMU has no vfio-user.
QEMU = ["qemu-system-x86", "qemu-system-common", "qemu-system-data", "seabios"]
PACKAGES = [
    *(f"{name}/trixie-backports" for name in QEMU),
    *["linux-image-amd64", "busybox-static", "kmod", "sudo", "procps", "pciutils"],
    *["iproute2", "iputils-ping", "ethtool"],
]
# What it takes to mount the root. The guest loads any other module from there.
BOOT_MODULES = ["9pnet_virtio", "9p", "overlay"]
BORROWED = "/host/borrowed"
TUN = "/dev/net/tun"
BUILD_PATIENCE = 2 * 3600


@dataclass
class Tools:
    root: Path
    kernel: Path
    initramfs: Path
    ringway: Path
    port_suite: Path

    def qemu(self, directory: Path, borrowed: Sequence[Path], has_taps: bool) -> list[str]:
        """The start of a command that runs QEMU in `directory`, in a network of its own."""
        # The guest must see its files as root's, whoever installed them.
        user = ["--unshare-user", "--uid", "0", "--gid", "0"] if os.geteuid() else []
        taps = ["--dev-bind", TUN, TUN, *["--cap-add", "CAP_NET_ADMIN"] * bool(user)] * has_taps
        return [
            *[str(DEBIAN_ROOT), "run", *user, *taps, "--dir", "/host", "--tmpfs", "/var/tmp"],
            *["--ro-bind", str(self.root), "/host/root"],
            *["--ro-bind", str(CHECKOUT), "/host/checkout"],
            *["--ro-bind", str(self.ringway), "/host/ringway"],
            *["--ro-bind", str(self.port_suite), "/host/port-suite"],
            *[word for it in borrowed for word in ["--ro-bind", str(it), f"{BORROWED}{it}"]],
            *["--ro-bind", str(self.initramfs), "/initramfs"],
            *["--bind", str(directory), "/lab", "--chdir", "/lab"],
            *["--", "qemu-system-x86_64", "-kernel", f"/boot/{self.kernel.name}"],
            *["-initrd", "/initramfs"],
        ]


def prepare(directory: Path, packages: list[str]) -> Tools:
    root = Path(output_of([str(DEBIAN_ROOT), "install", *PACKAGES, *packages]).strip())
    kernel = max(root.glob("boot/vmlinuz-*"), key=version_of)
    tools = Tools(root, kernel, *(directory / it for it in ["initramfs", "ringway", "port-suite"]))
    tools.initramfs.write_bytes(initramfs(root, kernel.name.removeprefix("vmlinuz-")))
    # Copies, so that a build during the run changes nothing.
    for program in build_programs():
        shutil.copyfile(program, directory / program.name)
        (directory / program.name).chmod(0o755)
    return tools


def version_of(kernel: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", kernel.name)]


def output_of(command: list[str]) -> str:
    try:
        return subprocess.check_output(command, cwd=CHECKOUT, text=True, timeout=BUILD_PATIENCE)
    except (OSError, subprocess.SubprocessError) as why:
        raise Failure(f"cannot prepare the lab: {why}") from None


def build_programs() -> list[Path]:
    build = [
        "cargo",
        "build",
        "--quiet",
        "--locked",
        "--workspace",
        "--bin=ringway",
        "--bin=port-suite",
    ]
    messages = output_of([*build, "--message-format=json-render-diagnostics"]).splitlines()
    return [Path(it) for line in messages if (it := json.loads(line).get("executable"))]


def initramfs(root: Path, release: str) -> bytes:
    files = {
        "init": (CHECKOUT / "lab/guest/init").read_bytes(),
        "busybox": (root / "usr/bin/busybox").read_bytes(),
    }
    # The names sort in the order of loading.
    for number, module in enumerate(boot_modules(root / "usr/lib/modules" / release)):
        files[f"{number:02}.ko"] = lzma.decompress(module.read_bytes())
    return b"".join(cpio_entry(*file) for file in [*files.items(), ("TRAILER!!!", b"")])


def boot_modules(directory: Path) -> list[Path]:
    """Each comes after those that it needs."""
    rows = [line.replace(":", "").split() for line in (directory / "modules.dep").open()]
    needs = {Path(row[0]).name.removesuffix(".ko.xz"): row for row in rows}
    paths = [path for name in BOOT_MODULES for path in reversed(needs[name])]
    return [directory / path for path in dict.fromkeys(paths)]


def cpio_entry(name: str, content: bytes) -> bytes:
    """An executable file in the "newc" format."""
    fields = [0, stat.S_IFREG | 0o755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0]
    header = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, content))
