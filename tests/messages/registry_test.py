"""Confluent's wire format against Confluent's own serializers and a real registry, which is also made to misbehave."""

import base64
import http.client
import http.server
import json
import random
import threading
import urllib.parse
import uuid
from dataclasses import dataclass

import events
import random_avro
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from random_protos import RandomProto

import local_registry
import processes
from servers import free_port

BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}
LOOK_UP, LATEST = "--choice=1", "--choice=2"


def context(topic):
    return SerializationContext(topic, MessageField.VALUE)


@dataclass
class Front:
    """Stands before the registry. `answer` may give a status and a body of its own, or another path to ask for."""

    registry: str
    answer: object = None
    port: int = 0

    def __enter__(self):
        front, target = self, urllib.parse.urlsplit(self.registry)
        self.requests = []

        class Handler(http.server.BaseHTTPRequestHandler):
            def respond(self):
                front.requests.append(self.path)
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = (front.answer and front.answer(self)) or self.path
                if isinstance(answer, str):
                    onward = http.client.HTTPConnection(target.netloc)
                    onward.request(self.command, target.path + answer, body, {"Content-Type": "application/json"})
                    response = onward.getresponse()
                    answer = response.status, response.read().decode()
                    onward.close()
                self.send_response(answer[0])
                self.send_header("Content-Length", len(answer[1].encode()))
                self.end_headers()
                self.wfile.write(answer[1].encode())

            do_GET = do_POST = respond

            def log_message(self, *_):
                pass

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", self.port), Handler)
        threading.Thread(target=self.server.serve_forever, args=(0.02,)).start()
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()


class Registry(events.ConversionTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.url = local_registry.start_registry(cls.servers)
        cls.flag = f"--registry={cls.url}"
        cls.client = SchemaRegistryClient({"url": cls.url})

    def avro_messages(self, seed, topic, count=10):
        made = random_avro.RandomSchema(random.Random(seed), for_writing=False)
        wanted, stored = made.rows(count)
        serialize = AvroSerializer(self.client, json.dumps(made.schema), conf=BY_TOPIC)
        return wanted, [serialize(row, context(topic)) for row in stored]

    def test_reads_a_topic_whose_avro_schema_changes_and_fetches_each_schema_once(self):
        versions = [self.avro_messages(seed, "changing") for seed in range(12)]
        messages = [message for _, messages in versions for message in messages]
        random.Random(1).shuffle(messages)
        with Front(self.url) as front:
            found = self.decode("avro", messages, f"--registry={front.url}/", "--workers=1")
        self.assertCountEqual(found, [event for wanted, _ in versions for event in wanted])
        self.assertEqual(len(front.requests), 12)

    def test_confluent_reads_the_avro_that_is_written(self):
        deserialize = AvroDeserializer(self.client, conf=BY_TOPIC)
        for seed in range(6):
            made = random_avro.RandomSchema(random.Random(seed), for_writing=True)
            given, stored = made.rows(10)
            flags = [self.flag, f"--subject=out/{seed} é-value"]
            own = f"--schema={self.put('schema.avsc', json.dumps(made.schema))}"
            messages = self.encode("avro", given, *flags, own)
            self.assertEqual([deserialize(each, context("out")) for each in messages], stored)
            self.assertEqual(self.encode("avro", given, *flags, own, LOOK_UP), messages)
            self.assertEqual(self.encode("avro", given, *flags, LATEST), messages)
        given = [events.random_event(random.Random(1), 0)]
        [message] = self.encode("avro", given, self.flag, "--subject=derived-value")
        self.assertEqual([deserialize(message, context("derived"))], given)

    def test_follows_avros_references(self):
        self.client.register_schema("place", Schema(json.dumps(random_avro.PLACE), "AVRO"))
        made = random_avro.RandomSchema(random.Random(3), for_writing=True)
        text = json.dumps(made.schema).replace(json.dumps(random_avro.PLACE), '"geo.Place"')
        self.assertNotIn("height", text)
        serialize = AvroSerializer(
            self.client, Schema(text, "AVRO", [SchemaReference("geo.Place", "place", 1)]), conf=BY_TOPIC
        )
        wanted, stored = made.rows(10)
        self.assertEqual(self.decode("avro", [serialize(row, context("refers")) for row in stored], self.flag), wanted)
        messages = self.encode("avro", wanted, self.flag, "--subject=refers-value", LATEST)
        self.assertEqual(self.decode("avro", messages, self.flag), wanted)

    def test_reads_the_protobuf_that_confluent_writes(self):
        for seed in range(4):
            made = RandomProto(random.Random(seed), for_writing=False)
            flags = made.compile(self.scratch)
            wanted, stored = made.rows(10)
            serialize = ProtobufSerializer(made.kind, self.client, BY_TOPIC)
            messages = [serialize(row, context(f"proto{seed}")) for row in stored]
            self.assertEqual(self.decode("protobuf", messages, self.flag), wanted)
            self.assertEqual(self.decode("protobuf", messages, self.flag, *flags), wanted)

        # The index 0 is that of Part, and no message has the index 9.
        others = [
            messages[0][:5] + b"\x00",
            messages[0][:5] + b"\x02\x12",
            self.avro_messages(0, "mixed")[1][0][:5] + b"\0",
        ]
        self.start("protobuf", self.put_messages(others), self.flag, *flags).ends(0)
        causes = ["its type is shop.Part, and not shop.Event", "no message at the indexes [9]", "not valid"]
        for failure, cause in zip(self.failures(), causes, strict=True):
            self.assertIn(cause, failure)

    def test_confluent_reads_the_protobuf_that_is_written(self):
        for seed in range(4):
            made = RandomProto(random.Random(seed), for_writing=True)
            flags = [*made.compile(self.scratch), self.flag, f"--subject=written{seed}-value"]
            given, stored = made.rows(10)
            messages = self.encode("protobuf", given, *flags)
            registered = self.client.get_schema(int.from_bytes(messages[0][1:5]))
            self.assertEqual(registered.schema_str, made.text)
            self.assertEqual([reference.name for reference in registered.references], ["geo.proto"])

            # Confluent's client asks for compiled files, which this version of Apicurio does not give.
            def compiled(request, file=made.kind.DESCRIPTOR.file):
                is_import = "geo.proto" in request.path
                text = base64.b64encode((file.dependencies[0] if is_import else file).serialized_pb).decode()
                references = [] if is_import else [each.to_dict() for each in registered.references]  # noqa: B023
                return 200, json.dumps({"schema": text, "schemaType": "PROTOBUF", "references": references})

            with Front(self.url, compiled) as front, SchemaRegistryClient({"url": front.url}) as client:
                deserialize = ProtobufDeserializer(made.kind, BY_TOPIC, client)
                self.assertEqual([deserialize(each, context("written")) for each in messages], stored)
            self.assertEqual(self.decode("protobuf", messages, self.flag), given)
            self.assertEqual(self.encode("protobuf", given, *flags, LOOK_UP), messages)
            self.assertEqual(self.encode("protobuf", given, *flags[-2:], "--message=shop.Event", LATEST), messages)

    def test_takes_a_guid_from_the_header(self):
        wanted, messages = self.avro_messages(1, "guids")
        guid = uuid.UUID(int=2**127 + 5)
        path = self.put_messages([each[5:] for each in messages], header=b"\x01" + guid.bytes)
        paths = {f"/schemas/guids/{guid}": f"/schemas/ids/{int.from_bytes(messages[0][1:5])}"}
        with Front(self.url, lambda request: paths[request.path]) as front:
            self.assertEqual(self.read("avro", path, f"--registry={front.url}"), wanted)
        # This registry knows nothing of GUIDs, which is no fault of the messages.
        self.start("avro", path, self.flag).ends(1, f"/schemas/guids/{guid} with the status 404")

    def test_only_bad_messages_go_to_the_failure_output(self):
        wanted, messages = self.avro_messages(2, "bad", count=1)
        bad = [b"{}", b"\x00\x00\x10\x00\x00", b"\x00\xff\xff\xff\xff", messages[0] + b"!", messages[0][:9]]
        self.start("avro", self.put_messages(bad + messages), self.flag).ends(0)
        self.assertEqual(self.events(), wanted)
        causes = [
            "does not start with a zero",
            "schema 1048576: the registry at",
            "does not start",
            "left over",
            "field",
        ]
        for offset, (failure, cause) in enumerate(zip(self.failures(), causes, strict=True)):
            self.assertIn(f'topic "events", partition 0, offset {offset}: ', failure)
            self.assertIn(cause, failure)

    def test_a_registry_that_is_down_or_behind_holds_the_job(self):
        wanted, messages = self.avro_messages(3, "held")
        port = free_port()
        job = self.start("avro", self.put_messages(messages), f"--registry=http://127.0.0.1:{port}", "--workers=1")
        self.until("warning", lambda: "waiting for the schema registry" in job.said(), job)
        troubles = [(404, '{"error_code": 40403, "message": "not yet"}'), (429, ""), (503, "<html>")]
        with Front(self.url, lambda _: troubles and troubles.pop(), port):
            job.ends(0)
        self.assertEqual((self.events(), self.failures(), troubles), (wanted, [], []))

    def test_a_job_that_waits_for_the_registry_can_be_cancelled(self):
        given = self.put_events([events.random_event(random.Random(1), 0)])
        job = self.start("json", given, "--to=avro", "--subject=s", f"--registry=http://127.0.0.1:{free_port()}")
        self.until("warning", lambda: "waiting for the schema registry" in job.said(), job)
        job.process.terminate()
        job.ends(143)
        self.assertEqual(self.failures(), [])

    def test_credentials_are_sent_and_never_shown(self):
        wanted, messages = self.avro_messages(4, "secret")
        path = self.put_messages(messages)
        accepted = ["Basic " + base64.b64encode(b"ann:hunter2").decode(), "Bearer hunter3"]

        def check(request):
            given = request.headers.get("Authorization")
            return None if given in accepted else (401, json.dumps({"error_code": 401, "message": f"not {given}"}))

        with Front(self.url, check) as front:
            flag = f"--registry={front.url}"
            for secret in ("--registry_login=ann:hunter2", "--registry_token=hunter3"):
                self.assertEqual(self.read("avro", path, flag, secret), wanted)
            self.start("avro", path, flag, MILLRACE_REGISTRY_TOKEN="hunter4").ends(1, "status 401", "--registry_login")
            self.start("avro", path, flag, "--registry_token=hunter5\nX: y").ends(1)
            self.start("avro", path, flag.replace("//", "//ann:hunter2@")).ends(1, "give a login as --registry_login")
        self.assertNotIn("hunter", "".join(job.said() for job in self.jobs))

    def test_a_fault_of_the_settings_stops_the_job_and_blames_no_message(self):
        path = self.put_messages(self.avro_messages(5, "settings")[1])
        self.start("avro", path, self.flag.replace("/v6", "")).ends(1, "status 404")
        with Front(self.url, lambda _: (200, "<html>")) as front:
            self.start("avro", path, f"--registry={front.url}").ends(1, "check its URL")

        given = [self.put_events([events.random_event(random.Random(1), 0)]), "--to=avro", self.flag]
        self.start("json", *given).ends(1, "set the format's subject")
        self.start("json", *given, "--subject=new", LOOK_UP).ends(1, "register the schema under that subject")
        self.client.register_schema("strict", Schema(json.dumps(random_avro.record("Row", id="long")), "AVRO"))
        self.client.set_compatibility("strict", "BACKWARD")
        self.start("json", *given, "--subject=strict").ends(1, "not compatible with the subject's earlier ones")
        self.start("json", *given, "--subject=strict", LATEST).ends(1, 'field "name": the schema has no such field')
        self.assertEqual(self.failures(), [])


if __name__ == "__main__":
    processes.main(local_registry.apicurio)
