"""Commands for QEMU itself, over QMP."""

import json
import socket
from pathlib import Path
from typing import Any

from .checks import PATIENCE, Failure


def execute(path: Path, command: str, **arguments: object) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(PATIENCE)
        connection.connect(str(path))
        replies = (json.loads(line) for line in connection.makefile())
        for name, given in [("qmp_capabilities", {}), (command, arguments)]:
            connection.sendall(json.dumps({"execute": name, "arguments": given}).encode())
            reply: Any = next((it for it in replies if "return" in it or "error" in it), None)
            if not isinstance(reply, dict) or "return" not in reply:
                raise Failure(f"QEMU refused {name}: {reply}")
        return reply["return"]
