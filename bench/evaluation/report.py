"""Makes one HTML page of the results, which needs no other file."""

from base64 import b64encode
from pathlib import Path

import jinja2

from .document import Gap, Plot, Table
from .results import Results
from .sections import SECTIONS

TEMPLATE = Path(__file__).with_name("report.html")


def data_address(svg: str) -> str:
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()


def page(results: Results) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["data_address"] = data_address
    environment.tests |= {
        "table": lambda shown: isinstance(shown, Table),
        "plot": lambda shown: isinstance(shown, Plot),
        "gap": lambda shown: isinstance(shown, Gap),
    }
    template = environment.from_string(TEMPLATE.read_text(encoding="utf-8"))
    return template.render(results=results, sections=SECTIONS)
