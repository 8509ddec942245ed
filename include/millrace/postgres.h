#pragma once

#include <string>
#include <utility>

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
};

}  // namespace millrace
