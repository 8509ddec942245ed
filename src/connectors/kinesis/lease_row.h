#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "connectors/aws/json_client.h"
#include "connectors/kinesis/position.h"
#include "connectors/kinesis/stream_api.h"

// Rows in KCL's layout. Our own attributes start with "millrace", and KCL leaves them alone.
namespace millrace::kinesis {

inline constexpr std::string_view kOwnerPrefix = "millrace:";

/// What is true of a whole application. KCL would take a row of its own for a shard, so the first row carries it.
struct AppMetadata {
  /// Shards up to this one were there when the application began, and start at this time; the earliest is the horizon.
  std::string last_initial_shard{};
  Timestamp start = kMinTimestamp;

  std::string job{};                    ///< The job whose state goes with the positions, if any does.
  Timestamp batch_end = kMinTimestamp;  ///< No later run may add to a batch that ends by this.

  friend bool operator==(const AppMetadata&, const AppMetadata&) = default;
};

struct LeaseRow {
  Shard shard{};
  std::string owner{};
  std::string counter{};
  std::string stream{};  ///< The stream's identity, if one of our jobs has had the row.
  Progress progress{};

  /// The row says LATEST. That is no position, so `progress` has a timestamp that is not known.
  bool says_latest = false;
  AppMetadata metadata{};

  bool has_foreign_owner() const { return !owner.empty() && !owner.starts_with(kOwnerPrefix); }
  bool is_foreign() const { return stream.empty() || has_foreign_owner(); }
};

using LeaseRows = std::map<std::string, LeaseRow>;

/// Returns false for the other things that KCL 3 keeps in the table.
bool is_lease(const aws::Json& item);

/// Throws `std::invalid_argument` for a row that we must not touch.
LeaseRow parse_lease_row(const aws::Json& item);

// These return attributes by name. One that is null is to be removed.
aws::Json attributes_of(const Progress& progress);
aws::Json attributes_of(const AppMetadata& metadata);
aws::Json attributes_of_owner(const std::string& owner, const std::string& stream);
aws::Json attributes_of_new_row(const Shard& shard);

}  // namespace millrace::kinesis
