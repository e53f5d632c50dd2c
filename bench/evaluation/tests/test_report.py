import json
import re
import tempfile
import unittest
from pathlib import Path

from .. import CHECKOUT, Failure, manual, plan, report
from ..document import Gap, Table, percent, rough
from ..results import Results, load
from ..sections import EXHIBITS
from . import VERSION_1


class WithResults(unittest.TestCase):
    def setUp(self) -> None:
        self.results = load(VERSION_1)
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.directory = Path(scratch.name)

    def keep(self, *parts: str) -> None:
        self.results.parts = {part: self.results.parts[part] for part in parts}


class Report(WithResults):
    def test_results_of_version_1_fill_a_page_that_needs_no_other_file(self) -> None:
        page = report.page(self.results)
        self.assertNotIn('class="gap"', page)
        self.assertEqual(page.count("<figure id="), len(EXHIBITS))
        addresses = re.findall(r'(?:src|href)="(#|[^:"]*)', page)
        self.assertEqual(set(addresses), {"#", "data"})
        self.assertIn(self.results.toolchains["rust"], page)

    def test_the_plan_measures_exactly_what_the_report_shows(self) -> None:
        shown = {part for exhibit in EXHIBITS.values() for part in exhibit.parts}
        for quick in (False, True):
            self.assertEqual({part.name for part in plan.parts(quick)}, shown)

    def test_the_fewer_rows_of_a_quick_pass_fill_their_exhibits(self) -> None:
        shortened = {"collectors", "collector-latency", "workloads"}
        for part in (it for it in plan.parts(quick=True) if it.name in shortened):
            names, outcome = " ".join(part.commands).split(), self.results.parts[part.name]
            outcome.rows = [row for row in outcome.rows if row["name"] in names]
        for exhibit in (it for it in EXHIBITS.values() if shortened & set(it.parts)):
            self.assertNotIsInstance(exhibit.show(self.results), Gap)

    def test_a_table_has_the_measured_figure_beside_the_papers(self) -> None:
        for row in self.results.parts["drivers"].rows:
            row["ns_hot"], row["ns_cold"] = (8, 40) if row["name"] == "go" else (2, 20)
        table = EXHIBITS["share-of-c"].show(self.results)
        assert isinstance(table, Table)
        self.assertIn(["Go", "25%", "50%", "81%"], table.rows)

    def test_latency_is_void_where_the_model_fell_behind(self) -> None:
        for row in self.results.parts["latency"].rows:
            row["model_kept_rate"] = row["name"] != "go"
        table = EXHIBITS["latency"].show(self.results)
        assert isinstance(table, Table)
        void = {row[0] for row in table.rows if "void" in row[0]}
        self.assertEqual(void, {"Go (void: the model fell behind)"})

    def test_every_row_is_as_wide_as_its_headings(self) -> None:
        for key, exhibit in EXHIBITS.items():
            if not key.endswith("-plot") and isinstance(table := exhibit.show(self.results), Table):
                self.assertEqual({len(row) for row in table.rows}, {len(table.headings)}, key)

    def test_what_failed_is_told_as_text(self) -> None:
        self.keep("lines")
        self.results.parts["lines"].error = "<script>cloc</script>"
        self.results.machine["processor"] = "<b>"
        page = report.page(self.results)
        self.assertIn("The part lines failed: &lt;script&gt;cloc", page)
        self.assertIn("The part latency was not run.", page)
        self.assertNotIn("<b>", page)
        self.assertIsInstance(EXHIBITS["lines"].show(self.results), Gap)

    def test_a_damaged_row_names_its_part(self) -> None:
        self.results.parts["lines"].rows[0]["lines"] = "many"
        with self.assertRaisesRegex(Failure, "--only lines"):
            EXHIBITS["lines"].show(self.results)

    def test_small_numbers_keep_their_figures(self) -> None:
        self.assertEqual(list(map(percent, [0, 1.5e-7, 0.023])), ["0%", "0.000015%", "2.3%"])
        self.assertEqual(
            list(map(rough, [0, 2e-5, 4.6, 1234.5])), ["0", "0.00002", "4.60", "1,234"]
        )


class SavedResults(WithResults):
    def test_they_are_saved_as_they_were_read(self) -> None:
        self.results.save(self.directory / "again.json")
        again = (self.directory / "again.json").read_bytes()
        self.assertEqual(json.loads(again), json.loads(VERSION_1.read_bytes()))

    def test_other_files_are_refused_with_the_cause(self) -> None:
        causes = {
            b"": "is not JSON",
            b"\xff\x00\xfe": "is not JSON",
            b"[" * 100_000: "is not JSON",
            b"[]": "does not hold",
            b'{"format": "ringway-results", "version": 2}': "version 2.*later release",
            b'{"format": "ringway-results", "version": 1, "parts": 3}': "is damaged",
        }
        path = self.directory / "results.json"
        with self.assertRaisesRegex(Failure, "there is no file"):
            load(path)
        for content, cause in causes.items():
            path.write_bytes(content)
            with self.assertRaisesRegex(Failure, cause):
                load(path)


class Manual(WithResults):
    def publish(self, results: Results, *keys: str) -> str:
        places = (f"<!-- figures: {key} -->\nstale\n<!-- end -->\n" for key in keys)
        (self.directory / "README.md").write_text(f"Before\n{''.join(places)}After\n")
        manual.publish(results, self.directory)
        return (self.directory / "README.md").read_text()

    def test_only_the_marked_places_change(self) -> None:
        text = self.publish(self.results, "vfs")
        self.assertRegex(
            text, r"^Before\n<!-- figures: vfs -->\n(\|.*\n){4}\n<!-- end -->\nAfter\n$"
        )

    def test_a_missing_or_quick_part_changes_nothing(self) -> None:
        self.keep("vfs")
        with self.assertRaisesRegex(Failure, "virtio was not run"):
            self.publish(self.results, "vfs", "virtio")
        self.assertEqual((self.directory / "README.md").read_text().count("stale"), 2)
        self.results.parts["vfs"].quick = True
        with self.assertRaisesRegex(Failure, "quick pass"):
            self.publish(self.results, "vfs")

    def test_each_figure_stands_once(self) -> None:
        texts = (page.read_text() for page in manual.pages(CHECKOUT))
        keys = [place[2] for text in texts for place in manual.PLACE.finditer(text)]
        self.assertEqual(len(keys), len(set(keys)))
        self.assertLessEqual(set(keys), {*EXHIBITS, manual.MACHINE})
        self.assertIn("headline", keys)
