//! Replays a cycle of prepared events, as examples/nexmark/replay.h does.

use renoir::operator::Operator;
use renoir::{BatchMode, Stream, StreamContext};

use crate::events::{Auction, Bid, EVENTS_PER_MILLISECOND, Event, Person};
use crate::generator::generate;

const EVENTS_PER_CYCLE: i64 = 20_000;
const EVENTS_PER_BLOCK: i64 = 100_000;
const FIRST_PREPARED: i64 = 100_000;
const BATCH_SIZE: usize = 4096;

pub fn prepare_cycle() -> &'static [Event] {
    (FIRST_PREPARED..FIRST_PREPARED + EVENTS_PER_CYCLE).map(generate).collect::<Vec<_>>().leak()
}

#[inline(always)]
fn shifted(prepared: &Event, cycles: i64) -> Event {
    let people = cycles * (EVENTS_PER_CYCLE / 50);
    let auctions = 3 * people;
    let time = cycles * (EVENTS_PER_CYCLE / EVENTS_PER_MILLISECOND);
    match *prepared {
        Event::Person(p) => Event::Person(Person { id: p.id + people, time: p.time + time, ..p }),
        Event::Auction(a) => Event::Auction(Auction {
            id: a.id + auctions,
            time: a.time + time,
            expires: a.expires + time,
            seller: a.seller + people,
            ..a
        }),
        Event::Bid(b) => {
            Event::Bid(Bid { auction: b.auction + auctions, bidder: b.bidder + people, time: b.time + time, ..b })
        }
    }
}

/// Events 0 up to `count`. The replicas take blocks of them in turn.
pub fn replay(
    context: &StreamContext,
    cycle: &'static [Event],
    count: i64,
) -> Stream<impl Operator<Out = Event> + use<>> {
    let events_of_replica = move |replica: u64, replicas: u64| {
        (0..count)
            .step_by(EVENTS_PER_CYCLE as usize)
            .filter(move |first| (first / EVENTS_PER_BLOCK) as u64 % replicas == replica)
            .flat_map(move |first| {
                let cycles = (first - FIRST_PREPARED) / EVENTS_PER_CYCLE;
                cycle[..EVENTS_PER_CYCLE.min(count - first) as usize].iter().map(move |prepared| (prepared, cycles))
            })
    };
    // As a step of its own, the shift is compiled into the query, which then copies only the fields that it reads.
    context
        .stream_par_iter(events_of_replica)
        .batch_mode(BatchMode::fixed(BATCH_SIZE))
        .map(|(prepared, cycles)| shifted(prepared, cycles))
}
