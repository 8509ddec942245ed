"""Runs the tests of client_test.cpp against Python's own HTTP server, with and without TLS."""

import http.server
import ssl
import threading

import local_stores
import processes
from clusters import BIN
from servers import free_port


class Handler(http.server.BaseHTTPRequestHandler):
    """The first segment of the path names the method of this class that answers, and the rest are its arguments."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        _, action, *arguments = self.path.partition("?")[0].split("/")
        getattr(self, f"answer_{action}")(*arguments)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

    def reply(self, body, status=200, missing_bytes=0):
        self.send_response(status)
        self.send_header("Content-Length", len(body) + missing_bytes)
        self.send_header("X-Client-Port", self.client_address[1])
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def answer_echo(self, *_):
        headers = "".join(f"{name}={value}\n" for name, value in self.headers.items())
        self.reply(f"{self.command} {self.path}\n{headers}\n".encode() + self.body)

    def answer_status(self, status):
        self.reply(self.path.encode(), int(status))

    def answer_bytes(self, count):
        self.reply(b"x" * int(count))

    def answer_cut(self):
        self.reply(b"half", missing_bytes=4)
        self.close_connection = True

    def answer_close(self):
        self.reply(b"closing")
        self.close_connection = True

    def answer_gather(self, group, count, text):
        """Answers only once that many requests of the group are in flight."""
        self.server.groups.setdefault(group, threading.Barrier(int(count))).wait(processes.PATIENCE)
        self.reply(text.encode())

    def answer_hang(self, name):
        self.event(f"{name}-began").set()
        self.rfile.read()
        self.event(f"{name}-left").set()
        self.close_connection = True

    def answer_await(self, name):
        self.reply(b"", 200 if self.event(name).wait(processes.PATIENCE) else 504)

    def event(self, name):
        return self.server.events.setdefault(name, threading.Event())

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 2048

    def __init__(self, pem=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.groups, self.events = {}, {}
        if pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if pem else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class Client(processes.ProcessTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.authority = local_stores.PrivateAuthority(cls.servers.folder / "ours")
        stranger = local_stores.PrivateAuthority(cls.servers.folder / "stranger")
        cls.variables = {
            "PLAIN_URL": Server().url,
            "TRUSTED_URL": Server(cls.authority.server_pem).url,
            "UNTRUSTED_URL": Server(stranger.server_pem).url,
            "CLOSED_URL": f"http://127.0.0.1:{free_port()}",
            "SSL_CERT_FILE": str(cls.authority.certificate),
            "no_proxy": "*",
        }

    def passes(self, tests, open_files):
        job = self.process("prlimit", f"--nofile={open_files}", BIN / "http_client_tests", f"--gtest_filter={tests}")
        status = job.start(**self.variables).process.wait(processes.PATIENCE)
        printed = "\n".join(job.lines())
        self.assertEqual(status, 0, printed + job.said())
        self.assertRegex(printed, r"PASSED  \] [1-9]")

    def test_with_the_usual_soft_limit_on_open_files(self):
        self.passes("HttpClient.*", "1024:")

    def test_with_a_low_hard_limit_on_open_files(self):
        self.passes("HttpClientWithFewFiles.*", "128:128")


if __name__ == "__main__":
    processes.main()
