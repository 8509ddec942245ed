"""The alert rules and the dashboard in monitoring/, with promtool and with a Prometheus that scrapes real jobs."""

import json
import re
import shutil
import subprocess
import sys
import urllib.parse
import urllib.request
from pathlib import Path

import processes
from jobs import AWKWARD, StatusTest
from servers import free_port, is_listening

HERE = Path(__file__).resolve().parent
RULES = HERE.parents[1] / "monitoring" / "prometheus-rules.yml"
DASHBOARD = HERE.parents[1] / "monitoring" / "grafana-dashboard.json"


class Monitoring(StatusTest):
    def promtool(self, *arguments, text=None):
        result = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True, check=False)
        return result.returncode, result.stdout + result.stderr

    def test_promtool_accepts_the_rules_and_each_alert_passes_its_cases(self):
        for arguments in (["check", "rules", RULES], ["test", "rules", HERE / "alert_cases.yml"]):
            status, said = self.promtool(*arguments)
            self.assertEqual(status, 0, said)
        tested = set(re.findall(r"- alertname: (\w+)", (HERE / "alert_cases.yml").read_text()))
        self.assertEqual(set(re.findall(r"- alert: (\w+)", RULES.read_text())), tested)

    def start_prometheus(self, pages):
        targets = [{"targets": [f"127.0.0.1:{page.port}" for page in pages]}]
        settings = {
            "global": {"scrape_interval": "500ms"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "orders", "static_configs": targets}],
        }
        (self.scratch / "prometheus.yml").write_text(json.dumps(settings))
        self.port = free_port()
        flags = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=tsdb",
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]
        server = self.process(shutil.which("prometheus"), *flags).start()
        self.until("Prometheus", lambda: is_listening(self.port) and "Server is ready" in server.said(), server)

    def query(self, expression):
        url = f"http://127.0.0.1:{self.port}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
            return json.load(reply)["data"]["result"]

    def test_every_metric_that_they_name_is_served_and_every_panel_has_data(self):
        first = self.ledger("--checkpoint_dir=state", "--checkpoint_interval=1s").start()
        self.until("work", first.lines, first)
        first.stop()
        resumed = self.watch_ledger("--checkpoint_dir=state", "--checkpoint_interval=1s", behind=10)
        sharded = self.watch("silent", f"--job_name={AWKWARD}")
        self.start_prometheus([resumed, sharded])

        panels = json.loads(DASHBOARD.read_text())["panels"]
        queries = [target["expr"] for panel in panels for target in panel["targets"]]
        queries += sorted(set(re.findall(r"millrace_\w+", RULES.read_text() + DASHBOARD.read_text())))
        self.assertGreater(len(queries), len(panels))
        self.until("both scrapes", lambda: len(self.query("up == 1")) == 2, resumed.job, sharded.job)
        for query in queries:
            filled = query.replace("$job", "orders").replace("$instance", ".*").replace("$__rate_interval", "1m")
            self.until(f"data for {filled}", lambda filled=filled: self.query(filled), resumed.job, sharded.job)

        # The two families of users' metrics have had their type in their name since they were released.
        _, said = self.promtool("check", "metrics", text=resumed.ask("/metrics")[2])
        self.assertEqual([line for line in said.splitlines() if not re.match("millrace_(counter|gauge) ", line)], [])


if __name__ == "__main__":
    if not (shutil.which("promtool") and shutil.which("prometheus")):
        print("SKIPPED: this needs prometheus and promtool on the PATH")
        sys.exit(77)
    processes.main()
