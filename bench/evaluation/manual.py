"""Puts the figures into the manual, where a page asks for one by a pair of comments."""

import os
import re
from pathlib import Path

from . import Failure
from .document import Gap, Plot, Table
from .results import Results, replace
from .sections import EXHIBITS

PLACE = re.compile(r"(<!-- figures: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
MACHINE = "machine"


def pages(checkout: Path) -> list[Path]:
    return [checkout / "README.md", *sorted(checkout.glob("docs/*.md"))]


def markdown(table: Table) -> str:
    def line(cells: list[str]) -> str:
        escaped = (re.sub(r"[\\|<*`\[]", r"\\\g<0>", " ".join(cell.split())) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    rule = "|---" * len(table.headings) + "|\n"
    return line(table.headings) + rule + "".join(map(line, table.rows))


def machine_table(results: Results) -> Table:
    facts = (results.machine | results.toolchains).items()
    return Table(["What", "Which"], [[name.replace("_", " "), str(it)] for name, it in facts])


def publish(results: Results, checkout: Path) -> None:
    """Changes nothing unless every page can be filled."""
    if any(outcome.quick for outcome in results.parts.values()):
        raise Failure("a quick pass is too rough for the manual; use the results of `make bench`")
    files: dict[Path, str] = {}

    def content(page: Path, key: str) -> str:
        if key == MACHINE:
            return markdown(machine_table(results))
        if key not in EXHIBITS:
            raise Failure(f"{page} asks for the figures {key}; choose from {', '.join(EXHIBITS)}")
        shown = EXHIBITS[key].show(results)
        if isinstance(shown, Gap):
            raise Failure(f"{page} needs what was not measured; add it with --only. {shown.reason}")
        if isinstance(shown, Plot):
            picture = checkout / f"docs/plots/{key}.svg"
            files[picture] = shown.svg
            return f"![{EXHIBITS[key].caption}]({os.path.relpath(picture, page.parent)})\n"
        return markdown(shown)

    def filled(page: Path) -> str:
        text = page.read_text(encoding="utf-8")
        return PLACE.sub(lambda it: f"{it[1]}{content(page, it[2])}\n{it[3]}", text)

    texts = {page: filled(page) for page in pages(checkout)}
    for path, text in (files | texts).items():
        path.parent.mkdir(exist_ok=True)
        replace(path, text)
