#include "connectors/postgres/loader.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace millrace::postgres {
namespace {

/// Returns the most places that a number in the cell has, without trailing zeros. The cell may be a time or an array.
int most_places_in(std::string_view cell) {
  int most = 0;
  for (std::size_t at = 0; at < cell.size(); ++at) {
    int places = 0;
    if (cell[at] == '.') {
      const std::size_t point = at;
      for (++at; at < cell.size() && absl::ascii_isdigit(static_cast<unsigned char>(cell[at])); ++at) {
        if (cell[at] != '0') places = static_cast<int>(at - point);
      }
    }
    if (at < cell.size() && (cell[at] == 'e' || cell[at] == 'E')) {
      std::string_view digits = cell.substr(at + 1);
      if (digits.starts_with('+')) digits.remove_prefix(1);
      std::int16_t exponent = 0;
      std::from_chars(digits.data(), digits.data() + digits.size(), exponent);
      places -= exponent;
    }
    most = std::max(most, places);
  }
  return most;
}

}  // namespace

Loader::Loader(Session& session, const Table& table, std::vector<FieldShape> fields,
               const std::vector<std::string>& keys)
    : session_(session), fields_(std::move(fields)) {
  for (const FieldShape& field : fields_) {
    const std::optional<std::size_t> index = find_column(field.name, table.columns);
    if (!index) throw FatalError(describe_missing_column(field.name, table.columns));
    const Column& column = table.columns[*index];
    require_writable(field, column);
    columns_.push_back(column.name);
    places_kept_.push_back(places_kept(field, column));
  }
  require_values_for_other_columns(table);
  if (keys.empty()) {
    copy_ = fmt::format("COPY {} ({}) FROM STDIN", table.name, quote_names(columns_));
  } else {
    plan_upsert(table, keys);
  }
}

void Loader::require_values_for_other_columns(const Table& table) const {
  // A trigger might supply a value, so a table that has one is left for the server to judge.
  const Result required = session_.run(
      "SELECT attname FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = $1 AND attnum > 0 "
      "AND attnotnull AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL "
      "AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = $1 AND NOT tgisinternal)",
      {table.oid});
  for (int row = 0; row < required.rows(); ++row) {
    const std::string_view column = required.value(row, 0).value_or("");
    if (std::ranges::find(columns_, column) == columns_.end())
      throw FatalError(fmt::format("the column {:?} is NOT NULL and has no default, but no field fills it", column));
  }
}

void Loader::plan_upsert(const Table& table, const std::vector<std::string>& keys) {
  std::vector<std::string> key_columns;
  for (const std::string& key : keys) {
    const auto field = std::ranges::find(fields_, key, &FieldShape::name);
    if (field == fields_.end()) throw FatalError(fmt::format("there is no field for the key {:?}", key));
    key_columns.push_back(columns_[static_cast<std::size_t>(field - fields_.begin())]);
  }
  std::vector<std::string> updates;
  for (const std::string& column : columns_) {
    if (std::ranges::find(key_columns, column) == key_columns.end())
      updates.push_back(fmt::format("{0} = excluded.{0}", quote_name(column)));
  }
  const std::string action = updates.empty() ? "NOTHING" : fmt::format("UPDATE SET {}", fmt::join(updates, ", "));
  const std::string columns = quote_names(columns_);

  session_.run_script(fmt::format(
      "DROP TABLE IF EXISTS pg_temp.millrace_rows; "
      "CREATE TEMPORARY TABLE millrace_rows ON COMMIT DELETE ROWS AS SELECT {} FROM {} WITH NO DATA; "
      "ALTER TABLE pg_temp.millrace_rows ADD millrace_order bigint GENERATED ALWAYS AS IDENTITY (CACHE 10000)",
      columns, table.name));
  copy_ = fmt::format("COPY pg_temp.millrace_rows ({}) FROM STDIN", columns);
  upsert_ = fmt::format(
      "INSERT INTO {0} ({1}) OVERRIDING SYSTEM VALUE SELECT DISTINCT ON ({2}) {1} FROM pg_temp.millrace_rows "
      "ORDER BY {2}, millrace_order DESC ON CONFLICT ({2}) DO {3}",
      table.name, columns, quote_names(key_columns), action);
  try {
    session_.run("EXPLAIN " + upsert_);
  } catch (const ServerError& error) {
    constexpr std::string_view kNoSuchIndex = "42P10";
    if (error.code() != kNoSuchIndex) throw;
    throw FatalError(
        fmt::format("an upsert needs a unique index on exactly its key. Run: CREATE UNIQUE INDEX ON {} ({})",
                    table.name, quote_names(key_columns)));
  }
}

void Loader::load(const std::vector<std::string_view>& pieces) const {
  if (std::ranges::any_of(places_kept_, &std::optional<int>::has_value)) {
    for (const std::string_view rows : pieces) refuse_rounding(rows);
  }
  // A commit empties the temporary table more cheaply than TRUNCATE, so that is only for a transaction's later loads.
  if (!upsert_.empty() && session_.run("SELECT pg_relation_size('pg_temp.millrace_rows') > 0").flag(0))
    session_.run("TRUNCATE pg_temp.millrace_rows");
  session_.copy_in(copy_, pieces);
  if (!upsert_.empty()) session_.run(upsert_);
}

void Loader::refuse_rounding(std::string_view rows) const {
  for (std::size_t field = 0; !rows.empty(); field = field + 1 < fields_.size() ? field + 1 : 0) {
    const std::string_view cell = rows.substr(0, rows.find(field + 1 < fields_.size() ? '\t' : '\n'));
    rows.remove_prefix(cell.size() + 1);
    const std::optional<int> places = places_kept_[field];
    if (places && most_places_in(cell) > *places) {
      throw ServerError(
          fmt::format("the column {:?} keeps {} places, so it would round {}", columns_[field], *places, cell),
          "22000");
    }
  }
}

}  // namespace millrace::postgres
