"""One address for the fake Kinesis and a real DynamoDB server, where a test can see and spoil each request."""

import contextlib
import email.utils
import http.client
import json
import ssl
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fake_fan_out import Http2Exchange, event_frame, exception_frame
from fake_kinesis import Refusal


class HangUp(Exception):
    """Closes the connection with no reply."""


@dataclass
class Call:
    operation: str
    request: dict
    headers: dict
    time: float
    reply: dict | None = None
    events: list = field(default_factory=list)  # Those that a subscription has sent.
    body: bytes = b""  # Only a subscription keeps it.

    @property
    def shard(self):
        if self.operation == "GetRecords":
            return json.loads(self.request["ShardIterator"])[2]
        return self.request.get("ShardId") or self.request.get("Key", {}).get("leaseKey", {}).get("S")

    @property
    def region(self):
        return self.headers["authorization"].split("/")[2]

    @property
    def checkpoint(self):
        return self.request.get("ExpressionAttributeValues", {}).get(":checkpoint", {}).get("S")


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    dynamodb = None

    def do_POST(self):
        gateway = self.server
        body = self.rfile.read(int(self.headers["content-length"]))
        service, _, operation = self.headers["x-amz-target"].partition(".")
        call = Call(
            operation, json.loads(body), {name.lower(): value for name, value in self.headers.items()}, time.monotonic()
        )
        gateway.calls.append(call)
        try:
            gateway.before(call)
            status, call.reply = (
                self.forward(body, call.region)
                if service.startswith("Dynamo")
                else (200, gateway.kinesis.answer(operation, call.request))
            )
            gateway.after(call)
            reply = call.reply
        except Refusal as refusal:
            status, reply = refusal.status, {"__type": refusal.name, "message": str(refusal)}
        except HangUp:
            self.close_connection = True
            return
        text = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def subscribe(self):
        gateway, exchange = self.server, Http2Exchange(self.connection, self.rfile.read1())
        operation = exchange.headers["x-amz-target"].partition(".")[2]
        call = Call(operation, json.loads(exchange.body), exchange.headers, time.monotonic(), body=exchange.body)
        gateway.calls.append(call)
        try:
            gateway.before(call)
            events = gateway.kinesis.answer(operation, call.request)
        except Refusal as refusal:
            exchange.start_reply(refusal.status, self.date_time_string())
            exchange.send(json.dumps({"__type": refusal.name, "message": str(refusal)}).encode())
            exchange.end()
            return
        exchange.start_reply(200, self.date_time_string())
        exchange.send(event_frame({}, "initial-response"))
        try:
            for event in events:
                exchange.send(gateway.on_event(call, event) or event_frame(event))
                call.events.append(event)
        except Refusal as refusal:
            exchange.send(exception_frame(refusal))
        exchange.end()

    def forward(self, body, region):
        url = self.server.dynamodb_by_region.get(region, self.server.dynamodb)
        self.dynamodb = self.dynamodb or http.client.HTTPConnection(url.removeprefix("http://"))
        try:
            self.dynamodb.request("POST", "/", body, dict(self.headers))
            reply = self.dynamodb.getresponse()
        except ConnectionError as error:
            raise HangUp from error
        return reply.status, json.load(reply)

    def handle(self):
        # Jobs are killed at any moment.
        with contextlib.suppress(ConnectionError, ssl.SSLError, json.JSONDecodeError, HangUp):
            if self.rfile.peek().startswith(b"PRI * HTTP/2"):
                self.subscribe()
            else:
                super().handle()
        if self.dynamodb:
            self.dynamodb.close()

    def date_time_string(self, timestamp=None):
        return email.utils.formatdate(self.server.kinesis.now(), usegmt=True)

    def log_message(self, *_):
        pass


class Gateway(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, kinesis, dynamodb, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.kinesis, self.dynamodb = kinesis, dynamodb
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.dynamodb_by_region = {}  # For regions that have other tables.
        self.calls = []
        self.heal()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def heal(self):
        """`before` and `after` get each call, and may raise `Refusal` or `HangUp`.

        So may `on_event`, which gets a subscription's call and its next event, or it may return other bytes to send.
        """
        self.before = self.after = lambda call: None
        self.on_event = lambda call, event: None

    def count(self, operation):
        return sum(call.operation == operation for call in self.calls)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
