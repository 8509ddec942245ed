#pragma once

#include <cstdint>
#include <optional>

#include "millrace/base/time.h"

namespace millrace::postgres {

/// Checkpoints hold these numbers.
enum class ChangeKind : std::uint8_t {
  kSnapshot = 0,  ///< The row was in the table when the job first started.
  kInsert = 1,
  kUpdate = 2,
  kDelete = 3,
  kTruncate = 4,  ///< All rows are gone.
};

/// One change to a table, as `PostgresIO::changes` gives it.
template <class Row>
struct Change {
  ChangeKind kind = ChangeKind::kSnapshot;
  std::optional<Row> before{};  ///< An update and a delete have it.
  std::optional<Row> after{};   ///< A row of the snapshot, an insert and an update have it.

  /// Where the transaction's commit is in the server's log. It is the same for all changes of one transaction, and
  /// greater for a later one.
  std::uint64_t lsn = 0;
  Timestamp committed_at{};  ///< By the server's clock. For a row of the snapshot, it is when that was taken.

  friend bool operator==(const Change&, const Change&) = default;
};

}  // namespace millrace::postgres
