"""As much of Cloud Storage's and Dataflow's REST interfaces as submitting a job uses."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, urlsplit

FINISHED_JOB = {"id": "1", "projectId": "a-project", "currentState": "JOB_STATE_DONE"}


class Handler(BaseHTTPRequestHandler):
    def reply(self, status, body, **headers):
        text = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(text), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def do_GET(self):
        path = urlsplit(self.path).path
        if path.endswith("/b/bucket"):
            self.reply(200, {"name": "bucket"})
        elif path.endswith("/jobs/1"):
            self.reply(200, FINISHED_JOB)
        elif path.startswith("/v1b3/"):
            self.reply(200, {})
        else:
            self.reply(404, {})

    def do_POST(self):
        request = json.loads(self.body())
        if self.path.startswith("/upload/"):
            self.server.objects[request["name"]] = b""
            self.reply(200, {}, Location=f"{self.server.url}/session?name={quote(request['name'])}")
        else:
            self.server.jobs.append((self.path, request))
            self.reply(200, FINISHED_JOB)

    def do_PUT(self):
        [name] = parse_qs(urlsplit(self.path).query)["name"]
        contents = self.server.objects[name] = self.server.objects[name] + self.body()
        if self.headers["Content-Range"].endswith("*"):
            self.reply(308, {}, Range=f"bytes=0-{len(contents) - 1}")
        else:
            self.reply(200, {"name": name, "crc32c": base64.b64encode(crc32c(contents)).decode()})

    def log_message(self, *_):
        pass


def crc32c(contents):
    from google_crc32c import value

    return value(contents).to_bytes(4)


class FakeGoogleCloud(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://localhost:{self.server_port}"
        self.objects = {}
        self.jobs = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
