"""The saved results. docs/results.md describes the format."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from . import Failure

FORMAT = "ringway-results"
VERSION = 1
MOST_BYTES = 64 << 20

Row = dict[str, Any]


@dataclass
class Outcome:
    """What came of one part of the plan."""

    commands: list[str]
    date: str
    commit: str
    quick: bool
    seconds: float = 0.0
    rows: list[Row] = field(default_factory=list)
    error: str | None = None
    skipped: str | None = None


@dataclass
class Results:
    machine: dict[str, str]
    toolchains: dict[str, str] = field(default_factory=dict)
    parts: dict[str, Outcome] = field(default_factory=dict)

    def why_missing(self, part: str) -> str | None:
        outcome = self.parts.get(part)
        if outcome is None:
            return f"The part {part} was not run."
        if outcome.error is not None:
            return f"The part {part} failed: {outcome.error}"
        if outcome.skipped is not None:
            return f"The part {part} was left out: {outcome.skipped}"
        return None

    def save(self, path: Path) -> None:
        replace(path, json.dumps({"format": FORMAT, "version": VERSION} | asdict(self)) + "\n")


def replace(path: Path, text: str) -> None:
    """Writes a file so that an interruption leaves the old one whole."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def load(path: Path) -> Results:
    fix = "give a directory that `make bench` has written"
    if not path.is_file():
        raise Failure(f"there is no file {path}; {fix}")
    if path.stat().st_size > MOST_BYTES:
        raise Failure(
            f"{path} is longer than the {MOST_BYTES >> 20} MiB that results may be; {fix}"
        )
    try:
        saved = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise Failure(f"{path} is not JSON ({error}); {fix}") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise Failure(f"{path} does not hold Ringway's results; {fix}")
    if saved.get("version") != VERSION:
        raise Failure(
            f"{path} has results of version {saved.get('version')}, and this checkout reads "
            f"version {VERSION}; use a later release"
        )
    try:
        parts = {name: Outcome(**outcome) for name, outcome in saved["parts"].items()}
        return Results(dict(saved["machine"]), dict(saved["toolchains"]), parts)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise Failure(f"{path} is damaged ({error!r}); measure again") from error
