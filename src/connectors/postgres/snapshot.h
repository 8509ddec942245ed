#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "connectors/postgres/feed.h"
#include "connectors/postgres/table.h"

// Several connections read the pieces of a table or a query as of one snapshot, which another session has exported.
namespace millrace::postgres {

struct Statement {
  std::string sql{};
  Parameters parameters{};
};

/// Cuts `select`, which reads the table and has no WHERE, into ranges of the table's pages.
std::vector<Statement> split_by_pages(Session& session, const Table& table, const std::string& select,
                                      std::size_t connections);

/// Cuts a query that has no WHERE into ranges of one of its integer columns.
std::vector<Statement> split_by_column(Session& session, const Statement& query, const std::string& column,
                                       std::size_t connections);

/// Pushes all the pieces' rows to the feed, in any order. The exporting session must stay open meanwhile. `stamp` has
/// the position and the time that each block is given.
void copy_snapshot(const Address& address, const std::string& snapshot, const std::vector<Statement>& pieces,
                   std::size_t connections, const Bookmark& stamp, Feed& feed);

}  // namespace millrace::postgres
