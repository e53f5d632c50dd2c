import io
import tempfile
import unittest
from contextlib import redirect_stderr
from pathlib import Path
from unittest.mock import patch

from .. import Failure, machine, runner
from ..plan import Part
from ..results import Results, load


class Runner(unittest.TestCase):
    @patch.dict(machine.TOOLCHAINS, {"tool": "echo building; echo 1.2"}, clear=True)
    def test_a_failure_is_saved_and_the_other_parts_still_run(self) -> None:
        plan = [
            Part("fails", ["echo no valgrind >&2; exit 3"], 1),
            Part("babbles", ["echo hello"], 1),
            Part("left-out", ["exit 1"], 1, skipped="it needs root"),
            Part("works", ["""echo '[{"n": 1}, {"n": 2}]'""", """echo '{"n": 3}'"""], 1),
        ]
        with tempfile.TemporaryDirectory() as directory, redirect_stderr(io.StringIO()) as shown:
            path = Path(directory, "results.json")
            runner.run(plan, False, Results(machine.describe()), path)
            saved = load(path)
        self.assertEqual(saved.toolchains, {"tool": "1.2"})
        self.assertRegex(str(saved.why_missing("fails")), "status 3:\nno valgrind")
        self.assertRegex(str(saved.why_missing("babbles")), "printed no JSON")
        self.assertRegex(str(saved.why_missing("left-out")), "left out: it needs root")
        self.assertEqual(saved.parts["works"].rows, [{"n": 1}, {"n": 2}, {"n": 3}])
        self.assertIn("[4/4] works", shown.getvalue())

    def test_a_command_that_hangs_is_ended_with_its_children(self) -> None:
        # The child holds the pipes, so this returns only when that has ended too.
        with self.assertRaisesRegex(Failure, "did not end within"):
            runner.output_of("sleep 600 & wait", patience=0.2)
