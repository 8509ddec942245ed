//! Makes the same events as examples/nexmark/events.cpp. It only prepares one cycle, so it need not be fast.

use crate::digest::{GOLDEN, mix};
use crate::events::{Auction, Bid, EVENTS_PER_MILLISECOND, Event, LONGEST_AUCTION, Person, Shared};

const FIRST_ID: i64 = 1000;
const FIRST_TIME: i64 = 1_436_918_400_000;
const CHOICES: i64 = 4096;
const FIRST_NAMES: [&str; 10] = ["Ada", "Boris", "Chen", "Dolores", "Emeka", "Farah", "Gus", "Hana", "Ivan", "Joy"];
const LAST_NAMES: [&str; 10] = ["Abara", "Berg", "Costa", "Dunn", "Eze", "Fischer", "Gill", "Horvat", "Ito", "Jensen"];
const CITIES: [&str; 10] =
    ["Phoenix", "Los Angeles", "San Francisco", "Boise", "Portland", "Bend", "Redmond", "Seattle", "Kent", "Cheyenne"];
const STATES: [&str; 6] = ["AZ", "CA", "ID", "OR", "WA", "WY"];

/// The text lasts as long as the process.
fn keep(text: impl Into<String>) -> Shared {
    Box::leak(Box::new(text.into()))
}

/// Draws of 16 bits, four from each hash of the event's number and a count.
struct Draws {
    state: u64,
    bits: u64,
    drawn: u32,
}

impl Draws {
    fn new(event: i64) -> Self {
        Self { state: (event as u64 * 8).wrapping_mul(GOLDEN), bits: 0, drawn: 0 }
    }

    fn below(&mut self, limit: i64) -> i64 {
        if self.drawn.is_multiple_of(4) {
            self.state = self.state.wrapping_add(GOLDEN);
            self.bits = mix(self.state);
        } else {
            self.bits >>= 16;
        }
        self.drawn += 1;
        ((self.bits & 0xffff) as i64 * limit) >> 16
    }

    fn one_of(&mut self, words: &[&'static str]) -> &'static str {
        words[self.below(words.len() as i64) as usize]
    }

    fn price(&mut self) -> i64 {
        (100.0 * 10f64.powf(6.0 * self.below(CHOICES) as f64 / CHOICES as f64)).round() as i64
    }

    fn text(&mut self, size: i64) -> Shared {
        let start = self.below(CHOICES);
        keep((start..start + size).map(|at| char::from(b'a' + (mix(at as u64) % 26) as u8)).collect::<String>())
    }

    fn text_between(&mut self, shortest: i64, beyond_longest: i64) -> Shared {
        let size = shortest + self.below(beyond_longest - shortest);
        self.text(size)
    }

    /// Within a fifth of what brings the event to `wanted` bytes.
    fn padding(&mut self, used: usize, wanted: usize) -> Shared {
        let needed = (wanted - used) as i64;
        self.text_between(needed - needed / 5, needed + needed / 5)
    }

    /// One time in `hot_ratio`, any of the `most` newest ids or the next ten. Otherwise `past_hot` after the hot one.
    fn recent(&mut self, newest: i64, most: i64, hot_ratio: i64, past_hot: i64) -> i64 {
        let is_hot = self.below(hot_ratio) > 0;
        let active = most.min(newest + 1);
        let any = newest + 1 - active + self.below(active + 10);
        FIRST_ID + if is_hot { newest / 100 * 100 + past_hot } else { any }
    }
}

/// Of every 50 events, the first is a person, the next three are auctions and the rest are bids.
pub fn generate(event: i64) -> Event {
    let mut draws = Draws::new(event);
    let time = FIRST_TIME + event / EVENTS_PER_MILLISECOND;
    let newest_person = event / 50;
    let newest_auction = newest_person * 3 + (event % 50 - 1).min(2);
    match event % 50 {
        0 => {
            let name = keep(format!("{} {}", draws.one_of(&FIRST_NAMES), draws.one_of(&LAST_NAMES)));
            let email = draws.text(17);
            let credit_card = draws.text(19);
            let city = keep(draws.one_of(&CITIES));
            let state = keep(draws.one_of(&STATES));
            let padding = draws.padding(54 + name.len() + city.len(), 200);
            Event::Person(Person { id: FIRST_ID + newest_person, name, email, credit_card, city, state, time, padding })
        }
        1..=3 => {
            let item = draws.text_between(3, 20);
            let description = draws.text_between(3, 100);
            let initial_bid = draws.price();
            Event::Auction(Auction {
                id: FIRST_ID + newest_auction,
                item,
                description,
                initial_bid,
                reserve: initial_bid + draws.price(),
                time,
                expires: time + 1 + draws.below(LONGEST_AUCTION),
                seller: draws.recent(newest_person, 1000, 4, 0),
                category: 10 + draws.below(5),
                padding: draws.padding(56 + item.len() + description.len(), 500),
            })
        }
        _ => Event::Bid(Bid {
            auction: draws.recent(newest_auction, 101, 2, 0),
            bidder: draws.recent(newest_person, 1000, 4, 1),
            price: draws.price(),
            time,
            padding: draws.padding(32, 100),
        }),
    }
}
