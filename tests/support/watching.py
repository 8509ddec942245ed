"""Reads a job's status server as its users' tools do."""

import http.client
import json
import re

from prometheus_client.parser import text_string_to_metric_families


class Watched:
    """A job that was started with --status_port=0."""

    def __init__(self, test, job):
        self.job = job
        find = lambda: re.search(r"the status page is at (http://(\S+):(\d+)/)", job.said()[job.run_starts_at :])  # noqa: E731
        test.until("the page's address", find, job)
        self.url, self.host, port = find().groups()
        self.port = int(port)

    def ask(self, path, method="GET", **headers):
        """The status, the headers and the body."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            return reply.status, reply.headers, reply.read().decode()
        finally:
            connection.close()

    def data(self):
        return json.loads(self.ask("/status.json")[2])

    def samples(self):
        return [each for family in text_string_to_metric_families(self.ask("/metrics")[2]) for each in family.samples]

    def values(self, metric, **labels):
        return [
            each.value
            for each in self.samples()
            if each.name == f"millrace_{metric}" and labels.items() <= each.labels.items()
        ]
