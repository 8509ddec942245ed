#pragma once

#include <cstddef>
#include <string>
#include <tuple>
#include <utility>

#include "millrace/postgres/changes.h"
#include "millrace/postgres/lookup.h"
#include "millrace/postgres/read.h"
#include "millrace/postgres/write.h"

// This header reads and writes PostgreSQL, for programs that link Millrace::postgres.
namespace millrace {

/// A row is a plain struct, whose fields go with the columns of the same names. A `url` is anything that libpq takes,
/// such as "postgresql://user:password@host/database". A `table` is "name" or "schema.name".
class PostgresIO {
 public:
  /// Appends each row exactly once, or with `upserting` replaces the row of its key.
  static postgres::Write write(std::string url, std::string table, SourceLine line = SourceLine::current()) {
    return {std::move(url), std::move(table), line};
  }

  /// The rows that a table or a view has at one moment.
  template <class Row>
  static postgres::Read<Row> read(std::string url, std::string table, SourceLine line = SourceLine::current()) {
    return {{std::move(url), std::move(table)}, line};
  }

  /// The rows of a query at one moment. `values` is its one parameter, or a tuple or struct of $1, $2 and so on.
  template <class Row, class Values = std::tuple<>>
  static postgres::Read<Row> query(std::string url, std::string sql, const Values& values = {},
                                   SourceLine line = SourceLine::current()) {
    postgres::ReadSettings settings{.url = std::move(url), .table_or_query = std::move(sql), .is_query = true};
    postgres::add_parameters(values, settings.parameters);
    return {std::move(settings), line};
  }

  /// A function that runs the query for a key, and returns its one row or nothing. Calls beyond `connections` wait.
  template <class Row>
  static postgres::Lookup<Row> lookup(std::string url, std::string sql, std::size_t connections = 8) {
    return {std::move(url), std::move(sql), connections};
  }

  /// A stream of the table's rows and then of its changes, each exactly once. The job creates the replication slot.
  template <class Row>
  static postgres::ReadChanges<Row> changes(std::string url, std::string table, const std::string& slot,
                                            SourceLine line = SourceLine::current()) {
    return {postgres::ChangeSettings{std::move(url), std::move(table), slot, /*publication=*/slot}, line};
  }
};

}  // namespace millrace
