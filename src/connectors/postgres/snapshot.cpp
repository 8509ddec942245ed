#include "connectors/postgres/snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "connectors/postgres/block_writer.h"
#include "connectors/postgres/row_reader.h"

namespace millrace::postgres {
namespace {

/// Each connection has several pieces, so that a slow piece leaves the others something to do.
std::int64_t most_pieces(std::size_t connections) {
  return connections == 1 ? 1 : 4 * static_cast<std::int64_t>(connections);
}

/// Cuts a query at these values of `key`. The first and last pieces are open-ended, so every row is in exactly one
/// even if the values are out of date. `first_also` widens the first piece's condition.
std::vector<Statement> split_at(const Statement& query, const std::string& key, std::string_view type,
                                const std::vector<std::string>& cuts, const std::string& first_also = "") {
  if (cuts.empty()) return {query};
  std::vector<Statement> pieces(cuts.size() + 1, query);
  const auto add = [&](Statement& piece, std::string_view joiner, std::string_view comparison, const std::string& cut) {
    piece.parameters.emplace_back(cut);
    piece.sql += fmt::format(" {} {} {} ${}::{}", joiner, key, comparison, piece.parameters.size(), type);
  };
  for (std::size_t index = 0; index < cuts.size(); ++index) {
    add(pieces[index], index == 0 ? "WHERE" : "AND", "<", cuts[index]);
    add(pieces[index + 1], "WHERE", ">=", cuts[index]);
  }
  pieces.front().sql += first_also;
  return pieces;
}

void copy_piece(Session& session, const Statement& piece, const Bookmark& stamp, Feed& feed) {
  BlockWriter writer;
  const auto push = [&] {
    RowBlock block = writer.take();
    block.lsn = stamp.lsn;
    block.committed_at = stamp.time;
    while (!feed.wait_for_room(std::chrono::seconds(1))) continue;
    feed.push({std::move(block), stamp});
  };
  Cells cells;
  session.run_streaming(piece.sql, piece.parameters, [&](const Result& result) {
    if (writer.is_empty()) writer.set_columns(result.columns());
    for (int row = 0; row < result.rows(); ++row) {
      get_cells(result, row, cells);
      writer.start_record(ChangeKind::kSnapshot);
      writer.add_row(cells);
    }
    if (writer.is_full()) push();
  });
  if (!writer.is_empty()) push();
}

void join_snapshot(Session& session, const std::string& snapshot) {
  session.lift_time_limits();
  // A lock that is not granted at once is queued behind a change of the table, which may itself be waiting for this
  // read's other sessions. The server cannot see that deadlock, so the time-out breaks it.
  session.run_script("SET lock_timeout = '2s'; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY");
  try {
    session.run_script("SET TRANSACTION SNAPSHOT " + quote_string(snapshot));
  } catch (const ServerError& error) {
    throw ServiceUnavailable(fmt::format("the session that held the snapshot has ended: {}", error.what()));
  }
}

}  // namespace

std::vector<Statement> split_by_pages(Session& session, const Table& table, const std::string& select,
                                      std::size_t connections) {
  constexpr std::int64_t kFewestPages = 128;
  const std::int64_t pages =
      session
          .run("SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int FROM pg_class WHERE oid IN " +
                   table_and_partitions(),
               {table.oid})
          .integer(0);
  const std::int64_t count = std::min(most_pieces(connections), pages / kFewestPages);
  std::vector<std::string> cuts;
  for (std::int64_t piece = 1; piece < count; ++piece) cuts.push_back(fmt::format("({},0)", pages * piece / count));
  return split_at({select}, "ctid", "tid", cuts);
}

std::vector<Statement> split_by_column(Session& session, const Statement& query, const std::string& column,
                                       std::size_t connections) {
  const std::string key = quote_name(column);
  const Result range =
      session.run(fmt::format("SELECT min({0}), max({0}) FROM ({1}) AS whole", key, query.sql), query.parameters);
  const formats::Wide least = range.integer(0);
  const formats::Wide width = range.integer(1) - least + 1;
  const formats::Wide count = std::min<formats::Wide>(most_pieces(connections), width);
  std::vector<std::string> cuts;
  for (formats::Wide piece = 1; piece < count; ++piece) cuts.push_back(fmt::to_string(least + (width * piece / count)));
  return split_at(query, key, "bigint", cuts, fmt::format(" OR {} IS NULL", key));
}

void copy_snapshot(const Address& address, const std::string& snapshot, const std::vector<Statement>& pieces,
                   std::size_t connections, const Bookmark& stamp, Feed& feed) {
  std::stop_source stop;
  const std::stop_callback pass_on(InterruptScope::token(), [&stop] { stop.request_stop(); });
  std::atomic<std::size_t> next = 0;
  std::exception_ptr failure;  // Only the thread that is first to ask for a stop sets it.
  const auto work = [&] {
    const InterruptScope scope(stop.get_token());
    try {
      Session session(address);
      join_snapshot(session, snapshot);
      for (std::size_t index = next++; index < pieces.size(); index = next++)
        copy_piece(session, pieces[index], stamp, feed);
    } catch (...) {
      if (stop.request_stop()) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> threads;
    while (threads.size() < std::min(connections, pieces.size())) threads.emplace_back(work);
  }
  if (failure) std::rethrow_exception(failure);
  if (stop.stop_requested()) throw Interrupted();
}

}  // namespace millrace::postgres
