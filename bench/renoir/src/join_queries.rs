//! The queries that join auctions to people or to bids. Only the fields that are needed are shuffled.

use renoir::Stream;
use renoir::operator::Timestamp;
use serde::{Deserialize, Serialize};

use crate::digest::{bits, digest};
use crate::events::{Event, LONGEST_AUCTION};
use crate::keyed::{Of, in_event_time, shuffle, with_state};
use crate::windows::{PERIOD, SIZE, Windowed, fold_windows};

const WATERMARK_INTERVAL: Timestamp = 5_000;
const SELLER_KEPT_FOR: Timestamp = 600_000;

#[derive(Clone, Serialize, Deserialize)]
struct Seller {
    name: String,
    city: String,
    state: String,
}

#[derive(Clone, Serialize, Deserialize)]
enum SellerOrAuction {
    Seller(Seller),
    Auction(i64),
}

#[derive(Clone, Default)]
struct SellerState {
    seller: Option<Seller>,
    waiting: Vec<i64>,
    forget_at: Timestamp,
}

pub fn local_items(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    let by_seller = events.filter_map(|event| match event {
        Event::Person(p) if matches!(p.state.as_str(), "OR" | "ID" | "CA") => {
            let seller = Seller { name: p.name.clone(), city: p.city.clone(), state: p.state.clone() };
            Some((p.id, (p.time, SellerOrAuction::Seller(seller))))
        }
        Event::Auction(a) if a.category == 10 => Some((a.seller, (a.time, SellerOrAuction::Auction(a.id)))),
        _ => None,
    });
    let result =
        |seller: &Seller, auction| digest([bits(&seller.name), bits(&seller.city), bits(&seller.state), auction]);
    // Each watermark visits every key, and this query keeps many.
    let by_seller = in_event_time(by_seller, SELLER_KEPT_FOR / 10, |(_, (time, _))| *time);
    with_state(
        shuffle(by_seller),
        move |state: &mut SellerState, (time, input), out| {
            state.forget_at = time + SELLER_KEPT_FOR;
            match (input, &state.seller) {
                (SellerOrAuction::Seller(seller), _) => {
                    for auction in std::mem::take(&mut state.waiting) {
                        out.emit(result(&seller, auction));
                    }
                    state.seller = Some(seller);
                }
                (SellerOrAuction::Auction(auction), Some(seller)) => out.emit(result(seller, auction)),
                (SellerOrAuction::Auction(auction), None) => state.waiting.push(auction),
            }
        },
        |_, state, watermark, _| watermark <= state.forget_at,
    )
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Offer {
    time: Timestamp,
    price: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Lot {
    seller: i64,
    category: i64,
    reserve: i64,
    expires: Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
enum LotOrOffer {
    Lot(Lot),
    Offer(Offer),
}

#[derive(Clone, Default)]
struct AuctionState {
    lot: Option<Lot>,
    best: Offer,
    early: Vec<Offer>,
    last_moment: Timestamp,
}

impl AuctionState {
    fn open(&mut self, lot: Lot) {
        self.lot = Some(lot);
        self.last_moment = lot.expires - 1;
        for offer in std::mem::take(&mut self.early) {
            self.consider(offer);
        }
    }

    fn consider(&mut self, offer: Offer) {
        let Some(lot) = self.lot else {
            // Its auction is about to come, or is over.
            if self.early.is_empty() {
                self.last_moment = offer.time + LONGEST_AUCTION;
            }
            self.early.push(offer);
            return;
        };
        let is_valid = offer.price >= lot.reserve && offer.time < lot.expires;
        let is_better =
            offer.price > self.best.price || (offer.price == self.best.price && offer.time < self.best.time);
        if is_valid && is_better {
            self.best = offer;
        }
    }
}

/// Each auction that had a valid bid, with the winning one.
fn sold_lots(events: Stream<impl Of<Event>>) -> Stream<impl Of<(Lot, Offer)>> {
    let by_auction = in_event_time(events, WATERMARK_INTERVAL, Event::time).filter_map(|event| match event {
        Event::Auction(a) => {
            let lot = Lot { seller: a.seller, category: a.category, reserve: a.reserve, expires: a.expires };
            Some((a.id, LotOrOffer::Lot(lot)))
        }
        Event::Bid(bid) => Some((bid.auction, LotOrOffer::Offer(Offer { time: bid.time, price: bid.price }))),
        Event::Person(_) => None,
    });
    with_state(
        shuffle(by_auction),
        |state: &mut AuctionState, input, _| match input {
            LotOrOffer::Lot(lot) => state.open(lot),
            LotOrOffer::Offer(offer) => state.consider(offer),
        },
        |_, state, watermark, out| {
            if watermark <= state.last_moment {
                return true;
            }
            if let Some(lot) = state.lot.filter(|_| state.best.price != 0) {
                out.emit_at(state.last_moment, (lot, state.best));
            }
            false
        },
    )
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Mean {
    sum: i64,
    count: i64,
}

impl Mean {
    fn merge(&mut self, other: Mean) {
        self.sum += other.sum;
        self.count += other.count;
    }

    fn rounded(self) -> i64 {
        (self.sum as f64 / self.count as f64).round() as i64
    }
}

pub fn price_by_category(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    let prices = sold_lots(events).map(|(lot, best)| {
        (Windowed::fixed(lot.category, lot.expires - 1, PERIOD), Mean { sum: best.price, count: 1 })
    });
    let parts =
        fold_windows(prices, Mean::merge).flat_map(|(period, part)| period.sliding().map(|window| (window, part)));
    fold_windows(shuffle(parts), Mean::merge)
        .map(|(category, mean)| digest([category.key, mean.rounded(), category.end]))
}

/// It emits a seller's mean after each sale, and once more at the end. Only the last counts as a result.
pub fn price_by_seller(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    let mean_of = |latest: &[Offer]| {
        Mean { sum: latest.iter().map(|offer| offer.price).sum(), count: latest.len() as i64 }.rounded()
    };
    let sales = sold_lots(events).drop_timestamps().map(|(lot, best)| (lot.seller, (lot.seller, best)));
    with_state(
        shuffle(sales),
        move |latest: &mut Vec<Offer>, (seller, best), out| {
            latest.insert(latest.partition_point(|offer| *offer <= best), best);
            if latest.len() > 10 {
                latest.remove(0);
            }
            out.emit((false, seller, mean_of(latest)));
        },
        move |&seller, latest, _, out| {
            out.emit((true, seller, mean_of(latest)));
            false
        },
    )
    .filter_map(|(is_last, seller, mean)| is_last.then(|| digest([seller, mean])))
}

#[derive(Clone, Serialize, Deserialize)]
enum NameOrReserve {
    Name(String),
    Reserve(i64),
}

#[derive(Clone, Default)]
struct Listings {
    name: Option<String>,
    reserves: Vec<i64>,
}

pub fn new_sellers(events: Stream<impl Of<Event>>) -> Stream<impl Of<u64>> {
    let no_bids = events.filter(|event| !matches!(event, Event::Bid(_)));
    let by_person = in_event_time(no_bids, SIZE, Event::time).filter_map(|event| match event {
        Event::Person(p) => Some((Windowed::fixed(p.id, p.time, SIZE), NameOrReserve::Name(p.name.clone()))),
        Event::Auction(a) => Some((Windowed::fixed(a.seller, a.time, SIZE), NameOrReserve::Reserve(a.reserve))),
        Event::Bid(_) => None,
    });
    fold_windows(shuffle(by_person), |listings: &mut Listings, input| match input {
        NameOrReserve::Name(name) => listings.name = Some(name),
        NameOrReserve::Reserve(reserve) => listings.reserves.push(reserve),
    })
    .filter_map(|(person, listings)| Some((person.key, listings.name?, listings.reserves)))
    .flat_map(|(id, name, reserves)| reserves.into_iter().map(move |reserve| digest([id, bits(&name), reserve])))
}
