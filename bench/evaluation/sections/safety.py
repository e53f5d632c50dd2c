"""What safety costs, which mistakes it catches, and how much code it takes."""

from .. import papers
from ..document import Exhibit, Section, Table, number, rough, select
from ..names import title
from ..results import Row
from .rates import batch_sizes

EVENTS = ["instructions", "branches", "loads", "stores"]
LINES = {
    "Lines": "lines",
    "Paper's lines": "paper_lines",
    "In unsafe modules": "unsafe_module_lines",
    "In unsafe blocks": "unsafe_block_lines",
    "Paper's unsafe": "paper_unsafe_lines",
    "C": "c_lines",
    "Paper's C": "paper_c_lines",
}


def price_table(rows: list[Row]) -> Table:
    def line(row: Row) -> list[str]:
        paper = papers.EVENTS.get((row["name"], row["batch"]), [None] * len(EVENTS))
        return [
            title(row["name"]),
            str(row["batch"]),
            *(number(row[f"{event}_per_packet"], 1) for event in EVENTS),
            rough(row["ns_hot"]),
            *map(rough, paper),
        ]

    return Table(
        ["Driver", "Batch", *map(str.title, EVENTS), "ns hot", *(f"Paper's {it}" for it in EVENTS)],
        [line(row) for size in reversed(batch_sizes(rows)) for row in select(rows, batch=size)],
    )


def mistakes_table(rows: list[Row]) -> Table:
    def cells(language: str) -> list[str]:
        own = select(rows, language=language)
        return [cell for row in own for cell in (row["outcome"], row["paper"])]

    return Table(
        [
            "Language",
            "Out of bounds",
            "Paper's",
            "Use after send",
            "Paper's",
            "Overflow",
            "Paper's",
        ],
        [[title(it), *cells(it)] for it in dict.fromkeys(row["language"] for row in rows)],
    )


def lines_table(rows: list[Row]) -> Table:
    return Table(
        ["Language", *LINES],
        [[title(row["language"]), *(number(row[key]) for key in LINES.values())] for row in rows],
    )


PRICE = Section(
    "The price of safety",
    f"{papers.LANGUAGES_PAPER}: table 8",
    "Callgrind counts the events of the driver's turns, less those of as many empty turns. Rust is "
    "a default release build, and the same with overflow checks.",
    "The paper reads a Xeon's counters, whose loads and stores are µops, and both its drivers "
    "handle one descriptor at a time. Here Rust handles eight at a time with AVX2, and C is "
    "portable, so C against Rust compares two drivers, and is not the price of a bounds check. "
    "Only the rows with overflow checks differ in one thing. The paper gives those at batch 8, as "
    "9 more instructions of which 8 are branches, for 0.8% of the rate.",
    [Exhibit("price-of-safety", "Events per packet", ["checks"], price_table)],
)

MISTAKES = Section(
    "Which mistakes are caught",
    f"{papers.LANGUAGES_PAPER}: table 6",
    "A small program in each language receives a frame from the model, and then writes past its "
    "end, writes to it after sending it, or overflows a sum of lengths. The table has what came of "
    "that. Stopped is a panic or an exception that names the mistake.",
    "The paper's table is argued, not run. In it, wrapper means that a wrapper checks bounds, pool "
    "that a stale buffer is still valid memory, and number type that numbers are floating or grow.",
    [Exhibit("mistakes", "What each mistake leads to", ["safety"], mistakes_table)],
)

SIZE = Section(
    "Lines of code",
    f"{papers.LANGUAGES_PAPER}: tables 4 and 5",
    "cloc counts the library that drives the 82599, without tests, blank lines and comments. "
    "Unsafe modules are counted whole. Rust's files also serve other Intel cards, so its count is "
    "an upper bound.",
    "The paper counts drivers with one platform, and leaves out their register definitions. These "
    "have three platforms, deadlines, teardown, SFP modules and checks on what the card reports.",
    [Exhibit("lines", "Lines of code", ["lines"], lines_table)],
)
