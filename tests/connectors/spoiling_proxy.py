"""Stands before an HTTP server, where a test can see, answer or lose each request."""

import contextlib
import http.client
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.command, self.path, self.headers))
        answer = self.server.intercept(self)
        if answer in (None, "lose the reply"):
            with contextlib.closing(
                http.client.HTTPConnection(self.server.target.removeprefix("http://"))
            ) as connection:
                connection.request(self.command, self.path, self.body, dict(self.headers))
                reply = connection.getresponse()
                answer = answer or (reply.status, dict(reply.getheaders()), reply.read())
        if isinstance(answer, str):
            self.close_connection = True
            return
        status, headers, body = answer
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            if name.lower() != "transfer-encoding":
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = serve

    def handle(self):
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            super().handle()


class SpoilingProxy(ThreadingHTTPServer):
    """`intercept` gets each request. It returns None, "lose the reply", or a status, headers and a body.

    With `key_and_certificate`, a PEM file, it speaks TLS.
    """

    request_queue_size = 256

    def __init__(self, target, intercept=lambda request: None, key_and_certificate=None, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.target, self.intercept, self.requests = target, intercept, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        if key_and_certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(key_and_certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
            self.url = self.url.replace("http:", "https:")
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
