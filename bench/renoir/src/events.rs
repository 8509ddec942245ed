//! Nexmark's people, auctions and bids.

use renoir::operator::Timestamp;
use serde::{Deserialize, Serialize};

use crate::digest::{bits, digest};

/// A replayed event shares the prepared event's text. Only an event that was decoded has a `String` of its own.
pub type Shared = &'static String;

pub const EVENTS_PER_MILLISECOND: i64 = 10;
pub const LONGEST_AUCTION: Timestamp = 333;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Person<Text = Shared> {
    pub id: i64,
    pub name: Text,
    pub email: Text,
    pub credit_card: Text,
    pub city: Text,
    pub state: Text,
    pub time: Timestamp,
    pub padding: Text,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Auction<Text = Shared> {
    pub id: i64,
    pub item: Text,
    pub description: Text,
    pub initial_bid: i64,
    pub reserve: i64,
    pub time: Timestamp,
    pub expires: Timestamp,
    pub seller: i64,
    pub category: i64,
    pub padding: Text,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Bid<Text = Shared> {
    pub auction: i64,
    pub bidder: i64,
    pub price: i64,
    pub time: Timestamp,
    pub padding: Text,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Event<Text = Shared> {
    Person(Person<Text>),
    Auction(Auction<Text>),
    Bid(Bid<Text>),
}

impl<Text: AsRef<str>> Bid<Text> {
    pub fn digest(&self) -> u64 {
        digest([self.auction, self.bidder, self.price, self.time, bits(&self.padding)])
    }
}

impl<Text: AsRef<str>> Event<Text> {
    pub fn time(&self) -> Timestamp {
        match self {
            Event::Person(person) => person.time,
            Event::Auction(auction) => auction.time,
            Event::Bid(bid) => bid.time,
        }
    }

    pub fn into_bid(self) -> Option<Bid<Text>> {
        match self {
            Event::Bid(bid) => Some(bid),
            _ => None,
        }
    }

    pub fn digest(&self) -> u64 {
        match self {
            Event::Person(p) => digest([
                p.id,
                bits(&p.name),
                bits(&p.email),
                bits(&p.credit_card),
                bits(&p.city),
                bits(&p.state),
                p.time,
                bits(&p.padding),
            ]),
            Event::Auction(a) => digest([
                a.id,
                bits(&a.item),
                bits(&a.description),
                a.initial_bid,
                a.reserve,
                a.time,
                a.expires,
                a.seller,
                a.category,
                bits(&a.padding),
            ]),
            Event::Bid(bid) => bid.digest(),
        }
    }
}
