//! Runs one Nexmark query on Renoir, and prints its rate, how many results it had, and their checksum.
//!
//! Usage: nexmark QUERY EVENTS REPLICAS

mod bid_queries;
mod digest;
mod events;
mod generator;
mod join_queries;
mod keyed;
mod replay;
mod windows;

use std::error::Error;
use std::time::Instant;

use renoir::prelude::StreamOutput;
use renoir::{RuntimeConfig, Stream, StreamContext};
use serde::{Deserialize, Serialize};

use crate::keyed::Of;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Totals {
    results: u64,
    checksum: u64,
}

impl Totals {
    fn merge(&mut self, other: Totals) {
        self.results += other.results;
        self.checksum = self.checksum.wrapping_add(other.checksum);
    }
}

fn add_up(digests: Stream<impl Of<u64>>) -> StreamOutput<Vec<Totals>> {
    let add = |totals: &mut Totals, digest| totals.merge(Totals { results: 1, checksum: digest });
    digests.drop_timestamps().fold_assoc(Totals::default(), add, Totals::merge).collect_vec()
}

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().collect();
    let [_, query, count, replicas] = args.as_slice() else {
        return Err("usage: nexmark QUERY EVENTS REPLICAS".into());
    };
    let count: i64 = count.parse()?;
    let context = StreamContext::new(RuntimeConfig::local(replicas.parse()?)?);
    let events = replay::replay(&context, replay::prepare_cycle(), count);
    let output = match query.as_str() {
        "source" => add_up(bid_queries::sample_source(events)),
        "0" => add_up(bid_queries::pass_through(events)),
        "1" => add_up(bid_queries::convert_currency(events)),
        "2" => add_up(bid_queries::select_auctions(events)),
        "3" => add_up(join_queries::local_items(events)),
        "4" => add_up(join_queries::price_by_category(events)),
        "5" => add_up(bid_queries::hot_items(events)),
        "6" => add_up(join_queries::price_by_seller(events)),
        "7" => add_up(bid_queries::highest_bids(events)),
        "8" => add_up(join_queries::new_sellers(events)),
        "11" => add_up(bid_queries::user_sessions(events)),
        "12" => add_up(bid_queries::bids_by_the_clock(events)),
        _ => return Err("the query must be 0 to 8, 11, 12 or source".into()),
    };
    let start = Instant::now();
    context.execute_blocking();
    let rate = count as f64 / start.elapsed().as_secs_f64();
    let totals = output.get().and_then(|mut all| all.pop()).unwrap_or_default();
    println!("events_per_second={rate:.0} results={} checksum={:016x}", totals.results, totals.checksum);
    Ok(())
}
