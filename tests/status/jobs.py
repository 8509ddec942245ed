"""What the tests of a job's status share."""

import time

import processes
from clusters import BIN
from watching import Watched

# Markup, an entity, quotes, a backslash, a line break, an escape code, and a byte that is not UTF-8.
AWKWARD = '<img src=x onerror="document.title=1">&lt;\\N\n\x1b[31mé\udcff'
AS_SHOWN = '<img src=x onerror="document.title=1">&lt;\\N\\x0a\\x1b[31mé\\xff'


class StatusTest(processes.ProcessTest):
    def job(self, trial, *flags):
        return self.process(BIN / "status_job", f"--trial={trial}", "--workers=2", *flags)

    def watch(self, trial, *flags, **variables):
        return Watched(self, self.job(trial, "--status_port=0", *flags).start(**variables))

    def ledger(self, *flags, behind=0):
        """Its input has `behind` seconds of records already."""
        self.first_record_at = round(time.time() - behind, 3)
        start = f"--start={round(1000 * self.first_record_at)}"
        return self.process(BIN / "ledger_job", start, "--workers=2", "--status_port=0", *flags)

    def watch_ledger(self, *flags, behind=0, **variables):
        return Watched(self, self.ledger(*flags, behind=behind).start(**variables))
