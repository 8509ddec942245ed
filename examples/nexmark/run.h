// What surrounds a query: the source of its events, and the count and checksum of its results.
#pragma once

#include <millrace/millrace.h>

#include <cstdint>
#include <functional>

#include "events.h"

namespace nexmark {

namespace mr = millrace;

struct Events {
  mr::PCollection<Person> people;
  mr::PCollection<Auction> auctions;
  mr::PCollection<Bid> bids;
};

/// One for each of a query's results: see digest.h.
using Digests = mr::PCollection<std::uint64_t>;

/// Events 0 up to `count`: a stream with a moving watermark, or on another runner without `--streaming` a batch.
Events generate_events(mr::Pipeline& pipeline, std::int64_t count);

/// The same, but the events are one prepared cycle over and over: see replay.h.
Events replay_events(mr::Pipeline& pipeline, std::int64_t count);

/// Sums them up into the job's metrics, which come back from every runner.
void add_up(const Digests& digests);

/// Prints the rate since `start`, and what `add_up` found.
void report(const mr::PipelineResult& result, std::int64_t events, std::chrono::steady_clock::time_point start);

}  // namespace nexmark
