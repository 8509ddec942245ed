#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "connectors/postgres/session.h"

namespace millrace::postgres {

/// What the server's catalog says of a table, or of something like one.
struct Table {
  /// Takes the name as a user gives it. Throws `FatalError` if there is no such table.
  static Table find(Session& session, const std::string& name);

  std::string oid{};
  std::string schema{};    ///< It is quoted for SQL.
  std::string name{};      ///< It has the schema, and is quoted for SQL.
  bool is_stored = false;  ///< It is no view or foreign table. It may be partitioned.
  bool is_partitioned = false;
  std::vector<Column> columns{};
};

/// Returns a subquery for the OIDs of the table $1 and of all its partitions.
std::string table_and_partitions();

}  // namespace millrace::postgres
