#pragma once

#include <string>
#include <vector>

#include "connectors/formats/fields.h"
#include "connectors/postgres/feed.h"
#include "connectors/postgres/table.h"
#include "millrace/postgres/changes.h"

// What must be true of a server for a stream of changes to have no gap. Each check throws `FatalError` with advice.
namespace millrace::postgres {

/// What a stream of changes reads. It never changes.
struct Subscription {
  /// Throws `std::invalid_argument`.
  Subscription(ChangeSettings given, const formats::ValueType& type);

  /// Throws `FatalError` for a stream that cannot go on, with the cause and how to start afresh.
  [[noreturn]] void give_up(const std::string& cause) const;

  ChangeSettings settings;
  Address address;
  const formats::ValueType& row;
};

struct PublishedTable {
  Table table{};
  std::vector<std::string> columns{};  ///< Those that the struct takes.
  Bookmark identity{};                 ///< Only the fields that identify the table are set.
};

/// Checks that the server sends all of the table's changes, with whole rows that fit the struct.
PublishedTable find_published_table(Session& session, const Subscription& subscription);

/// Checks that the slot does not exist yet, since it would be some other reader's.
void require_no_slot(Session& session, const Subscription& subscription);

/// Checks all of the above, and that the server can send everything after the bookmark.
void require_resumable(Session& session, const Subscription& subscription, const Bookmark& bookmark);

/// Returns the end of the server's log and its clock, as a bookmark's position and time.
Bookmark read_log_end(Session& session);

}  // namespace millrace::postgres
