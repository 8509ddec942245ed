"""`millrace new`, and the files for deploying that it writes. run.sh builds and runs such a project."""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import yaml

STARTER = Path(__file__).resolve().parents[2] / "starter"


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


class InScratch(unittest.TestCase):
    def setUp(self):
        self.scratch = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()

    def run_there(self, *command):
        return subprocess.run(command, cwd=self.scratch, capture_output=True, text=True, check=False)

    def new(self, *arguments, status=0, saying=""):
        result = self.run_there(os.environ["MILLRACE"], "new", *arguments)
        self.assertEqual(result.returncode, status, result.stderr)
        self.assertIn(saying, result.stderr)
        return result.stdout


class New(InScratch):
    def test_writes_the_whole_starter(self):
        self.assertIn("build/my_job", self.new("my_job"))
        starter = {path: text for path, text in files_in(STARTER).items() if not path.startswith(("build/", "state/"))}
        self.assertEqual(files_in(self.scratch / "my_job"), starter)

    def test_names_everything_after_the_folder(self):
        report = json.loads(self.new('a "b"/click_totals/', "--json"))
        folder = self.scratch / 'a "b"' / "click_totals"
        files = files_in(folder)
        self.assertEqual(report, {"name": "click_totals", "folder": str(folder), "files": sorted(files)})
        self.assertNotRegex(json.dumps(files), "(?i)my.?job")
        self.assertIn("add_executable(click_totals ", files["CMakeLists.txt"])
        self.assertIn("ExecStart=/opt/click_totals/click_totals", files["deploy/click_totals.service"])
        self.assertIn("name: click-totals\n", files["deploy/kubernetes.yaml"])

    def test_takes_a_folder_that_has_other_files(self):
        (self.scratch / "notes.txt").write_text("mine")
        self.new(".", "--name=totals")
        self.assertEqual((self.scratch / "notes.txt").read_text(), "mine")
        self.assertIn("add_executable(totals ", (self.scratch / "CMakeLists.txt").read_text())

    def test_writes_nothing_if_anything_is_in_the_way(self):
        for name, saying in [("main.cpp", "main.cpp exists already"), ("deploy", "deploy is not a folder")]:
            folder = self.scratch / name / "job"
            folder.mkdir(parents=True)
            (folder / name).write_text("mine")
            self.new(folder, status=1, saying=saying)
            self.assertEqual(files_in(folder), {name: "mine"})

    def test_does_not_write_through_a_link(self):
        (self.scratch / "job").mkdir()
        (self.scratch / "job" / "main.cpp").symlink_to(self.scratch / "elsewhere")
        self.new("job", status=1, saying="main.cpp exists already")
        self.assertEqual(files_in(self.scratch), {})

    def test_refuses_a_name_that_a_tool_would_not_take(self):
        for name in ["My Job", "1st", "job_", 'a"b', "a;b", "j" * 53, "all", "bundle"]:
            self.new(name, status=2, saying="give another with --name")
        self.new("", status=2)
        self.assertEqual(list(self.scratch.iterdir()), [])


class Deploy(InScratch):
    """Each validator must pass the file, and must fail it once it is spoilt."""

    def setUp(self):
        super().setUp()
        self.new("click_totals")
        self.deploy = self.scratch / "click_totals" / "deploy"

    def check(self, validator, file, right, wrong, complaint):
        result = self.run_there(*validator, file)
        self.assertEqual(result.returncode, 0, result.stdout + result.stderr)
        self.assertNotRegex(result.stdout + result.stderr, f"WARN|{re.escape(file.name)}:")
        file.write_text(file.read_text().replace(right, wrong))
        result = self.run_there(*validator, file)
        self.assertIn(complaint, result.stdout + result.stderr)

    def test_dockerfile(self):
        self.check(["hadolint"], self.deploy / "Dockerfile", "debian:12-slim", "debian", "DL3006")

    def test_kubernetes_manifest(self):
        file = self.deploy / "kubernetes.yaml"
        for resource in yaml.safe_load_all(file.read_text()):
            self.assertRegex(resource["metadata"]["name"], "^[a-z][-a-z0-9]*$")  # The schemas do not check names.
        self.check(["kubernetes-validate", "--strict"], file, "livenessProbe", "livenesProbe", "livenesProbe")

    @unittest.skipUnless(shutil.which("systemd-analyze"), "this needs systemd-analyze")
    def test_systemd_unit(self):
        file = self.deploy / "click_totals.service"
        # The validator wants the program to exist.
        file.write_text(file.read_text().replace("/opt/click_totals/click_totals", shutil.which("true")))
        self.check(["systemd-analyze", "verify"], file, "TimeoutStopSec=60", "TimeoutStopSec=soon", "soon")


if __name__ == "__main__":
    unittest.main(verbosity=2)
