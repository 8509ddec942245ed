#include "connectors/postgres/table_writer.h"

#include <fmt/format.h>

#include <utility>

#include "connectors/postgres/batch.h"
#include "millrace/base/hash.h"
#include "millrace/base/log.h"
#include "millrace/metrics/metrics.h"

namespace millrace::postgres {
namespace {

// Deferred constraints are checked at once, so that the row which breaks one can be found.
constexpr const char* kBeginWriting = "BEGIN; SET CONSTRAINTS ALL IMMEDIATE";

std::string commits_table_of(const Table& table) { return table.schema + ".millrace_commits"; }

/// Returns the key of an advisory lock that stands for the name.
std::string lock_key(std::string_view name) { return std::to_string(detail::hash_bytes(name) >> 1U); }

void create_if_missing(Session& session, const std::string& name, std::string_view columns) {
  // Looking first spares a user the right to create tables, once this one exists.
  if (session.run("SELECT to_regclass($1) IS NOT NULL", {name}).flag(0)) return;
  const std::string create = fmt::format("CREATE TABLE IF NOT EXISTS {} ({})", name, columns);
  try {
    // Two sessions that created it at once would collide in the catalog.
    session.run_script(fmt::format("SELECT pg_advisory_xact_lock({}); {}", lock_key("millrace_create"), create));
  } catch (const ServerError& error) {
    throw FatalError(fmt::format(
        "the sink needs the table {0}, and cannot create it: {1}. Have the schema's owner run: {2}; GRANT SELECT, "
        "INSERT, UPDATE ON {0} TO the job's user",
        name, error.what(), create));
  }
}

/// Finds the sink's table, and creates those that go with it.
Table open_table(Session& session, const Destination& destination) {
  // A commit must be on disk before the job forgets its batches, even where the server's default is not to wait.
  session.run_script(
      "SET default_transaction_isolation = 'read committed'; SELECT set_config('synchronous_commit', "
      "coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false)");
  Table table = Table::find(session, destination.table);
  const Result unsafe = session.run(
      "SELECT oid::regclass FROM pg_class WHERE (relkind NOT IN ('r', 'p') OR relpersistence <> 'p') AND oid IN " +
          table_and_partitions(),
      {table.oid});
  if (unsafe.rows() > 0) {
    throw FatalError(fmt::format(
        "{} is a view, a foreign table or an unlogged one. The sink needs a table that keeps what is committed to it",
        unsafe.text(0)));
  }
  create_if_missing(session, commits_table_of(table),
                    "series text PRIMARY KEY, target text NOT NULL, last_batch bigint NOT NULL, "
                    "writer bigint NOT NULL, updated_at timestamptz NOT NULL");
  if (destination.refused_rows_table) {
    create_if_missing(session, quote_table(*destination.refused_rows_table),
                      "refused_at timestamptz NOT NULL, target text NOT NULL, fields text NOT NULL, "
                      "line text NOT NULL, cause text NOT NULL");
  }
  return table;
}

}  // namespace

void check_destination(Session& session, const Destination& destination) {
  const Table table = open_table(session, destination);
  // Loading no rows shows whether the user has the right to, and whether the columns take values.
  session.run_script(kBeginWriting);
  try {
    Loader(session, table, destination.fields, destination.keys).load({});
    session.run(fmt::format("UPDATE {} SET writer = writer WHERE false", commits_table_of(table)));
  } catch (const Interrupted&) {
    throw;
  } catch (const FatalError& error) {
    throw FatalError(fmt::format("cannot write to {}: {}", table.name, error.what()));
  }
  session.run_script("ROLLBACK");
}

TableWriter::TableWriter(std::shared_ptr<const Destination> destination, std::string series)
    : destination_(std::move(destination)), series_(std::move(series)), session_(destination_->address) {
  session_.lift_time_limits();
  table_ = open_table(session_, *destination_);
}

std::int64_t TableWriter::recover() {
  // A writer holds its series' advisory lock during a transaction. One whose process is frozen would also hold its
  // rows' locks for ever, so its session is ended.
  session_.run(
      "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' "
      "AND (classid::bigint << 32 | objid::bigint) = $1 AND usename = current_user AND datname = current_database()",
      {lock_key(series_)});
  // If that writer has begun another transaction since, the time-out brings us back here.
  session_.run_script("SET lock_timeout = '5s'");
  const Result row = session_.run(
      fmt::format("INSERT INTO {} AS saved VALUES ($1, $2, 0, 1, now()) ON CONFLICT (series) "
                  "DO UPDATE SET writer = saved.writer + 1, updated_at = now() RETURNING last_batch, writer",
                  commits_table_of(table_)),
      {series_, table_.name});
  session_.run_script("RESET lock_timeout");
  writer_number_ = row.text(1);
  return row.integer(0);
}

void TableWriter::commit(std::int64_t last_batch) {
  session_.run_script(kBeginWriting);
  const Result own_row =
      session_.run(fmt::format("UPDATE {} SET last_batch = $3, updated_at = now() "
                               "WHERE series = $1 AND writer = $2 AND pg_try_advisory_xact_lock($4) RETURNING writer",
                               commits_table_of(table_)),
                   {series_, writer_number_, std::to_string(last_batch), lock_key(series_)});
  // The other writer may be a job that is about to end. A new writer of ours finds out how far that one has come.
  if (own_row.rows() == 0) throw ServiceUnavailable("another process has taken over the writing to " + table_.name);

  for (std::size_t next = 0; next < batches_.size();) {
    use_header(BatchParts(batches_[next]).header);
    std::vector<std::string_view> pieces;
    for (; next < batches_.size() && batches_[next].starts_with(loader_header_); ++next)
      pieces.push_back(BatchParts(batches_[next]).rows);
    load(pieces);
  }
  session_.run_script("COMMIT");
  batches_.clear();
}

void TableWriter::use_header(std::string_view header) {
  if (header == loader_header_) return;
  try {
    loader_ = std::make_unique<Loader>(session_, table_, parse_batch_header(header), destination_->keys);
  } catch (const Interrupted&) {
    throw;
  } catch (const FatalError& error) {
    const std::string_view advice = header == destination_->header
                                        ? ""
                                        : ". The rows are from the checkpoint, and have the fields of an earlier "
                                          "struct. Let the table take those fields until the rows are written";
    throw FatalError(fmt::format("cannot write to {}: {}{}", table_.name, error.what(), advice));
  }
  loader_header_ = header;
}

void TableWriter::load(const std::vector<std::string_view>& pieces) {
  if (!try_to_load(pieces)) return;
  // A column may have been widened since the loader was made.
  table_ = Table::find(session_, destination_->table);
  use_header(std::exchange(loader_header_, {}));

  std::vector<std::string_view> rows;
  for (std::string_view piece : pieces) {
    for (; !piece.empty(); piece.remove_prefix(rows.back().size()))
      rows.push_back(piece.substr(0, piece.find('\n') + 1));
  }
  load_by_halves(rows);
}

/// The server does not always say which row it refuses, so that is found by bisection. The rows keep their order.
void TableWriter::load_by_halves(std::span<const std::string_view> rows) {
  for (const std::span<const std::string_view> half : {rows.first(rows.size() / 2), rows.subspan(rows.size() / 2)}) {
    if (half.empty()) continue;
    std::string joined;
    for (const std::string_view row : half) joined += row;
    const std::optional<std::string> cause = try_to_load({joined});
    if (!cause) continue;
    if (half.size() == 1) {
      refuse(half.front(), *cause);
    } else {
      load_by_halves(half);
    }
  }
}

/// Loads all of the rows, or else none, and then returns why one of them was refused.
std::optional<std::string> TableWriter::try_to_load(const std::vector<std::string_view>& pieces) {
  session_.run_script("SAVEPOINT before_rows");
  try {
    loader_->load(pieces);
  } catch (const ServerError& error) {
    if (!error.is_fault_of_values()) throw FatalError(fmt::format("cannot write to {}: {}", table_.name, error.what()));
    session_.run_script("ROLLBACK TO before_rows; RELEASE before_rows");
    return error.what();
  }
  session_.run_script("RELEASE before_rows");
  return std::nullopt;
}

void TableWriter::refuse(std::string_view row, const std::string& cause) {
  const std::string message =
      fmt::format("{} refuses the row {}: {}", table_.name, describe_row(loader_->fields(), row), cause);
  if (!destination_->refused_rows_table) {
    throw FatalError(message +
                     ". To go on, change the table so that it takes the row, or add .with_refused_rows_in(\"refused\") "
                     "to the sink, which sets such rows aside in that table. Then start the job again");
  }
  std::vector<std::string> fields;
  for (const FieldShape& field : loader_->fields()) fields.push_back(field.name);
  const std::string aside = quote_table(*destination_->refused_rows_table);
  session_.run(
      fmt::format("INSERT INTO {} (refused_at, target, fields, line, cause) VALUES (now(), $1, $2, $3, $4)", aside),
      {table_.name, quote_names(fields), std::string(row.substr(0, row.size() - 1)), cause});
  Counter("postgres", "refused_rows").inc();
  if (!std::exchange(has_warned_, true))
    log(LogLevel::kWarning, fmt::format("{}. It and any others are set aside in {}", message, aside));
}

}  // namespace millrace::postgres
