"""The papers' evaluation: runs every benchmark, saves the results, and makes a report of them."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


class Failure(Exception):
    """Its message names the cause and the fix."""
