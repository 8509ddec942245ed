"""librdkafka's mock cluster, which fails on request, and a door before it that asks for a token."""

import contextlib
import ctypes
import socket
import socketserver
import struct
import threading
from ctypes import c_char_p, c_int, c_size_t, c_ssize_t, c_void_p

import downloads

library = ctypes.CDLL(str(downloads.STORE.parent / "build" / "lib" / "librdkafka.so"))

FETCH, SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = 1, 17, 18, 36


def call(name, *arguments, returns=c_void_p):
    function = getattr(library, f"rd_kafka_{name}")
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


@contextlib.contextmanager
def producer(brokers=""):
    settings = call("conf_new")
    for name, value in {"bootstrap.servers": brokers, "log_level": "0"}.items():
        assert call("conf_set", settings, name.encode(), value.encode(), None, c_size_t(0), returns=c_int) == 0
    handle = call("new", 0, settings, None, c_size_t(0))
    try:
        yield handle
    finally:
        call("destroy", handle)


def produce(brokers, topic, values, headers=()):
    """Unlike kafka-python, it can send a header whose value is None."""
    end, topic_tag, value_tag, flags_tag, header_tag, copy = 0, 1, 4, 7, 9, 2
    with producer(brokers) as handle:
        for value in values:
            parts = [topic_tag, topic.encode(), flags_tag, copy, value_tag, value, c_size_t(len(value))]
            for name, text in headers:
                parts += [header_tag, name.encode(), text, c_ssize_t(len(text or b""))]
            assert call("producev", handle, *parts, end, returns=c_int) == 0
        assert call("flush", handle, 60_000, returns=c_int) == 0


class MockCluster(contextlib.ExitStack):
    """On loopback. Broker 1 has all the partitions."""

    def __init__(self):
        super().__init__()
        self.handle = call("mock_cluster_new", self.enter_context(producer()), 1)
        self.callback(call, "mock_cluster_destroy", self.handle)
        self.address = call("mock_cluster_bootstraps", self.handle, returns=c_char_p).decode()
        # The mock names broker 0 as its controller, which a client must reach to describe topics.
        call("mock_broker_add", self.handle, 0)

    def create(self, topic):
        call("mock_topic_create", self.handle, topic.encode(), 1, 1)
        call("mock_partition_set_leader", self.handle, topic.encode(), 0, 1)

    def describe_as(self, topic, error):
        call("mock_topic_set_error", self.handle, topic.encode(), error)

    def fail_fetches(self, errors):
        array = (c_int * len(errors))(*errors)
        call("mock_push_request_errors_array", self.handle, FETCH, c_size_t(len(errors)), array)

    def advertise(self, port):
        for broker in (0, 1):
            call("mock_broker_set_host_port", self.handle, broker, b"127.0.0.1", port)


def receive(peer):
    size = peer.recv(4, socket.MSG_WAITALL)
    if len(size) < 4:
        raise ConnectionResetError
    return peer.recv(int.from_bytes(size), socket.MSG_WAITALL)


def send(peer, message):
    peer.sendall(len(message).to_bytes(4) + message)


def with_sasl(reply, version):
    """Adds SASL's two calls to a reply to ApiVersions."""
    entries = [struct.pack(">hhh", key, 0, 1) for key in (SASL_HANDSHAKE, SASL_AUTHENTICATE)]
    if reply[4:6] != b"\0\0":
        return reply
    if version >= 3:
        return reply[:6] + bytes([reply[6] + 2]) + b"".join(entry + b"\0" for entry in entries) + reply[7:]
    return reply[:6] + (int.from_bytes(reply[6:10]) + 2).to_bytes(4) + b"".join(entries) + reply[10:]


def relay(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


class Login(socketserver.BaseRequestHandler):
    def handle(self):
        host, port = self.server.cluster.address.split(":")
        self.server.connections.append(self.request)
        with contextlib.suppress(OSError), socket.create_connection((host, port)) as broker:
            if self.log_in(broker):
                threading.Thread(target=relay, args=(broker, self.request), daemon=True).start()
                relay(self.request, broker)

    def log_in(self, broker):
        while True:
            request = receive(self.request)
            key, version, number, name_size = struct.unpack_from(">hh4sh", request)
            body = request[10 + name_size :]
            if key == API_VERSIONS:
                send(broker, request)
                send(self.request, with_sasl(receive(broker), version))
            elif key == SASL_HANDSHAKE:
                assert body[2:] == b"OAUTHBEARER", body
                send(self.request, number + struct.pack(">hih", 0, 1, 11) + b"OAUTHBEARER")
            else:
                assert key == SASL_AUTHENTICATE, key
                # RFC 7628: a header, and then pairs that each end in the byte 1.
                pairs = dict(pair.split("=", 1) for pair in body[4:].decode().split("\x01")[1:] if pair)
                token = pairs.pop("auth").removeprefix("Bearer ")
                is_accepted = self.server.accepts(token)
                self.server.logins.append((token, pairs))
                error, text = (0, b"") if is_accepted else (58, f"Access denied to {token}".encode())
                send(self.request, number + struct.pack(f">hh{len(text)}siq", error, len(text), text, 0, 0))
                return is_accepted


class Door(socketserver.ThreadingTCPServer):
    """Lets a client through to the cluster if `accepts(token)`. A refusal quotes the token."""

    daemon_threads = True

    def __init__(self, cluster, accepts):
        super().__init__(("127.0.0.1", 0), Login)
        self.cluster, self.accepts, self.logins, self.connections = cluster, accepts, [], []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        cluster.advertise(self.server_address[1])
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def hang_up(self):
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.shutdown()
        self.hang_up()
        self.server_close()
