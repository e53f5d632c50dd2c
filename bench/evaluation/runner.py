"""Runs the plan, shows its progress, and saves the results after each part."""

import json
import os
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from . import CHECKOUT, Failure, machine
from .plan import Part
from .results import Outcome, Results, Row

# A command may have to install a toolchain.
PATIENCE = 3600
# What a command gets to stop its guests and remove its files.
GRACE = 20
LINES_OF_AN_ERROR = 12


def output_of(command: str, patience: float = PATIENCE) -> str:
    # A calling make's job server does not reach this far.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    with subprocess.Popen(
        ["bash", "-c", command],
        cwd=CHECKOUT,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, messages = process.communicate(timeout=patience)
        except subprocess.TimeoutExpired:
            stop(process)
            raise Failure(f"`{command}` did not end within {patience} s") from None
        except KeyboardInterrupt:
            stop(process)
            raise
    if process.returncode:
        last = "\n".join(messages.splitlines()[-LINES_OF_AN_ERROR:])
        raise Failure(f"`{command}` ended with status {process.returncode}:\n{last}")
    return output


def stop(process: subprocess.Popen[str]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.communicate(timeout=GRACE)


def rows_of(command: str) -> list[Row]:
    try:
        printed = json.loads(output_of(command))
    except ValueError as error:
        raise Failure(f"`{command}` printed no JSON: {error}") from error
    return printed if isinstance(printed, list) else [printed]


def measure(part: Part, quick: bool, advance: Callable[[float], None]) -> Outcome:
    date = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    outcome = Outcome(part.commands, date, machine.commit(), quick, skipped=part.skipped)
    start = time.monotonic()
    for command in [] if part.skipped else part.commands:
        try:
            outcome.rows += rows_of(command)
        except Failure as failure:
            outcome.error = str(failure)
        advance(part.seconds / len(part.commands))
    outcome.seconds = round(time.monotonic() - start, 1)
    return outcome


def run(plan: list[Part], quick: bool, results: Results, path: Path) -> None:
    """A part that fails is saved as such, and the others still run."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = [TextColumn("{task.description:24}"), BarColumn(), TaskProgressColumn()]
    # It redraws seldom, so as not to disturb what is measured.
    with Progress(
        *columns, TimeElapsedColumn(), console=console, refresh_per_second=0.5, transient=True
    ) as progress:
        task = progress.add_task("", total=sum(it.seconds for it in plan if not it.skipped))
        for name, command in machine.TOOLCHAINS.items():
            progress.update(task, description=f"building {name}", refresh=True)
            try:
                results.toolchains[name] = output_of(command).strip().rpartition("\n")[2]
            except Failure as failure:
                console.print(f"{name} cannot be built: {failure}")
        for number, part in enumerate(plan, 1):
            progress.update(task, description=part.name, refresh=True)
            outcome = measure(part, quick, lambda seconds: progress.advance(task, seconds))
            results.parts[part.name] = outcome
            results.save(path)
            ending = results.why_missing(part.name) or f"{part.name}, {outcome.seconds:.0f} s"
            console.print(f"[{number}/{len(plan)}] {ending}")
