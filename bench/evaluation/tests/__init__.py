"""Run by `make test-evaluation`."""

from pathlib import Path

# A full run as the first release saved it, which every later one must open.
VERSION_1 = Path(__file__).with_name("version-1.json")
