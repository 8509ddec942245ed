"""Progress, log levels, plans, profiles and stalls, on standard output and standard error."""

import contextlib
import json
import os
import pty
import re
import select
import shutil
import subprocess
import termios
import time
import unittest
from datetime import datetime

import processes
from clusters import BIN
from jobs import AS_SHOWN, AWKWARD, StatusTest

ENDLESS = "--count=1000000000"


class OnTerminal(StatusTest):
    def start(self, trial, *flags, columns=100):
        self.terminal, theirs = pty.openpty()
        self.addCleanup(os.close, self.terminal)
        termios.tcsetwinsize(theirs, (24, columns))
        command = [BIN / "status_job", f"--trial={trial}", "--workers=2", *flags]
        self.started = time.monotonic()
        self.running = subprocess.Popen(command, cwd=self.scratch, stderr=theirs, env={**os.environ, "TERM": "xterm"})
        self.addCleanup(self.running.wait)
        self.addCleanup(self.running.kill)
        os.close(theirs)
        self.screen = ""
        (self.scratch / "hurry").unlink(missing_ok=True)

    def read(self):
        with contextlib.suppress(OSError):  # Once the job has ended.
            while select.select([self.terminal], [], [], 0)[0]:
                self.screen += os.read(self.terminal, 1 << 16).decode()
        return self.screen

    def end(self):
        (self.scratch / "hurry").touch()
        self.until("the end", lambda: self.read() is None or self.running.poll() is not None)
        self.assertEqual(self.running.returncode, 0, self.screen)
        return self.read()

    def test_batch_shows_share_rate_and_time_left_after_two_seconds_and_then_erases_it(self):
        self.start("batch", "--count=3000000")
        self.until("a bar", self.read)
        self.assertGreater(time.monotonic() - self.started, 2)
        shares = lambda: [  # noqa: E731
            int(share)
            for share in re.findall(r"\r\[[# ]{20}\] (\d+)% read, [\d.]+k elements/s, [^,]+ left", self.read())
        ]
        self.until("a share that rises", lambda: len(set(shares())) >= 3)
        self.assertEqual(shares(), sorted(shares()))
        self.assertRegex(self.end(), r"\A[^\n]+\r\x1b\[K\Z")

    def test_stream_shows_lag_backlog_and_checkpoint(self):
        self.start("stream", "--checkpoint_dir=state", "--checkpoint_interval=200ms")
        line = r"[\d.]+k? elements/s, watermark lag [\d.]+ m?s, backlog \d+, checkpoint [\d.]+ m?s ago"
        self.until("the line", lambda: re.search(line, self.read()))

    def test_line_fits_a_narrow_terminal_and_makes_way_for_the_log(self):
        self.start("silent", "--stall_after=3s", columns=30)
        self.until("a warning", lambda: "\n" in self.read())
        before, warning = self.screen.split("\n")[0].split("warning: ")
        self.assertEqual({len(line) for line in before.replace("\x1b[K", "").split("\r")}, {0, 30})
        self.assertTrue(before.endswith("\r\x1b[K"))
        self.assertIn("the watermark has stood", warning)

    def test_json_has_progress_as_lines_and_draws_nothing(self):
        self.start("batch", ENDLESS, "--log_format=json")
        self.until("a line", lambda: "\n" in self.read())
        self.assertRegex(json.loads(self.screen)["message"], r"0% read, [\d.]+k elements/s")

    def test_quiet_and_higher_levels_show_no_progress(self):
        for flag in ("--quiet", "--log_level=warning"):
            self.start("batch", "--count=600000", flag)
            self.running.wait()
            self.assertGreater(time.monotonic() - self.started, 2.5)
            self.assertEqual(self.end(), "")


class InLog(StatusTest):
    def test_long_job_logs_a_line(self):
        job = self.job("batch", ENDLESS).start()
        self.until("a line", lambda: "\n" in job.said(), job)
        self.assertRegex(job.said(), r'\Ainfo: job "status_job": 0% read, [\d.]+k elements/s, [^,\r]+ left\n\Z')

    def test_levels(self):
        self.assertEqual(self.job("batch", "--count=10").start().ends(0).said(), "")
        self.job("batch", "--count=10", "--log_level=INFO").start().ends(0, 'info: job "status_job" started')
        self.job("batch", "--log_level=loud").start().ends(2, "--log_level must be info, warning or error")
        self.job("lines", "--input=missing", "--quiet").start().ends(1, "error: ")
        flags = ["--stall_after=100ms", "--status_port=0"]
        heard, unheard = self.job("silent", *flags).start(), self.job("silent", *flags, "--log_level=error").start()
        self.until("warnings", lambda: heard.said().count("warning: ") >= 2, heard, unheard)
        self.assertEqual(unheard.said(), "")

    def test_function_that_does_not_return_is_named(self):
        job = self.job("blocked", "--stall_after=1s").start()
        stuck = r'warning: step "CallService" \(\S+status_job.cpp:\d+\) has been running for [\d.]+ s'
        self.until("the function's name", lambda: re.search(stuck, job.said()), job)
        self.until(
            "the watermark's holder",
            lambda: re.search(r'the watermark .* holds it.* waiting for step "CallService"', job.said()),
            job,
        )

    def test_source_and_shard_that_hold_the_watermark_are_named(self):
        job = self.job("silent", "--stall_after=1s").start()
        held = r'the watermark has stood at 2020-01-01T00:00:00.000Z for [\d.]+ s: north of the source "Shards" \('
        self.until("a warning", lambda: re.search(held, job.said()), job)
        self.assertNotIn('"Totals', job.said())


class AsJson(StatusTest):
    def entries(self, job):
        """It reads strictly, and ends a line wherever Unicode does."""
        text = job.log.read_bytes().decode()
        entries = [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]
        for entry in entries:
            self.assertEqual(list(entry), ["time", "level", "message"])
            self.assertAlmostEqual(datetime.fromisoformat(entry["time"]).timestamp(), time.time(), delta=600)
        return [(entry["level"], entry["message"]) for entry in entries]

    def test_any_bytes_in_a_warning_and_the_profile_and_the_stop(self):
        whale = f"{AWKWARD}\u2028\x85"
        backwards = os.fsdecode(os.fsencode(whale)[::-1])
        job = self.ledger("--log_format=json", "--profile", f"--whale={backwards}").start()
        self.until("a warning", lambda: "suspicious" in job.said(), job)
        job.process.terminate()
        entries = self.entries(job.ends(143))
        self.assertIn(("warning", "a suspicious order of " + whale.replace("\udcff", "\ufffd")), entries)
        self.assertRegex(entries[-2][1], r"(?s)^Profile of .*\n.* Enrich\n")
        self.assertEqual(entries[-1], ("error", 'job "ledger_job" was cancelled by a signal'))

    def test_final_errors_even_those_in_the_options(self):
        (self.scratch / "job.conf").write_text("log_format = json\n")
        for status, cause, flags, variables in [
            (1, "missing", ["--log_format=json", "--input=missing"], {}),
            (2, "unknown option --bogus", ["--bogus", "--log-format", "JSON"], {}),
            (2, "unknown option --bogus", ["--bogus"], {"MILLRACE_LOG_FORMAT": "json"}),
            (2, "--count must be", ["--config=job.conf", "--count=many"], {}),
        ]:
            [(level, message)] = self.entries(self.job("lines", *flags).start(**variables).ends(status))
            self.assertEqual(level, "error")
            self.assertIn(cause, message)
        plain = self.job("lines", "--bogus", "--log_format=text").start(MILLRACE_LOG_FORMAT="json").ends(2)
        self.assertRegex(plain.said(), "^error: unknown option")
        self.job("lines", "--log_format=xml").start().ends(2, "--log_format must be text or json")


class Plans(StatusTest):
    def test_explain_prints_fused_stages_and_runs_nothing(self):
        flags = ["--input=missing", "--output=out/x", "--checkpoint_dir=state", "--explain"]
        job = self.process(BIN / "core" / "wordcount", *flags).start().ends(0)
        stages = job.printed.read_text().split("\n\n")
        [reading] = [stage for stage in stages if "CountWords/ExtractWords" in stage]
        self.assertEqual(
            reading.split("\n  ")[1:], ["ReadText/Read", "CountWords/ExtractWords", "CountWords/Count/Partial"]
        )
        self.assertRegex(
            stages[stages.index(reading) + 1], r"^Stage 3: exchange by key.* from stage 2\n  CountWords/Count\n"
        )
        self.assertEqual([path.name for path in self.scratch.iterdir() if path.is_dir()], [])

    @unittest.skipUnless(shutil.which("dot"), "Graphviz is not installed")
    def test_graphviz_reads_the_graph_and_names_stay_text(self):
        self.job("batch", "--count=10", f"--name={AWKWARD}", "--graph=plan.dot").start().ends(0)
        drawn = json.loads(subprocess.check_output(["dot", "-Tjson", self.scratch / "plan.dot"]))
        texts = [next(op["text"] for op in each["_ldraw_"] if op["op"] == "T") for each in drawn["objects"]]
        self.assertIn(
            ("Numbers/Emit", AS_SHOWN), [(texts[edge["tail"]], texts[edge["head"]]) for edge in drawn["edges"]]
        )
        source = drawn["objects"][texts.index("Stage 2: source, read in pieces")]
        self.assertEqual([texts[node] for node in source["nodes"]], ["Numbers/Emit", AS_SHOWN, "Count/Partial"])

    def test_mistakes(self):
        self.job("batch", "--graph=no/such/folder").start().ends(
            2, "cannot write --graph to no/such/folder: No such file"
        )
        remote = ["--runner=flink", "--job_endpoint=127.0.0.1:9"]
        self.job("batch", *remote, "--profile").start().ends(2, "--profile is for the embedded runner")


class Profiles(StatusTest):
    def profile(self, job):
        rows = re.findall(r"(?m)^ *(\d+) +(\d+) +([\d.]+) +\d+% +([\d.]+ \w*B)  (.+)$", job.start().ends(0).said())
        return {name: (int(taken), int(given), float(time), spilled) for taken, given, time, spilled, name in rows}

    def test_elements_are_exact_and_time_goes_to_the_step_that_spent_it(self):
        steps = self.profile(self.job("batch", "--count=100000", "--name=Slow", "--profile", "--quiet"))
        self.assertEqual(steps["Numbers/Emit"][1], 100000)
        self.assertEqual(steps["Slow"][:2], (100000, 100000))
        self.assertEqual(steps["Count"][1], 3)
        self.assertGreater(steps["Slow"][2], 0.98)
        self.assertLess(steps["Numbers/Emit"][2], steps["Slow"][2])

    def test_spilled_bytes(self):
        for limit, spilled in [("1GB", "^0 B$"), ("1MB", " [kM]B$")]:
            steps = self.profile(self.job("spill", "--count=100000", f"--memory_limit={limit}", "--profile"))
            self.assertEqual(steps["GroupByKey"][:2], (100000, 100000))
            self.assertRegex(steps["GroupByKey"][3], spilled)
            self.assertEqual(steps["Map"][3], "0 B")


if __name__ == "__main__":
    processes.main()
