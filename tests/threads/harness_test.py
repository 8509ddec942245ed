"""The harness's data, state and control threads, which only a real runner drives."""

import clusters
import downloads
import processes
from clusters import BIN, JOB_ENDPOINT


class Prism(processes.ProcessTest):
    def test_a_job_with_a_shuffle_and_side_inputs(self):
        clusters.start_prism(self.servers)
        lines = [f"line {number}" for number in range(20_000)]
        for part in range(8):
            (self.scratch / f"in{part}").write_text("".join(f"{line}\n" for line in lines[part::8]))
        job = self.process(BIN / "connector_job", "--trial=copy_lines", "--input=in*", "--output=out/x", "--shards=4")
        job.start("--runner=prism", f"--job_endpoint={JOB_ENDPOINT}").ends(0)
        self.assertCountEqual(self.published(), lines)


if __name__ == "__main__":
    processes.main(downloads.prism)
