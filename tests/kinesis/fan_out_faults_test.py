"""Subscriptions that fail, are garbled or fall silent."""

import threading

import consumers
import processes
from fake_fan_out import event_frame, frame
from fake_kinesis import Refusal
from gateway import HangUp


def refuse(name):
    def spoil(event):
        raise Refusal(name, "for the test")

    return spoil


def hang_up(event):
    raise HangUp


def with_wrong_data(event):
    """Only the checksum at the message's end shows the damage."""
    return event_frame(event).replace(b'"Data": "a', b'"Data": "b')


class Faults(consumers.FanOutTest):
    def test_each_fault_in_a_subscription_loses_and_repeats_nothing(self):
        faults = [
            *map(refuse, ["InternalFailureException", "KMSThrottlingException", "KMSDisabledException"]),
            *map(refuse, ["ResourceNotFoundException", "ResourceInUseException"]),
            hang_up,
            with_wrong_data,
            lambda event: frame({":message-type": "error", ":error-code": "Odd", ":error-message": "odd"}, b""),
            lambda event: frame({":message-type": "event", ":event-type": "SubscribeToShardEvent"}, b'{"Records": ['),
            lambda event: b"<html>This is no event stream.</html>",
            lambda event: event_frame({}, "SomeNewEvent") + event_frame(event),
            # This is no end, since it names no children.
            lambda event: event_frame({**event, "ContinuationSequenceNumber": None}),
        ]
        self.create(len(faults))
        unused = {shard.id: fault for shard, fault in zip(self.stream.shards, faults, strict=True)}
        self.put(500, keys=250)
        job = self.job("tail").start()
        self.await_output(job)

        def spoil(call, event):
            return unused.pop(call.shard)(event) if event["Records"] and call.shard in unused else None

        self.gateway.on_event = spoil
        self.put(500, keys=250)
        self.await_output(job)
        self.put(500, keys=250)
        self.finish(job)
        self.assertEqual(unused, {})
        self.assertEqual(len(self.subscriptions()), 2 * len(faults) - 1)
        self.assertNotIn("SHARD_END", [row["checkpoint"] for row in self.rows().values()])
        self.assertIn("needs a consumer_name of its own", job.said())

    def test_a_closed_shard_ends_only_with_its_children(self):
        self.create(1)
        self.put(10)
        self.stream.split(0)
        self.put(10)
        self.gateway.on_event = lambda call, event: event_frame({**event, "ChildShards": []})
        job = self.job("tail").start()
        self.until("more tries", lambda: len(self.subscriptions(0)) >= 3, job)
        self.assertEqual(self.subscriptions(), self.subscriptions(0))
        self.gateway.heal()
        self.finish(job)

    def start_counting(self):
        """Returns the job, and the subscriptions of its two shards."""
        self.create(2)
        job = self.job("windows").start()
        self.until("events", lambda: sum(len(call.events) > 1 for call in self.subscriptions()) == 2, job)
        return job, self.subscriptions(0)[0], self.subscriptions(1)[0]

    def test_a_silent_connection_holds_the_watermark_until_it_is_replaced(self):
        job, silent, _ = self.start_counting()
        is_silent, is_over = threading.Event(), threading.Event()
        self.addCleanup(is_over.set)

        def fall_silent(call, event):
            if call is silent:
                is_silent.set()
                is_over.wait()

        self.gateway.on_event = fall_silent
        self.until("silence", is_silent.is_set, job)
        self.put(40)
        self.assert_counts_by_window(job)
        self.assertEqual([len(self.subscriptions(shard)) for shard in (0, 1)], [2, 1])

    def test_empty_events_that_were_held_up_do_not_move_the_watermark_past_the_records_behind_them(self):
        job, delayed, other = self.start_counting()

        def await_other_events(count):
            enough = len(other.events) + count
            self.until("the other shard's events", lambda: len(other.events) >= enough)

        def hold_up(call, event):
            if call is delayed and not self.sent:
                self.put(40)
                # That is well over the 2 s that the watermark stays behind in any case.
                await_other_events(10)
                return 3 * event_frame(event)
            if call is delayed and event["Records"]:
                await_other_events(2)
            return None

        self.gateway.on_event = hold_up
        self.until("records", lambda: len(self.stream.records()) == 40, job)
        self.assert_counts_by_window(job)
        self.assertEqual(len(self.subscriptions()), 2)

    @processes.slow
    def test_records_that_expire_during_an_outage_are_reported(self):
        self.create(1)
        self.put(10)
        job = self.job("tail").start()
        self.await_output(job)

        def fail(call, event=None):
            if call.operation == "SubscribeToShard":
                raise Refusal("InternalFailureException", status=500)

        self.gateway.before = self.gateway.on_event = fail
        self.await_calls("SubscribeToShard", 1, job)
        self.stream.put("lost", "lost:0")
        self.kinesis.ahead += 25 * 3600
        self.put(10)
        self.await_calls("ListShards", 3, job)
        self.gateway.heal()
        job.ends(1, "may have expired unread")
        self.finish(job.start("--accept_lost_records"))


if __name__ == "__main__":
    consumers.main()
