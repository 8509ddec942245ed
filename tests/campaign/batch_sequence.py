"""Sequences for a batch job. Whenever it finishes, its output must be that of its input as the files then are."""

import gzip
import re
import shutil

import advice
import oracle
from deployment import DONE
from oracle import Fault
from sequence import Sequence

WINDOWS = (60_000, 90_000)


class BatchSequence(Sequence):
    """At first the pattern matches only the files whose names start with "a"."""

    def set_up(self):
        self.deploy(
            source="batch",
            pattern="in/a*",
            window_ms=self.chance.choice([0, WINDOWS[0]]),
            lateness_ms=0,
            is_strict=self.chance.random() < 0.4,
            # With little memory, batches are small, so a checkpoint may fall within a file.
            memory_limit=self.chance.choice(["32KiB", "32KiB", "64MiB"]),
        )
        self.job.checkpoint_ms = self.chance.choice([5, 15])
        self.is_done = False
        self.has_changed = False  # Whether any state may be of another input or other windows.
        self.files = {name: self.new_lines(name, self.chance.randint(20, 60)) for name in ("a1", "a2.gz", "b1")}
        if self.chance.random() < 0.5:
            self.files["a3"] = self.new_lines("a3", 10)
        for name in self.files:
            self.save(name)

    def plan(self):
        while_down = {**self.redeploys(), self.append: 1.5, self.insert_lines: 1.5, self.edit_in_place: 1}
        while_down |= {self.add_file: 0.7, self.remove_file: 0.7}
        actions = []
        for _ in range(self.chance.randint(1, 4)):
            actions += self.pick({self.run_into_reading: 3, self.run_past_reading: 3, self.run_to_end: 1}, 1)
            actions += self.pick({self.step_clock: 1}, int(self.chance.random() < 0.15))
            actions += self.pick({self.stop: 1, self.kill: 1}, 1)
            actions += self.pick(while_down, self.chance.randint(0, 3))
        return actions

    def finish(self):
        self.tell("finish")
        self.run_to_end()

    def new_lines(self, name, count):
        # A strict job fails at each bad line, and the operator repairs only that one.
        share_of_bad = 0.01 if self.job.is_strict else 0.05
        return [
            self.new_line(self.chance.randrange(150_000), name, is_bad=self.chance.random() < share_of_bad)
            for _ in range(count)
        ]

    def save(self, name):
        text = "".join(f"{line.text}\n" for line in self.files[name]).encode()
        (self.folder / "in" / name).write_bytes(gzip.compress(text, mtime=0) if name.endswith(".gz") else text)

    def visible_lines(self):
        names = [name for name in self.files if name.startswith("a") or self.job.pattern == "in/*"]
        return [line for name in names for line in self.files[name]]

    def take_stock(self, run):
        self.is_done = run.status == DONE
        if not self.is_done:
            return
        if not self.job.audit:
            shutil.rmtree(self.folder / "out" / "audit", ignore_errors=True)
        output = oracle.Output(self.folder / "out")
        output.take_in_new_files()
        for line in self.lines:
            line.is_audited = self.job.audit
        oracle.check_exact(output, self.visible_lines(), has_event_time=True)
        self.tally["failed lines"] += len(output.records["failed"])
        for line in self.lines:
            line.keeps_note = self.job.layout != "shortened"
        self.has_changed = False

    def deal_with(self, message):
        bad = re.search(r"line (\d+) has a bad amount", message)
        line = bad and next((line for line in self.visible_lines() if line.id == int(bad[1])), None)
        if line and line.is_bad and self.job.is_strict:
            line.is_bad = False
            self.change_file(line.host)
            self.tally["repairs"] += 1
            return f"repairs line {line.id} in {line.host}"

        def may_drop(step):
            return self.has_changed or (step in ("Audit", "WriteAudit") and not self.job.audit)

        if flags := advice.add_advised_flags(message, self.job, may_drop):
            return f"adds {flags}"
        if self.has_changed and re.search(r"[Rr]emove the checkpoint folder", message):
            shutil.rmtree(self.folder / "state")
            return "removes the checkpoint folder"
        raise Fault(f"refused without need: {message}")

    # The actions on the job.

    def run_until(self, is_so):
        self.is_done = False
        self.wait_until(lambda: "the job does not get on", lambda: self.is_done or (self.run and is_so()), poll=0.002)

    def run_into_reading(self):
        count = self.chance.randint(1, 60)
        self.run_until(lambda: len(self.run.read) >= count)

    def run_past_reading(self):
        """Most of the job's checkpoints come after it has read its input, while the slow step works."""
        goal = self.latest_checkpoint() + self.chance.randint(2, 4)
        self.run_until(lambda: self.latest_checkpoint() >= goal)

    def run_to_end(self):
        self.run_until(lambda: False)

    def change_windows(self):
        if self.job.window_ms != 0:
            self.job.window_ms = WINDOWS[1] if self.job.window_ms == WINDOWS[0] else WINDOWS[0]
            self.has_changed = True

    def widen_pattern(self):
        self.job.pattern = "in/*"
        self.has_changed = True

    # The actions on files.

    def change_file(self, name):
        self.save(name)
        self.has_changed = True

    def any_file(self):
        name = self.chance.choice(["a1", "a2.gz"])
        self.note(f"in {name}")
        return name

    def append(self):
        name = self.any_file()
        self.files[name] += self.new_lines(name, 5)
        self.change_file(name)

    def insert_lines(self):
        name = self.any_file()
        self.files[name][:0] = self.new_lines(name, 2)
        self.change_file(name)

    def add_file(self):
        self.files["a3"] = self.new_lines("a3", 10)
        self.change_file("a3")

    def remove_file(self):
        if self.files.pop("a3", None):
            (self.folder / "in" / "a3").unlink()
            self.has_changed = True

    def edit_in_place(self):
        """A plain file keeps its size."""
        name = self.any_file()
        self.files[name].reverse()
        self.change_file(name)
