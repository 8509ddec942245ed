//! The queries that join nothing. Each ends by taking its results' digests, and combines before it shuffles.

use std::time::Instant;

use renoir::Stream;
use renoir::operator::{StreamElement, Timestamp};
use serde::{Deserialize, Serialize};

use crate::digest::digest;
use crate::events::{Bid, Event};
use crate::keyed::{Of, in_event_time, shuffle, with_state};
use crate::windows::{PERIOD, SIZE, Windowed, fold_windows};

/// Each watermark visits every key, so there is only one for each block of events.
const WATERMARK_INTERVAL: Timestamp = 10_000;
const SESSION_GAP: Timestamp = 10_000;
const PANE_DELAY: Timestamp = 10_000;

fn timed_bids(events: Stream<impl Of<Event>>) -> Stream<impl Of<Bid>> {
    in_event_time(events.filter_map(Event::into_bid), WATERMARK_INTERVAL, |bid| bid.time)
}

/// The digests of all that are tied for the highest score.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Leaders {
    score: i64,
    digests: Vec<u64>,
}

impl Leaders {
    fn add(&mut self, score: i64, digest: impl FnOnce() -> u64) {
        if score > self.score {
            self.score = score;
            self.digests.clear();
        }
        if score == self.score {
            self.digests.push(digest());
        }
    }

    fn merge(&mut self, other: Leaders) {
        for digest in other.digests {
            self.add(other.score, || digest);
        }
    }
}

fn merge_leaders(of_each_replica: Stream<impl Of<(Windowed<()>, Leaders)>>) -> Stream<impl Of<u64>> {
    fold_windows(shuffle(of_each_replica), Leaders::merge).flat_map(|(_, leaders)| leaders.digests)
}

/// Counts the bids of each key in each `PERIOD`, on the replica that read them.
fn count_in_periods(
    events: Stream<impl Of<Event>>,
    key_of: impl Fn(&Bid) -> i64 + Clone + Send + 'static,
) -> Stream<impl Of<(Windowed<i64>, i64)>> {
    let keys = timed_bids(events).map(move |bid| (Windowed::fixed(key_of(&bid), bid.time, PERIOD), ()));
    fold_windows(keys, |count: &mut i64, ()| *count += 1)
}

pub fn sample_source(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    events.filter(|event| event.time() % 1024 == 0).map(|event| event.digest())
}

/// Renoir sends elements between machines with this library and configuration.
pub fn pass_through(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    let config = bincode::config::standard();
    let mut bytes = Vec::new();
    events.rich_map_custom(move |mut input| {
        input.next().map(|event| {
            bytes.clear();
            bincode::serde::encode_into_std_write(event, &mut bytes, config).expect("a vector takes any event");
            let (copy, _): (Event<String>, _) =
                bincode::serde::decode_from_slice(&bytes, config).expect("these bytes are an event");
            copy.digest()
        })
    })
}

pub fn convert_currency(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    events.filter_map(Event::into_bid).map(|bid| Bid { price: bid.price * 89 / 100, ..bid }).map(|bid| bid.digest())
}

pub fn select_auctions(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    events.filter_map(Event::into_bid).filter(|bid| bid.auction % 123 == 0).map(|bid| digest([bid.auction, bid.price]))
}

pub fn hot_items(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    let parts = count_in_periods(events, |bid| bid.auction)
        .flat_map(|(period, bids)| period.sliding().map(|window| (window, bids)));
    let counts = fold_windows(shuffle(parts), |total: &mut i64, bids| *total += bids)
        .map(|(auction, bids)| (Windowed { key: (), end: auction.end }, (auction, bids)));
    merge_leaders(fold_windows(counts, |leaders: &mut Leaders, (auction, bids)| {
        leaders.add(bids, || digest([auction.key, bids, auction.end]));
    }))
}

/// Renoir has no side inputs, so bids need not wait: it keeps only the highest.
pub fn highest_bids(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    let bids = timed_bids(events).map(|bid| (Windowed::fixed((), bid.time, SIZE), bid));
    merge_leaders(fold_windows(bids, |leaders: &mut Leaders, bid| leaders.add(bid.price, || bid.digest())))
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Session {
    start: Timestamp,
    end: Timestamp,
    bids: i64,
}

impl Session {
    fn overlaps(&self, other: &Session) -> bool {
        self.start < other.end && other.start < self.end
    }

    fn merged(self, other: Session) -> Session {
        Session { start: self.start.min(other.start), end: self.end.max(other.end), bids: self.bids + other.bids }
    }
}

/// Renoir's own sessions are in processing time. No session reaches the count of Beam's trigger, so that is left out.
pub fn user_sessions(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    // A bidder's bids within a window as long as the gap all belong to one session.
    let bids = timed_bids(events).map(|bid| (Windowed::fixed(bid.bidder, bid.time, SESSION_GAP), bid.time));
    let pieces = fold_windows(bids, |piece: &mut Option<Session>, time| {
        let bid = Session { start: time, end: time + SESSION_GAP, bids: 1 };
        *piece = Some(piece.map_or(bid, |piece| piece.merged(bid)));
    })
    .filter_map(|(bidder, piece)| Some((bidder.key, piece?)));
    with_state(
        shuffle(pieces),
        |sessions: &mut Vec<Session>, piece: Session, _| {
            let merged = sessions.extract_if(.., |session| session.overlaps(&piece)).fold(piece, Session::merged);
            sessions.push(merged);
        },
        |&bidder, sessions, watermark, out| {
            // A piece is sent only when its window ends, so it may come up to a gap after its first bid.
            for session in sessions.extract_if(.., |session| session.end + SESSION_GAP <= watermark) {
                out.emit(digest([bidder, session.bids, session.end]));
            }
            !sessions.is_empty()
        },
    )
}

#[derive(Clone, Default)]
struct Pane {
    due: Option<Timestamp>,
    bids: i64,
}

/// Renoir's own windows of processing time read the clock for each element and key. Here the watermark becomes a
/// clock that ticks once a second.
pub fn bids_by_the_clock(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    let start = Instant::now();
    let mut now = 0;
    let counts = count_in_periods(events, |bid| bid.bidder).rich_map_custom(move |mut input| match input.next() {
        StreamElement::Watermark(_) => {
            now = start.elapsed().as_secs() as Timestamp * 1000;
            StreamElement::Watermark(now)
        }
        element => element.map(|(bidder, bids)| (bidder.key, (now, bids))),
    });
    with_state(
        shuffle(counts),
        |pane: &mut Pane, (arrival, bids), _| {
            pane.due.get_or_insert(arrival + PANE_DELAY);
            pane.bids += bids;
        },
        |&bidder, pane, now, out| {
            let is_open = pane.due.is_some_and(|due| now < due);
            if !is_open {
                out.emit(digest([bidder]).wrapping_mul(pane.bids as u64));
            }
            is_open
        },
    )
}
