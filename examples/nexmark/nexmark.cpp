// Runs one query of the Nexmark benchmark, and prints its rate, how many results it had, and their checksum.
#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include "queries.h"

namespace nexmark {
namespace {

struct Options {
  std::string query = "0";
  std::int64_t events = 10'000'000;
  bool replay = false;

  void declare(mr::Flags& flags) {
    flags.add("query", query, "0 to 8, 11 or 12; or source, for the events alone");
    flags.add("events", events, "How many to generate");
    flags.add("replay", replay, "Repeat a cycle of prepared events, which costs less than generating each");
  }
};

void build(mr::Pipeline& pipeline, const Options& options) {
  const std::map<std::string, Digests (*)(const Events&)> queries{
      {"0", pass_through},      {"1", convert_currency}, {"2", select_auctions},    {"3", local_items},
      {"4", price_by_category}, {"5", hot_items},        {"6", price_by_seller},    {"7", highest_bids},
      {"8", new_sellers},       {"11", user_sessions},   {"12", bids_by_the_clock}, {"source", sample_source}};
  if (!queries.contains(options.query)) throw mr::OptionsError("--query must be 0 to 8, 11, 12 or source");
  if (options.events <= 0) throw mr::OptionsError("--events must be positive");
  const Events events =
      options.replay ? replay_events(pipeline, options.events) : generate_events(pipeline, options.events);
  add_up(queries.at(options.query)(events));
}

}  // namespace
}  // namespace nexmark

int main(int argc, char** argv) {
  const auto start = std::chrono::steady_clock::now();
  std::int64_t events = 0;
  return millrace::run_main<nexmark::Options>(
      argc, argv,
      [&events](millrace::Pipeline& pipeline, const nexmark::Options& options) {
        events = options.events;
        nexmark::build(pipeline, options);
      },
      [&](const millrace::PipelineResult& result) { nexmark::report(result, events, start); });
}
