"""The command line of bench/evaluate."""

import argparse
import signal
import sys
from datetime import datetime
from pathlib import Path

from . import CHECKOUT, Failure, machine, manual, plan, report, runner
from .results import Results, load, replace

RESULTS = "results.json"
REPORT = "report.html"
PARTS = [part.name for part in plan.parts(quick=False)]


def part_names(text: str) -> list[str]:
    for name in text.split(","):
        if name not in PARTS:
            raise argparse.ArgumentTypeError(f"{name!r} is none of {', '.join(PARTS)}")
    return text.split(",")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/evaluate",
        description=f"Measures everything, and writes {RESULTS} and {REPORT}. See docs/results.md.",
    )
    parser.add_argument(
        "directory", nargs="?", type=Path, help="for the two files; by default a new one in out/"
    )
    parser.add_argument("--quick", action="store_true", help="a short pass, with rough times")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--only",
        type=part_names,
        metavar="PART,...",
        help=f"measure these, and keep the directory's other results: {', '.join(PARTS)}",
    )
    choice.add_argument("--report", action="store_true", help="only make the report again")
    choice.add_argument("--manual", action="store_true", help="only put the figures into docs/")
    options = parser.parse_args()
    if (options.report or options.manual) and not options.directory:
        parser.error("name the directory that holds the results")
    return options


def starting_point(path: Path, adds: bool) -> Results:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        results = Results(machine.describe())
        results.save(path)
        return results
    if not adds:
        raise Failure(f"{path} exists; name another directory, or add to it with --only")
    results = load(path)
    if results.machine != machine.describe():
        raise Failure(f"{path} is from another machine; name another directory")
    return results


def write_report(results: Results, directory: Path) -> None:
    replace(directory / REPORT, report.page(results))
    print(directory / REPORT)


def measure(options: argparse.Namespace, directory: Path) -> None:
    results = starting_point(directory / RESULTS, adds=options.only is not None)
    parts = [part for part in plan.parts(options.quick) if part.name in (options.only or PARTS)]
    try:
        runner.run(parts, options.quick, results, directory / RESULTS)
    finally:
        write_report(results, directory)
    if failed := ",".join(part.name for part in parts if results.parts[part.name].error):
        raise Failure(f"{failed} failed; mend that, and run again with {directory} --only {failed}")


def main() -> int:
    options = parse()
    directory = options.directory or CHECKOUT / f"out/bench-{datetime.now():%Y%m%d-%H%M%S}"
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if options.manual:
            manual.publish(load(directory / RESULTS), CHECKOUT)
        elif options.report:
            write_report(load(directory / RESULTS), directory)
        else:
            measure(options, directory)
    except Failure as failure:
        print(f"error: {failure}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"error: {error}; name a directory that you can use", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


sys.exit(main())
