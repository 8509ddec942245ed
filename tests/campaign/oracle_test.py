"""The oracle must object to each kind of fault, or a campaign that passes would prove nothing."""

import tempfile
import unittest
from pathlib import Path

import oracle
from inputs import Line

LINES = [
    Line(1, 1000, "a1", is_audited=True),
    Line(2, 2000, "a1", is_bad=True),
    Line(3, 500, "a1", may_be_late=True),
]
RIGHT = {
    "archive/x.csv": "amount,id,note\n100007,1,n1\n",
    "grouped/x": "0,10000,k1,1,100007,n1\n",
    "buffered/x": "0,10000,k1,1,100007,n1\n",
    "counts/x": "0,10000,k1,1\n",
    "audit/x": "1000,1,k1,100007\n",
    "timed/x": "1000,1,k1,100007\n",
    "failed/x": "2000,2,k2,unknown\n",
    "late/x": "500,3,k0,100021\n",
}
FAULTS = [
    ("lost", {"grouped/x": ""}),
    ("lost", {"audit/x": ""}),
    ("lost", {"timed/x": ""}),
    ("doubled", {"behind/x": RIGHT["timed/x"]}),
    ("late though in order", {"timed/x": "", "behind/x": RIGHT["timed/x"]}),
    ("lost", {"failed/x": ""}),
    ("lost", {"late/x": ""}),
    ("doubled", {"buffered/y": RIGHT["buffered/x"]}),
    ("doubled", {"archive/y.csv": "id,amount,note\n3,100021,n3\n"}),
    ("wrong value", {"archive/x.csv": "id,amount,note\n100007,1,n1\n"}),
    ("wrong value", {"grouped/x": "0,10000,k1,1,100007,\n"}),
    ("wrong value", {"buffered/x": "10000,20000,k1,1,100007,n1\n"}),
    ("wrong value", {"late/x": "500,3,k0,100\n"}),
    ("wrong counts", {"counts/y": "0,10000,k1,1\n"}),
    ("misplaced", {"failed/y": RIGHT["audit/x"]}),
    ("malformed output", {"failed/y": "20\n"}),
    ("late though in order", {**dict.fromkeys(list(RIGHT)[:6], ""), "late/y": RIGHT["audit/x"]}),
]


class Oracle(unittest.TestCase):
    def output_of(self, files):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name, text in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        output = oracle.Output(folder)
        output.take_in_new_files()
        return output

    def test_accepts_the_right_output(self):
        oracle.check_exact(self.output_of(RIGHT), LINES, has_event_time=True)

    def test_names_each_fault(self):
        for kind, changes in FAULTS:
            with self.subTest(changes), self.assertRaisesRegex(oracle.Fault, f"^{kind}:"):
                oracle.check_exact(self.output_of(RIGHT | changes), LINES, has_event_time=True)

    def test_notices_a_file_that_was_written_over(self):
        output = self.output_of(RIGHT)
        (output.folder / "late/x").write_text("")
        self.assertRaisesRegex(oracle.Fault, "^destroyed output:", output.check_unchanged)


if __name__ == "__main__":
    unittest.main()
