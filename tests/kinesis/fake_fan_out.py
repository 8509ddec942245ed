"""Enhanced fan-out for the fake Kinesis: consumers, subscriptions, and event streams on HTTP/2."""

import json
import select
import struct
import time
import zlib

import h2.config
import h2.connection
import h2.events

from fake_kinesis import FakeKinesis, Refusal


def frame(headers, payload):
    """One message of AWS's event stream format, whose headers are all strings."""
    listed = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in headers.items()
    )
    prelude = struct.pack(">II", 16 + len(listed) + len(payload), len(listed))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + listed + payload
    return message + struct.pack(">I", zlib.crc32(message))


def event_frame(event, kind="SubscribeToShardEvent"):
    return frame({":message-type": "event", ":event-type": kind}, json.dumps(event).encode())


def exception_frame(refusal):
    payload = json.dumps({"message": str(refusal)}).encode()
    return frame({":message-type": "exception", ":exception-type": refusal.name}, payload)


class FanOutKinesis(FakeKinesis):
    """Its times are shorter than AWS's, which are 300 s for a subscription and 5 s for the other two."""

    def __init__(self):
        super().__init__()
        self.subscription_seconds, self.quiet_event_seconds, self.in_use_seconds = 300, 0.5, 0.5
        self.consumers = {}  # Descriptions, by ARN.
        self.subscribed_at = {}  # The start of the latest subscription, by consumer and shard.
        self.continuations = {}  # The place that each stands for. None of them is a record's number.

    def RegisterStreamConsumer(self, request):
        if self._consumers_like(request):
            raise Refusal("ResourceInUseException", "The consumer exists")
        arn = f"{self._stream(request).arn}/consumer/{request['ConsumerName']}:{time.time_ns()}"
        self.consumers[arn] = {**request, "ConsumerARN": arn, "ConsumerStatus": "CREATING"}
        return {"Consumer": dict(self.consumers[arn])}

    def DescribeStreamConsumer(self, request):
        """A new consumer is active from the second time that it is described."""
        for consumer in self._consumers_like(request):
            described, consumer["ConsumerStatus"] = dict(consumer), "ACTIVE"
            return {"ConsumerDescription": described}
        raise Refusal("ResourceNotFoundException", "No such consumer")

    def _consumers_like(self, request):
        return [each for each in self.consumers.values() if request.items() <= each.items()]

    def SubscribeToShard(self, request):
        """Returns the events. Both the call and the events may raise `Refusal`."""
        arn, shard, start = request["ConsumerARN"], request["ShardId"], request["StartingPosition"]
        stream = self._stream(self._consumer(arn))
        assert self.consumers[arn]["ConsumerStatus"] == "ACTIVE"
        if time.monotonic() < self.subscribed_at.get((arn, shard), -self.in_use_seconds) + self.in_use_seconds:
            raise Refusal("ResourceInUseException", "Another active subscription exists")
        if start["Type"] == "AFTER_SEQUENCE_NUMBER":
            place = self.continuations[shard, start["SequenceNumber"]]
        else:
            asked = {"ShardIteratorType": start["Type"], "StartingSequenceNumber": start.get("SequenceNumber")}
            opened = self.GetShardIterator({**start, **asked, "StreamName": stream.name, "ShardId": shard})
            place = json.loads(opened["ShardIterator"])[3:5]
        self.subscribed_at[arn, shard] = time.monotonic()
        return self._events(arn, stream, stream.shard(shard), place, self.subscribed_at[arn, shard])

    def _consumer(self, arn):
        if arn not in self.consumers:
            raise Refusal("ResourceNotFoundException", "No such consumer")
        return self.consumers[arn]

    def _events(self, arn, stream, shard, place, started_at):
        quiet_until = 0
        while place and time.monotonic() < started_at + self.subscription_seconds:
            with self.lock:
                self._consumer(arn)
                if self.subscribed_at[arn, shard.id] != started_at:
                    raise Refusal("ResourceInUseException", "Another subscription has taken over")
                event = self.GetRecords({"ShardIterator": self._iterator(stream, shard, *place), "Limit": 10_000})
                iterator = event.pop("NextShardIterator", None)
                place = iterator and json.loads(iterator)[3:5]
                event["ContinuationSequenceNumber"] = place and str(next(self.numbers))
                self.continuations[shard.id, event["ContinuationSequenceNumber"]] = place
            if event["Records"] or not place or time.monotonic() >= quiet_until:
                yield event
                quiet_until = time.monotonic() + self.quiet_event_seconds
            else:
                time.sleep(0.05)


class Http2Exchange:
    """The server's side of a connection with one request. `received` is what has been read from it already."""

    def __init__(self, connection, received):
        self.socket = connection
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="utf-8"))
        self.h2.initiate_connection()
        self.headers, self.body, self.stream = None, b"", None
        self._take(received)
        while not self.stream:
            self._take(self.socket.recv(65536))

    def _take(self, received):
        if not received:
            raise ConnectionResetError
        for event in self.h2.receive_data(received):
            match event:
                case h2.events.RequestReceived():
                    assert not self.headers, "a second request shares the connection"
                    self.headers = dict(event.headers)
                case h2.events.DataReceived():
                    self.body += event.data
                case h2.events.StreamEnded():
                    self.stream = event.stream_id
                case h2.events.StreamReset() | h2.events.ConnectionTerminated():
                    raise ConnectionResetError
        self.socket.sendall(self.h2.data_to_send())

    def start_reply(self, status, date):
        self.h2.send_headers(self.stream, [(":status", str(status)), ("date", date)])

    def send(self, data):
        """Blocks while flow control, HTTP/2's or TCP's, holds it back."""
        data = memoryview(data)
        while data:
            size = min(self.h2.local_flow_control_window(self.stream), self.h2.max_outbound_frame_size)
            if size <= 0 or select.select([self.socket], [], [], 0)[0]:
                self._take(self.socket.recv(65536))
                continue
            self.h2.send_data(self.stream, bytes(data[:size]))
            self.socket.sendall(self.h2.data_to_send())
            data = data[size:]

    def end(self):
        """Waits for the client to close, since closing first could reset the connection before it has read all."""
        self.h2.end_stream(self.stream)
        self.socket.sendall(self.h2.data_to_send())
        while self.socket.recv(65536):
            pass
