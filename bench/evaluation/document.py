"""What a report is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from math import log10

from . import Failure
from .results import Results, Row


@dataclass(frozen=True)
class Table:
    # A column whose heading starts with "Paper" is set apart.
    headings: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Plot:
    svg: str


@dataclass(frozen=True)
class Gap:
    """Stands where something was not measured."""

    reason: str


@dataclass(frozen=True)
class Exhibit:
    # The manual's pages ask for it by this name.
    key: str
    caption: str
    parts: list[str]
    # Takes the rows of each part.
    make: Callable[..., Table | Plot]

    def show(self, results: Results) -> Table | Plot | Gap:
        for part in self.parts:
            if reason := results.why_missing(part):
                return Gap(reason)
        try:
            return self.make(*(results.parts[part].rows for part in self.parts))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            parts = ",".join(self.parts)
            raise Failure(
                f"the rows of {parts} are damaged ({error!r}); measure again with --only {parts}"
            ) from error


@dataclass(frozen=True)
class Section:
    title: str
    # Which paper, and which of its tables and figures.
    source: str
    method: str
    # How the paper's method differs, and what the paper found where it gives no table.
    paper: str
    exhibits: list[Exhibit]


def find(rows: list[Row], **wanted: object) -> Row:
    """The first row with these fields, or an empty one."""
    return next(iter(select(rows, **wanted)), {})


def select(rows: list[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def number(value: float | None, digits: int = 0) -> str:
    return "" if value is None else f"{value:,.{digits}f}"


def rough(value: float | None) -> str:
    """Two or three significant figures, which is all that a time here has."""
    if value is None:
        return ""
    if value >= 0.1:
        return number(value, 2 if value < 10 else 1 if value < 100 else 0)
    return two_figures(value)


def magnitude(count: int) -> str:
    """For counts of which only the order means anything."""
    return number(count) if count < 10**4 else f"about 10^{round(log10(count))}"


def two_figures(value: float) -> str:
    return f"{Decimal(f'{value:.2g}'):f}"


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return f"{share:.0%}" if share >= 0.1 else f"{two_figures(100 * share)}%"
