"""What the figures were measured on."""

import os
import platform
import re
import subprocess
from pathlib import Path

from . import CHECKOUT

LANGUAGES = sorted(path.parent.name for path in CHECKOUT.glob("languages/*/Makefile"))
# Each builds its programs if need be, and ends its output with a version.
TOOLCHAINS = {
    "rust": "bench/build bench-harness bench-rust bench-function ringway && rustc --version",
    **{name: f"make --silent -C languages/{name} version" for name in LANGUAGES},
    "dpdk": "make --silent -C bench/dpdk && "
    "tools/debian-root run -- pkg-config --modversion libdpdk",
    "valgrind": "tools/need valgrind && valgrind --version",
}


def describe() -> dict[str, str]:
    flags = field("/proc/cpuinfo", "flags").split()
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "processor": field("/proc/cpuinfo", "model name"),
        "cores": str(len(os.sched_getaffinity(0))),
        "vector_units": ", ".join(it for it in ("avx2", "avx512f") if it in flags) or "none",
        "virtual_machine": "yes" if "hypervisor" in flags else "no",
        "memory": f"{memory / 2**30:.0f} GiB",
        "kernel": f"{platform.system()} {platform.release()}",
    }


def field(path: str, name: str) -> str:
    found = re.search(rf"^{name}\s*: (.*)$", Path(path).read_text(), re.MULTILINE)
    return found[1] if found else "unknown"


def commit() -> str:
    command = ["git", "describe", "--always", "--dirty"]
    try:
        described = subprocess.run(command, cwd=CHECKOUT, capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return "unknown"
    return described.stdout.decode().strip() or "unknown"
