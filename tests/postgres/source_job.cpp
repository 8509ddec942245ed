// Reads a table, a query or a table's changes, and writes what it gets to another table.
#include <millrace/millrace.h>

#include <atomic>
#include <iostream>
#include <thread>

#include "rows.h"

namespace trials {
namespace {

using namespace std::chrono_literals;
using ItemChange = mr::postgres::Change<Item>;

struct Options {
  std::string url;
  std::string trial = "items";
  std::string table = "items";
  std::string query;
  std::int64_t least = 0;
  std::string text;
  std::optional<std::string> split_by;
  std::string slot = "items";
  bool diverts = false;
  bool is_slow = false;
  bool counts = false;
  bool drains = false;

  void declare(mr::Flags& flags) {
    flags.add("url", url, "Of the database");
    flags.add("trial", trial, "One of items, everything and changes");
    flags.add("table", table, "To read");
    flags.add("query", query, "To read in place of the table");
    flags.add("least", least, "The query's $1");
    flags.add("text", text, "The query's $2");
    flags.add("split_by", split_by, "An integer column");
    flags.add("slot", slot, "For changes");
    flags.add("diverts", diverts, "Print the rows that do not fit, and go on");
    flags.add("slow", is_slow, "Take a while over the changes");
    flags.add("counts", counts, "Print how many changes each second has, once it is over");
    flags.add("drains", drains, "Drain the job at its first change");
  }
};

std::atomic<bool> has_seen_change = false;

struct LoggedChange {
  std::int64_t position = 0;  ///< The order in which the changes came.
  int kind = 0;
  std::optional<std::int64_t> old_id;
  std::optional<std::int64_t> old_version;
  std::optional<std::int64_t> id;
  std::optional<std::int64_t> version;
  std::optional<std::string> note;
  std::uint64_t lsn = 0;
  mr::Timestamp committed_at;
  mr::Timestamp stamp;
};

struct LogChanges {
  struct State {
    mr::ValueState<std::int64_t> count{"count"};
  };

  void process(const mr::KV<int, ItemChange>& input, mr::Timestamp stamp, State& state,
               mr::Output<LoggedChange>& out) const {
    has_seen_change = true;
    const ItemChange& change = input.value;
    LoggedChange logged{state.count.edit()++, static_cast<int>(change.kind), {},   {}, {}, {}, {},
                        change.lsn,           change.committed_at,           stamp};
    if (change.before) {
      logged.old_id = change.before->id;
      logged.old_version = change.before->version;
    }
    if (change.after) {
      logged.id = change.after->id;
      logged.version = change.after->version;
      logged.note = change.after->note;
    }
    if (is_slow && logged.position % 20 == 0) std::this_thread::sleep_for(1ms);
    out.emit(std::move(logged));
  }

  bool is_slow;
};

template <class Source>
auto start_from(mr::Pipeline& p, const Source& source, bool diverts) {
  if (!diverts) return p | source;
  const auto [rows, failures] = p | source.with_failures();
  failures | mr::ParDo([](const mr::Failure<mr::BadInput>& failure) {
    std::cout << failure.message + "\n" << std::flush;
  });
  return rows;
}

void log_changes(mr::Pipeline& p, const Options& options) {
  const auto source = mr::PostgresIO::changes<Item>(options.url, options.table, options.slot).with_publication("shop");
  const mr::PCollection<ItemChange> changes = start_from(p, source, options.diverts);
  changes | mr::WithKeys([](const ItemChange&) { return 0; }) | mr::ParDo(LogChanges{options.is_slow}) |
      mr::PostgresIO::write(options.url, "log");
  if (!options.counts) return;
  changes | mr::WindowInto(mr::FixedWindows(1s)) | mr::Count::globally().without_defaults() |
      mr::ParDo([](std::int64_t count) { std::cout << std::to_string(count) + "\n"
                                                   << std::flush; });
}

void build(mr::Pipeline& p, const Options& options) {
  const mr::postgres::Write write = mr::PostgresIO::write(options.url, "copied");
  if (options.trial == "changes") {
    log_changes(p, options);
  } else if (options.trial == "everything") {
    start_from(p, mr::PostgresIO::read<Everything>(options.url, options.table), options.diverts) | write;
  } else {
    auto read = options.query.empty()
                    ? mr::PostgresIO::read<Item>(options.url, options.table)
                    : mr::PostgresIO::query<Item>(options.url, options.query, std::tuple(options.least, options.text));
    if (options.split_by) read = read.split_by(*options.split_by);
    start_from(p, read, options.diverts) | write;
  }
}

int run(int argc, char** argv) {
  const auto options = mr::PipelineOptions::from_args<Options>(argc, argv);
  if (!options.as<Options>().drains) return mr::run_main<Options>(argc, argv, build);
  mr::Pipeline p(options);
  build(p, options.as<Options>());
  mr::PipelineResult job = p.run();
  while (!has_seen_change && job.wait_until_finish(1ms) == mr::JobState::kRunning) continue;
  job.drain();
  return job.wait_until_finish() == mr::JobState::kDrained ? 0 : 1;
}

}  // namespace
}  // namespace trials

int main(int argc, char** argv) try { return trials::run(argc, argv); } catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
