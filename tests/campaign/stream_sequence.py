"""Sequences for a job that watches the logs of several hosts."""

import datetime
import re
import signal
import subprocess
import time

import advice
import oracle
from clusters import BIN
from deployment import DONE, DRAINED, FORMATS, STOPPED
from inputs import MAX_OUT_OF_ORDER, Host
from oracle import Fault
from sequence import Sequence

YEAR_2099 = int(datetime.datetime(2099, 1, 1, tzinfo=datetime.UTC).timestamp() * 1000)
WINDOWS = {"event_time": (10_000, 15_000), "clock_time": (60, 100)}


class StreamSequence(Sequence):
    """At first the pattern matches only the hosts whose names start with "a"."""

    def set_up(self):
        source = "event_time" if self.chance.random() < 0.85 else "clock_time"
        self.has_event_time = source == "event_time"
        self.matches_rotated_names = self.chance.random() < 0.6
        self.deploy(
            source=source,
            pattern="in/a*.log*" if self.matches_rotated_names else "in/a*.log",
            window_ms=WINDOWS[source][0],
            lateness_ms=self.chance.choice([0, 0, 20_000]) if self.has_event_time else 0,
            is_strict=False,
            memory_limit=self.chance.choice(["256KiB", "64MiB"]),
        )
        self.output = oracle.Output(self.folder / "out")
        self.durable = set()  # The ids of lines that a checkpoint is known to hold.
        self.is_up = False  # Whether the operator wants the job to run.
        self.may_be_draining = False
        self.has_changed_windows = False
        self.files_at_savepoint = None  # It is set until the run that came after the savepoint is abandoned.
        self.other_format = None  # What the archive had before its format was last changed.

        # Two days ago, at the start of a window, so that only a long step back puts the lines ahead of the clock.
        start = (int(time.time()) - 2 * 86400) // 60 * 60_000
        names = [*["a1", "a2", "a3"][: self.chance.randint(1, 3)], "b1"]
        self.hosts = [Host(self.folder / "in", name, start + self.chance.randint(0, 30_000)) for name in names]
        for host in self.hosts[:-1]:
            host.joined_at = 0

    def plan(self):
        to_files = {
            self.append: 8,
            self.race_ahead: 2,
            self.pause_within_line: 3,
            self.append_far_ahead: 1.5,
            self.rotate_by_renaming: 2,
            self.rotate_by_copying: 2,
            self.remove_rotated_file: 1,
            self.add_host: 0.5,
        }
        while_up = {**to_files, self.await_checkpoint: 3, self.step_clock: 1.5, self.replace_log: 0.7}
        while_up[self.roll_back] = 1.5
        endings = {self.stop: 3, self.kill: 5, self.drain: 1, self.drain_and_kill: 1.5, self.drain_and_stop: 0.7}
        actions = self.pick(to_files, self.chance.randint(0, 3))
        for _ in range(self.chance.randint(1, 4)):
            actions += [self.start, *self.pick(while_up, self.chance.randint(0, 6)), *self.pick(endings, 1)]
            while_down = self.pick(to_files, self.chance.randint(0, 3))
            while_down += self.pick(
                {**self.redeploys(), self.change_format: 0.7, self.begin_new_run: 1}, self.chance.randint(0, 3)
            )
            self.chance.shuffle(while_down)
            actions += while_down
        return actions

    def finish(self):
        """Every host moves on by minutes. That alone must bring out all earlier lines, and a drain then the rest."""
        self.tell("finish")
        if self.clock.shift_ms < 0:
            self.clock.step(-self.clock.shift_ms / 1000)
        self.launch()
        due = [line for line in self.visible_lines() if not (line.is_far_ahead and self.has_event_time)]
        end, last_ids = self.latest_time() + 90_000, set()
        for host in self.visible_hosts():
            host.reopen()
            lines = [self.line_in_order(host, end + offset) for offset in (0, 1, 2)]
            host.write(lines)
            last_ids.update(line.id for line in lines)

        def is_all_out():
            if self.output.take_in_new_files():
                self.check_so_far()
            return oracle.find_missing(self.output, due) is None

        self.await_read(last_ids)
        self.wait_until(lambda: oracle.find_missing(self.output, due), is_all_out, poll=0.02)
        while self.drain_run().status != DRAINED:
            self.launch()
            self.await_start()
        oracle.check_exact(self.output, self.visible_lines(), self.has_event_time)
        self.tally["late lines"] += len(self.output.records["late"])
        self.tally["failed lines"] += len(self.output.records["failed"])

    # What is known of the job.

    def visible_hosts(self):
        return [host for host in self.hosts if host.joined_at is not None]

    def visible_lines(self):
        names = {host.name for host in self.visible_hosts()}
        return [line for line in self.lines if line.host in names]

    def latest_time(self):
        return max(host.time for host in self.visible_hosts())

    def check_so_far(self):
        oracle.check_nothing_wrong(self.output, self.visible_lines(), self.has_event_time)

    def take_stock(self, run):
        if run.status == DONE or (run.status == DRAINED and not self.may_be_draining):
            raise Fault("ended by itself: nobody asked for a drain")
        if run.status == DRAINED:
            self.may_be_draining = False
        if run.status in (STOPPED, DRAINED):
            self.durable |= run.read
        self.output.take_in_new_files()
        self.output.check_unchanged()
        self.check_so_far()

    def deal_with(self, message):
        """A stream may refuse only other windows, another format or a dropped source."""
        if self.has_changed_windows and "windows of" in message and "Undo the change" in message:
            self.change_windows()
            return "undoes the change of windows"

        if self.files_at_savepoint is not None and (advised := re.search(r"--abandon_run=(\d+)", message)):
            return self.abandon_run(int(advised[1]))

        drops_of_source = [flag for flag in self.job.advised_flags if flag.startswith("--drop_state=Read")]
        if drops_of_source and "start afresh" in message.lower():
            self.job.advised_flags = [flag for flag in self.job.advised_flags if flag not in drops_of_source]
            return "takes away the flag that drops the source"

        def may_drop(step):
            was_removed = step in ("Audit", "WriteAudit") and not self.job.audit
            return was_removed or (step == "Read" and self.job.pattern.startswith("in/*"))

        if flags := advice.add_advised_flags(message, self.job, may_drop):
            return f"adds {flags}"
        if self.other_format and re.search(r'step "Archive', message):
            self.change_format()
            self.job.advised_flags = [flag for flag in self.job.advised_flags if "Archive" not in flag]
            return "undoes the change of format, and takes away the flags for it"
        raise Fault(f"refused without need: {message}")

    def await_start(self):
        """Follows advice until a run gets as far as a checkpoint."""
        before = self.latest_checkpoint()
        self.wait_until(
            lambda: "the job takes no checkpoint", lambda: self.run and self.latest_checkpoint() > before + 1
        )

    def await_read(self, ids):
        """The lines must be so new that no earlier run can have them in a checkpoint."""

        def unread():
            return ids - self.durable - (self.run.read if self.run else set())

        self.wait_until(lambda: f"the job does not read the lines {sorted(unread())}", lambda: not unread())

    def secure(self, host):
        """Sees to it that a checkpoint holds all of the host's present log."""
        host.reopen()
        line = self.line_in_order(host)
        host.write([line])
        self.await_read({line.id})
        self.await_checkpoint()
        self.durable |= host.log.ids

    def is_known(self, host):
        """Whether every later run knows of the host's log. If the job is up, that can be brought about."""
        if self.is_up and host.joined_at is not None and not self.has_durable_line(host):
            self.secure(host)
        return self.has_durable_line(host)

    def has_durable_line(self, host):
        return any(line.host == host.name and line.id in self.durable for line in self.lines)

    # Lines.

    def line_in_order(self, host, time_ms=None):
        """It is at most `max_out_of_order` behind the latest of its host, so it must not be late."""
        if time_ms is None:
            time_ms = host.time + self.chance.randint(-MAX_OUT_OF_ORDER, 5000)
        host.time, host.last_was_in_order = max(host.time, time_ms), True
        is_behind_others = host.joined_at is None or time_ms < host.joined_at
        return self.new_line(time_ms, host.name, may_be_late=is_behind_others and self.has_event_time)

    def any_line(self, host):
        kind = self.chance.random()
        if kind < 0.12:
            time_ms = host.time - self.chance.randint(MAX_OUT_OF_ORDER + 1, 90_000)
            return self.new_line(time_ms, host.name, may_be_late=self.has_event_time)
        line = self.line_in_order(host)
        line.is_bad = kind > 0.94
        return line

    def write(self, host, lines, pause_after=None):
        if self.chance.random() < 0.7:
            host.reopen()
        self.note(f"{host.open_log.path.name} gets {' '.join(line.text for line in lines)}")
        host.write(lines, pause_after)
        self.let_job_react()

    def let_job_react(self):
        if self.is_up:
            self.linger(0.04)

    def any_host(self):
        host = self.chance.choice(self.hosts)
        self.note(f"on {host.name}")
        return host

    # The actions on files.

    def append(self):
        for host in self.chance.sample(self.hosts, self.chance.randint(1, len(self.hosts))):
            self.write(host, [self.any_line(host) for _ in range(self.chance.randint(1, 6))])

    def race_ahead(self):
        """One host moves on by several windows, so the others lag, or are silent."""
        host = self.any_host()
        self.write(host, [self.line_in_order(host, host.time + 12_000) for _ in range(4)])

    def pause_within_line(self):
        host = self.any_host()
        self.write(host, [self.any_line(host), self.any_line(host)], pause_after=self.chance.random())

    def append_far_ahead(self):
        """One line is dated an hour ahead, or in 2099. The one before it is in order, so it stands alone."""
        host = self.any_host()
        lines = [] if host.last_was_in_order else [self.line_in_order(host, host.time)]
        time_ms = self.chance.choice([host.time + 3600_000, YEAR_2099])
        host.last_was_in_order = False
        self.write(host, [*lines, self.new_line(time_ms, host.name, is_far_ahead=True)])

    def may_rotate(self, host):
        """A job cannot be asked for lines that left its pattern before it knew of their log."""
        return self.matches_rotated_names or self.is_known(host)

    def rotate_by_renaming(self):
        host = self.any_host()
        if self.may_rotate(host):
            host.rotate_by_renaming(compresses=self.chance.random() < 0.3)
            self.let_job_react()

    def rotate_by_copying(self):
        host = self.any_host()
        if not self.may_rotate(host):
            return
        host.reopen()
        # Only a job that knows this very file can tell that it was truncated, and so join the halves of a line.
        if not self.durable & (host.log.ids | host.log.earlier_ids):
            host.finish_line()
        host.rotate_by_copying(compresses=self.chance.random() < 0.3)
        self.let_job_react()

    def remove_rotated_file(self):
        for host in self.hosts:
            if host.rotated and host.rotated[-1] is not host.open_log and host.rotated[-1].ids <= self.durable:
                self.note(f"removes {host.rotated[-1].path.name}")
                host.remove_oldest()

    def replace_log(self):
        """With a longer one, once the job has all of it."""
        host = self.chance.choice(self.visible_hosts())
        self.secure(host)
        lines = [self.line_in_order(host, host.time + 100) for _ in range(len(host.log.ids) + 1)]
        self.note(f"{host.log.path.name} is now {' '.join(line.text for line in lines)}")
        host.replace_log(lines)
        self.let_job_react()

    def add_host(self):
        host = Host(self.folder / "in", f"a{len(self.hosts) + 1}", self.latest_time())
        host.joined_at = self.latest_time()
        self.hosts.append(host)
        line = self.line_in_order(host, host.time)
        self.write(host, [line])
        if self.is_up:
            self.await_read({line.id})

    # The actions on the job.

    def start(self):
        self.is_up = True
        self.launch()
        if self.chance.random() < 0.75:
            self.await_start()
        else:
            self.linger(0.1)

    def await_checkpoint(self):
        run = self.run
        read = set(run.read) if run else set()
        self.await_start()
        if self.run is run:
            self.durable |= read

    def stop(self):
        self.is_up = False
        super().stop()

    def kill(self):
        self.is_up = False
        super().kill()

    def drain_run(self):
        if self.run is None:
            self.await_start()
        self.may_be_draining = True
        return self.end_run(signal.SIGUSR1)

    def drain(self):
        self.is_up = False
        self.drain_run()

    def begin_drain(self):
        """Returns once the drain has taken a checkpoint, or a little sooner."""
        self.await_start()
        self.may_be_draining, before = True, self.latest_checkpoint()
        self.run.process.send_signal(signal.SIGUSR1)
        deadline = time.monotonic() + self.chance.choice([0.005, 0.02, 1])
        while self.run.status is None and self.latest_checkpoint() == before and time.monotonic() < deadline:
            self.run.follow(0.0005)

    def drain_and_kill(self):
        self.begin_drain()
        self.kill()

    def drain_and_stop(self):
        self.begin_drain()
        self.stop()

    def start_from(self, *flags):
        others = [flag for flag in self.job.advised_flags if not flag.startswith(("--start_from", "--abandon_run"))]
        self.job.advised_flags = [*others, *flags]

    def begin_new_run(self):
        """Starts from the job's own latest checkpoint, which may hold output that a kill kept from being published."""
        if self.durable:
            self.start_from("--start_from=state")

    def roll_back(self):
        """Stops with a savepoint, deploys from it, lets that run publish, and goes back through kills."""
        self.await_start()
        if self.may_be_draining:
            return
        savepoint = f"savepoint-{self.tally['roll_back']}"
        command = [BIN / "millrace", "stop", str(self.run.process.pid), f"--savepoint={savepoint}"]
        asking = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        if self.await_end("a savepoint").status != STOPPED or asking.wait() != 0:
            raise Fault(f"no savepoint: {asking.communicate()[1]}")
        asking.stderr.close()
        files, durable = set(self.output.contents), set(self.durable)

        self.start_from(f"--start_from={savepoint}")
        self.await_start()
        for action in self.pick({self.append: 2, self.race_ahead: 1, self.await_checkpoint: 2}, 4):
            action()
        self.await_start()
        self.end_run(self.chance.choice([signal.SIGKILL, signal.SIGTERM]))

        # The operator guesses the run's number wrongly, and is told the right one.
        self.files_at_savepoint, self.durable = files, durable
        self.start_from(f"--start_from={savepoint}", "--abandon_run=999")
        self.wait_until(lambda: "the job names no run to abandon", lambda: self.files_at_savepoint is None)
        for _ in range(self.chance.randint(0, 2)):
            self.launch()
            self.linger(0.15)
            self.end_run(signal.SIGKILL)
        self.await_start()

    def abandon_run(self, run):
        later = set(self.output.contents) - self.files_at_savepoint
        if unmarked := [path.name for path in later if f"-run-{run}-" not in path.name]:
            raise Fault(f"unmarked output: {unmarked} are not named for the run {run}")
        self.output.remove(later)
        self.files_at_savepoint = None
        self.job.advised_flags[-1] = f"--abandon_run={run}"
        return f"gives --abandon_run={run}, and removes that run's {len(later)} files"

    def change_windows(self):
        first, second = WINDOWS[self.job.source]
        self.job.window_ms = second if self.job.window_ms == first else first
        self.has_changed_windows = True

    def change_format(self):
        other = self.other_format or self.chance.choice([name for name in FORMATS if name != self.job.format])
        self.job.format, self.other_format = other, self.job.format

    def widen_pattern(self):
        self.job.pattern = self.job.pattern.replace("in/a*", "in/*")
        latest = self.latest_time()
        for host in self.hosts:
            if host.joined_at is None:
                host.joined_at = latest
