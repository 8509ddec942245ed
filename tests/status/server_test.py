"""What --status_port serves, as Prometheus and other clients see it."""

import gzip
import json
import random
import signal
import socket
import urllib.request
from pathlib import Path

import processes
from clusters import BIN
from jobs import AS_SHOWN, AWKWARD, StatusTest
from servers import free_port, is_listening, listening_addresses
from watching import Watched


def listeners_on(port):
    return [each.split(":")[0] for each in listening_addresses() if int(each.split(":")[1], 16) == port]


class Server(StatusTest):
    def test_metrics_count_exactly_and_keep_names_as_text(self):
        page = self.watch("stream", f"--name={AWKWARD}", "--checkpoint_dir=state", "--checkpoint_interval=100ms")
        self.until("late elements", lambda: sum(page.values("step_late_elements_total")) == 10, page.job)
        self.assertEqual(page.values("step_failed_elements_total", step=f"{AS_SHOWN}/Parse"), [10])
        self.assertEqual(page.values("counter", metric_namespace="shop", name=AS_SHOWN), [90])
        self.assertEqual(page.values("distribution", name="sizes", stat="max"), [4])
        self.until("a checkpoint with state", lambda: sum(page.values("stage_saved_bytes")) > 0, page.job)
        self.assertGreater(page.values("checkpoint_number")[0], 0)
        self.assertLess(page.values("watermark_lag_seconds")[0], 3600)
        series = [(each.name, *sorted(each.labels.items())) for each in page.samples()]
        self.assertEqual(len(series), len(set(series)))
        page.job.stop()

    def test_back_pressure_and_a_stall_show_and_clear(self):
        page = self.watch("blocked", "--stall_after=500ms")
        self.until("back pressure", lambda: page.values("stage_held_back", step="Numbers/Emit") == [1], page.job)
        self.until("the stall", lambda: 'step "CallService"' in page.ask("/healthz")[2], page.job)
        self.assertEqual(page.ask("/healthz")[0], 200)
        (self.scratch / "go").touch()
        self.until("health", lambda: page.ask("/healthz")[2] == "running\n", page.job)

    def test_share_read_follows_plain_and_compressed_files(self):
        rng = random.Random(1)
        text = "".join(f"{rng.getrandbits(64):016x}\n" for _ in range(1_000_000)).encode()
        (self.scratch / "lines.txt").write_bytes(text)
        (self.scratch / "lines.gz").write_bytes(gzip.compress(text, 1))
        for name in ("lines.txt", "lines.gz"):
            page = self.watch("lines", f"--input={name}")
            self.until("a fifth", lambda page=page: sum(page.values("input_read_ratio")) > 0.2, page.job)
            samples = page.samples()
            [share] = [each.value for each in samples if each.name == "millrace_input_read_ratio"]
            lines = max(each.value for each in samples if each.name == "millrace_step_output_elements_total")
            self.assertAlmostEqual(share, lines / 1_000_000, delta=0.1)
            page.job.kill()

    def test_share_read_follows_csv(self):
        rows = "date,region,product,quantity,price\n" + "2026-01-31,north,tea,1,2.50\n" * 2_000_000
        (self.scratch / "sales.csv.gz").write_bytes(gzip.compress(rows.encode(), 1))
        for number in range(30):
            (self.scratch / f"{number}.csv.gz").symlink_to("sales.csv.gz")
        flags = ["--input=*.csv.gz", "--output=out/x", "--workers=1", "--status_port=0"]
        page = Watched(self, self.process(BIN / "core" / "sales_totals", *flags).start())
        self.until("a share", lambda: sum(page.values("input_read_ratio")) > 0.05, page.job)
        self.assertLess(page.values("input_read_ratio")[0], 1)

    def test_secrets_are_nowhere(self):
        page = self.watch(
            "stream", "--name=key-hunter2", "--database=postgres://me:sw0rdfish@db/x", MILLRACE_TOKEN="hunter2"
        )
        self.until("the counter", lambda: page.values("counter", name="key-[secret]"), page.job)
        for path in ("/status.json", "/metrics", "/healthz"):
            self.assertNotRegex(page.ask(path)[2], "hunter2|sw0rdfish")
        options = dict(json.loads(page.ask("/status.json")[2])["tables"]["options"])
        self.assertEqual(options["--database"], "postgres://[secret]@db/x")
        self.assertNotIn("--token", options)

    def test_it_is_read_only_and_on_loopback_unless_told_otherwise(self):
        page = self.watch("stream")
        self.assertEqual(listeners_on(page.port), ["0100007F"])
        self.assertEqual(
            [page.ask("/", method)[0] for method in ("GET", "HEAD", "POST", "DELETE")], [200, 200, 405, 405]
        )
        self.assertEqual(page.ask("/../etc/passwd")[0], 404)
        self.assertEqual(
            [page.ask("/", Host=host)[0] for host in ("localhost:1", "[::1]:1", "example.com")], [200, 200, 403]
        )
        opened = self.watch("stream", "--status_host=0.0.0.0")
        self.assertEqual(listeners_on(opened.port), ["00000000"])
        self.assertEqual(opened.ask("/metrics", Host="job.example.com")[0], 200)

    def test_silent_and_garbled_clients_hold_up_neither_others_nor_the_end(self):
        page = self.watch("batch", "--count=3000000")
        clients = [self.enterContext(socket.create_connection(("127.0.0.1", page.port))) for _ in range(200)]
        clients[-1].sendall(b"\x00\xff nonsense\r\n\r\n")
        clients[-2].sendall(b"GET / HTTP/1.1\r\nX: ")
        self.assertEqual(page.ask("/healthz")[0], 200)
        self.assertLess(len(list(Path(f"/proc/{page.job.process.pid}/fd").iterdir())), 60)
        (self.scratch / "hurry").touch()
        page.job.ends(0)

    def test_port_that_is_taken_stops_the_job_before_it_starts_and_is_free_after_a_kill(self):
        page = self.watch("stream")
        page.ask("/")
        second = self.job("stream", f"--status_port={page.port}", "--checkpoint_dir=state")
        second.start().ends(2, f"port {page.port} of 127.0.0.1: Address already in use")
        self.assertFalse((self.scratch / "state").exists())
        page.job.kill()
        self.assertEqual(Watched(self, second.start()).ask("/healthz")[0], 200)
        self.job("stream", "--status_port=0", "--status_host=nowhere").start().ends(2, "must be an IP address")
        self.job("stream", "--status_port=70000").start().ends(2, "--status_port must be")

    def test_probes_let_a_rolling_deploy_go_through(self):
        def probes(page):
            (alive, _, _), (ready, _, state) = page.ask("/healthz"), page.ask("/readyz")
            return alive, ready, state.strip()

        flags = [f"--checkpoint_dir=shared://{self.scratch}/state", "--checkpoint_interval=1h"]
        old = self.watch_ledger(*flags)
        self.until("work", old.job.lines, old.job)
        self.assertEqual(probes(old), (200, 200, "running"))
        new = self.watch_ledger(*flags)
        self.until("a standby", lambda: "waiting as a standby" in new.job.said(), new.job)
        self.assertEqual(probes(new), (200, 200, "waiting for its lease"))
        self.assertEqual((new.values("ready"), new.values("resumed")), ([1], [0]))

        # The standby is frozen for the old job's end, so that its restore can be held up in turn.
        hold = self.scratch / "hold"
        hold.touch()
        old.job.process.terminate()
        self.until("the stop", lambda: probes(old) == (200, 503, "stopping"), old.job)
        new.job.process.send_signal(signal.SIGSTOP)
        hold.unlink()
        old.job.ends(0)
        hold.touch()
        new.job.process.send_signal(signal.SIGCONT)
        self.until("the restore", lambda: probes(new) == (200, 503, "starting"), new.job)
        self.assertEqual(new.values("ready"), [0])
        hold.unlink()
        self.until("the takeover", lambda: probes(new) == (200, 200, "running"), new.job)
        self.assertEqual(new.values("resumed"), [1])

    def test_keys_elements_and_warnings_that_quote_them_show_only_on_request(self):
        flags = ["--whale=yboM", "--calls"]
        page = self.watch_ledger(*flags, behind=10, MILLRACE_TOKEN="hunter2")
        self.until("hot keys", lambda: page.data()["tables"]["hotKeys"], page.job)
        self.assertIn("no answer for Moby", page.job.said())
        for path in ("/status.json", "/metrics", "/healthz", "/readyz"):
            self.assertNotRegex(page.ask(path)[2], "Moby|dolphin|xxx|hunter2")
        tables = page.data()["tables"]
        self.assertEqual([key for _, _, key in tables["hotKeys"]], ["hidden", "hidden"])
        [(_, times, own), (_, _, retry)] = tables["warnings"]
        self.assertRegex(own, r"ledger_job.cpp:\d+ logged text that may quote elements; .* --status_shows_data")
        self.assertRegex(retry, '^step "Enrich" logged text')
        self.assertEqual((times, page.values("warnings_total")), ("3", [4]))

        page = self.watch_ledger(*flags, "--status_shows_data", behind=10, MILLRACE_TOKEN="hunter2")
        self.until("hot keys", lambda: page.data()["tables"]["hotKeys"], page.job)
        tables = page.data()["tables"]
        self.assertEqual([key for _, _, key in tables["hotKeys"]], ['"Moby[secret]"', '"dolphin"'])
        self.assertEqual(tables["warnings"][0][2], "a suspicious order of Moby[secret]")
        self.assertRegex(dict(tables["samples"])["Label"], r'^\(".+", "x{100}"\)$')
        self.until("a new sample", lambda: page.data()["tables"]["samples"] != tables["samples"], page.job)
        self.assertNotRegex(page.ask("/metrics")[2], "Moby|dolphin")

    def test_warnings_of_the_engine_show_in_full_even_if_the_log_leaves_them_out(self):
        port = free_port()
        job = self.job("stream", f"--status_port={port}", "--quiet").start()
        self.until("the server", lambda: is_listening(port), job)
        url = f"http://127.0.0.1:{port}/status.json"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self.until("the warning", lambda: b"late so far, whose windows had expired" in direct.open(url).read(), job)
        self.assertEqual(job.said(), "")

    def test_start_with_no_state_is_no_resume(self):
        def resumed(*flags):
            page = self.watch("batch", "--count=1000000000", "--checkpoint_interval=1h", *flags)
            self.until("work", lambda: page.ask("/readyz")[0] == 200, page.job)
            answers = page.data()["resumed"], page.values("resumed"), page.values("resume_checkpoint_number")
            page.job.kill()
            return answers

        afresh = (None, [0], [])
        self.assertEqual(resumed(), afresh)
        self.assertEqual(resumed("--checkpoint_dir=state"), afresh)
        self.assertEqual(resumed("--checkpoint_dir=state"), afresh, "it was killed before its first checkpoint")
        self.job("batch", "--count=10", "--checkpoint_dir=state").start().ends(0)
        self.assertEqual(resumed("--checkpoint_dir=state"), afresh, "it had finished")


if __name__ == "__main__":
    processes.main()
