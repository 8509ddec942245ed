"""What a rollback and a second job mean for Kinesis's lease table, and for a stream that is written."""

import re
import threading
import urllib.error
import urllib.request

import consumers
from deploys import Deploys, totals


class Kinesis(Deploys, consumers.FakeTest):
    def source_flags(self):
        return [f"--stream={self.name}", f"--app_name={self.name}", f"--endpoint_url={self.url}"]

    def deliver(self, lines):
        self.put_all((line.partition(":")[0], line) for line in lines)

    def await_table_at_the_end(self, job):
        def is_at_the_end():
            rows = self.rows()
            return all(
                rows.get(shard.id, {}).get("checkpoint")
                == ("SHARD_END" if shard.closed_at else str(shard.records[-1].number))
                for shard in self.stream.shards
                if shard.records
            )

        self.until("the last positions in the table", is_at_the_end, job)

    def test_rollback_past_a_reshard(self):
        """The faulty version ends a parent and reads its children, so the table must forget both."""
        self.create(2)
        written = self.kinesis.create(f"{self.name}-out", 1)

        def split_amid_the_lines():
            self.feed(50)
            self.stream.split(0)
            self.feed(50)

        def note_the_end_of_the_parent():
            self.assertEqual(self.rows()[self.stream.shards[0].id]["checkpoint"], "SHARD_END")
            self.gateway.calls.clear()

        job = self.deploy_a_fault_and_roll_back(
            split_amid_the_lines, note_the_end_of_the_parent, [f"--output_stream={self.name}-out"]
        )
        self.assert_children_waited()
        self.await_table_at_the_end(job)
        job.stop()
        self.assertCountEqual(
            [record.data.decode() for record in written.records()], totals(0, 300) + totals(100, 200, faulty_from=100)
        )

    def test_job_that_has_not_reached_its_table_is_no_standby(self):
        """A rolling deploy stops the old job as soon as the new one says that it is ready."""
        self.create(1)
        has_asked, may_answer = threading.Event(), threading.Event()
        self.addCleanup(may_answer.set)

        def hold(call):
            has_asked.set()
            may_answer.wait()

        self.gateway.before = hold
        job = self.deploy("--status_port=0").start()
        self.until("a request", lambda: has_asked.is_set() and "status page is at" in job.said(), job)
        with self.assertRaises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(re.search(r"http://[\d.:]+", job.said())[0] + "/readyz")
        self.assertEqual(refusal.exception.code, 503)
        refusal.exception.close()

    def test_second_job_needs_a_table_of_its_own(self):
        self.create(2)
        self.feed(100)
        first = self.deploy().start()
        self.await_lines(100, first)
        self.millrace("savepoint", "state", "fork")
        self.stream.split(1)
        self.feed(100)
        self.await_lines(200, first)
        self.await_table_at_the_end(first)

        second = self.deploy("--checkpoint_dir=state2", "--output=out2/x", "--start_from=fork").start()
        self.until("a standby", lambda: "standby" in self.millrace("jobs"), first, second)
        self.millrace("savepoint", "state2", "none", status=1, saying=["is a standby"])
        first.stop()
        second.ends(1, "is ahead of the state")
        self.await_lines(100, second.start(f"--app_name={self.name}-second"), "out2")
        second.stop()
        self.assertCountEqual(self.published("out2"), totals(100, 200))


if __name__ == "__main__":
    consumers.main()
