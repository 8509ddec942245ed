#include "millrace/postgres/read.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <atomic>
#include <random>

#include "connectors/postgres/row_reader.h"
#include "connectors/postgres/snapshot.h"
#include "connectors/postgres/steps.h"
#include "millrace/base/hash.h"
#include "millrace/base/log.h"
#include "millrace/transforms/sources.h"
#include "millrace/transforms/views.h"

// A snapshot dies with its connection, so a read cannot go on after a crash of either side. It starts again instead,
// as a new attempt. Blocks wait in the runner, marked with their attempt, and only those of the attempt that is
// completed go on. So no later step sees rows of two snapshots, or any row twice.
namespace millrace::postgres {
namespace {

struct ReadSource {
  ReadSource(ReadSettings given, const formats::ValueType& type)
      : settings(std::move(given)), address(settings.url), row(type) {
    shapes_of(row);
    require_connections(settings.connections);
    if (!settings.is_query) quote_table(settings.table_or_query);
    if (settings.split_column) quote_name(*settings.split_column);
  }

  const ReadSettings settings;
  const Address address;
  const formats::ValueType& row;

  FeedSlot feeds;
  // The present feed belongs to this attempt, and has given so many blocks.
  std::atomic<std::uint64_t> attempt = 0;
  std::atomic<std::uint64_t> blocks = 0;
};

std::string as_subquery(std::string_view query) {
  query = absl::StripTrailingAsciiWhitespace(query);
  if (query.ends_with(';')) query.remove_suffix(1);
  // The line break ends any comment.
  return fmt::format("({}\n) AS query", query);
}

/// Checks the struct against the columns, and cuts the read into pieces. The session then has a lock on each table.
std::vector<Statement> plan_read(Session& session, const ReadSource& source) {
  const ReadSettings& settings = source.settings;
  std::optional<Table> table;
  if (!settings.is_query) table = Table::find(session, settings.table_or_query);
  const std::string from = table ? table->name : as_subquery(settings.table_or_query);
  const RowReader reader(source.row, table ? table->columns : session.prepare("", "SELECT * FROM " + from),
                         settings.describe());

  std::vector<std::string> wanted = reader.columns_used();
  if (settings.split_column) {
    const auto column = std::ranges::find(reader.columns(), *settings.split_column, &Column::name);
    if (column == reader.columns().end() || !is_integer(*column))
      throw FatalError(
          fmt::format("{} has no integer column {:?} to split by", settings.describe(), *settings.split_column));
    if (std::ranges::find(wanted, column->name) == wanted.end()) wanted.push_back(column->name);
  }
  const Statement whole{fmt::format("SELECT {} FROM {}", quote_names(wanted), from), settings.parameters};
  session.run(whole.sql + " LIMIT 0", whole.parameters);

  if (settings.split_column) return split_by_column(session, whole, *settings.split_column, settings.connections);
  if (table && table->is_stored) return split_by_pages(session, *table, whole.sql, settings.connections);
  return {whole};
}

void fetch_snapshot(const ReadSource& source, Feed& feed) {
  try {
    Session session(source.address);
    session.lift_time_limits();
    // The locks must come before the snapshot, to which a table that was rewritten after it would look empty. At this
    // level of isolation, each statement has a new snapshot.
    session.run_script("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY");
    const std::vector<Statement> pieces = plan_read(session, source);
    const std::string snapshot = session.run("SELECT pg_export_snapshot()").text(0);
    copy_snapshot(source.address, snapshot, pieces, source.settings.connections, {}, feed);
  } catch (const ServerError& error) {
    throw FatalError(fmt::format("cannot read {}: {}", source.settings.describe(), error.what()));
  }
}

using BlockOfAttempt = KV<std::uint64_t, RowBlock>;

struct FetchSnapshot {
  static constexpr bool kPlacesItsErrors = true;

  struct Cursor {
    std::uint64_t attempt = 0;
    std::uint64_t blocks = 0;
  };

  static Cursor initial_restriction(const Bytes&) { return {}; }

  Continuation process(const Bytes&, CursorTracker<Cursor>& tracker, MultiOutput& out) const {
    Cursor& cursor = tracker.cursor();
    const std::shared_ptr<Feed> feed = feed_for(cursor);
    try {
      while (std::optional<Feed::Item> item = feed->pop()) {
        source->blocks = ++cursor.blocks;
        out[blocks].emit({cursor.attempt, std::move(item->block)});
        if (tracker.should_yield()) return Continuation::resume();
      }
    } catch (const ServiceUnavailable& error) {
      return source->feeds.try_again_after(error);
    }
    if (!feed->has_ended()) return source->feeds.await_news();
    source->feeds.clear();
    out[completed].emit(cursor.attempt);
    return Continuation::done();
  }

  /// Starts a new attempt unless this process has a feed that is exactly where the cursor is.
  std::shared_ptr<Feed> feed_for(Cursor& cursor) const {
    std::shared_ptr<Feed> feed = source->feeds.get();
    if (feed && source->attempt == cursor.attempt && source->blocks == cursor.blocks) return feed;
    if (cursor.blocks > 0) {
      log(LogLevel::kWarning, fmt::format("the read of {} was cut short, so it starts again from a new snapshot",
                                          source->settings.describe()));
    }
    std::random_device random;
    cursor = {std::uniform_int_distribution<std::uint64_t>()(random)};
    source->attempt = cursor.attempt;
    source->blocks = 0;
    return source->feeds.start([&shared = *source](Feed& own) { fetch_snapshot(shared, own); });
  }

  std::shared_ptr<ReadSource> source;
  TupleTag<BlockOfAttempt> blocks{"blocks"};
  TupleTag<std::uint64_t> completed{"completed"};
};

struct KeepCompletedAttempt {
  static void process(BlockOfAttempt&& block, const std::uint64_t& completed, Output<RowBlock>& out) {
    if (block.key == completed) out.emit(std::move(block.value));
  }
};

SourceIdentity identity_of(const ReadSettings& settings) {
  if (!settings.is_query) return {.kind = "postgres", .settings = {{"table", settings.table_or_query}}};
  // The values may be private, so only their hash is stored.
  std::uint64_t values = 0;
  for (const std::optional<std::string>& value : settings.parameters)
    values = detail::hash_combine(values, value ? detail::hash_bytes(*value) : 0);
  return {.kind = "postgres",
          .settings = {{"query", settings.table_or_query}, {"parameters", fmt::format("{:016x}", values)}}};
}

}  // namespace

std::string ReadSettings::describe() const {
  return is_query ? fmt::format("the query {:?}", table_or_query) : "the table " + table_or_query;
}

PCollection<RowBlock> read_blocks(const PBegin& pipeline, const ReadSettings& settings, const detail::ValueType& row) {
  graph::Builder& builder = builder_of(pipeline);
  const FetchSnapshot fetch{build_or_refuse(builder, [&] { return std::make_shared<ReadSource>(settings, row); })};
  builder.on_end([source = fetch.source] { source->feeds.clear(); });

  const PCollectionTuple fetched = pipeline | Impulse().for_source(identity_of(settings)) |
                                   named("Fetch", ParDo(fetch).with_output_tags(fetch.blocks, fetch.completed));
  const auto completed = fetched[fetch.completed] | named("Completed", AsSingleton());
  return fetched[fetch.blocks] | named("Hold", ParDo(KeepCompletedAttempt{}).with_side_inputs(completed));
}

}  // namespace millrace::postgres
