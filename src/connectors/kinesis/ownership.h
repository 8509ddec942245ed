#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>

#include "connectors/kinesis/lease_table.h"
#include "millrace/kinesis/options.h"

namespace millrace::kinesis {

/// Holds all of a table's rows for one job. Whoever has the first row has the table. We never delete that one, and
/// later shards have later ids, so every contender means the same row. Changes throw `FatalError` once another has
/// taken over. Only one thread at a time may use it, except to call `renewed_at`.
class Ownership {
 public:
  Ownership(LeaseTable& table, StreamApi& api, const StreamOptions& options, std::string owner,
            std::function<void()> on_standby);

  /// Waits for any other owner to go, and takes every row that is still of use.
  void acquire(const StreamSummary& stream, SteadyClock::time_point job_start, const Until& until);

  /// Gives each listed shard a row, unless it was finished long ago.
  void add_rows(const Listing& listing, const Until& until);

  void write(const std::string& shard, const Progress& progress, const Until& until);
  void write(const AppMetadata& metadata, const Until& until);

  /// Gives each row the position that a new one would have. Readers then commit their own, as after a first start.
  void rewind(const Listing& listing, const Until& until);

  /// Deletes one row of a shard that has ended and expired, if it has the permission.
  void remove_an_expired_row(const Listing& listing, const Until& until);

  /// Brings in what the job's other processes have written, at a pace that a table of little capacity can bear.
  void reread_if_due(const Listing& listing, const Until& until);

  void renew_if_due(const Until& until);
  void release(const Until& until);

  SteadyClock::time_point renewed_at() const { return renewed_at_; }
  SteadyClock::time_point renewal_due_at() const { return renewed_at() + options_.failover_time / 3; }

  const LeaseRows& rows() const { return rows_; }
  const AppMetadata& metadata() const { return rows_.at(first_).metadata; }
  const std::set<std::string>& long_finished() const { return long_finished_; }
  Timestamp table_created_at() const { return table_created_at_; }

 private:
  bool take_first_row(SteadyClock::time_point job_start, const Until& until);
  void create_first_row(SteadyClock::time_point job_start, const Until& until);
  void take(LeaseRow row, const Until& until);
  aws::Json attributes_to_take(const LeaseRow& row);
  aws::Json attributes_to_create(const Shard& shard, Timestamp start) const;
  Timestamp start_of(const Shard& shard) const;
  Timestamp start_for_foreign_table() const;
  void change_own(const std::string& shard, const aws::Json& attributes, const Until& until);
  std::vector<std::string> rows_to_renew() const;
  void reread_awaited_parents(const Listing& listing, const Until& until);
  bool has_ended(const std::string& shard) const;
  Until while_leases_are_safe(const Until& until);

  LeaseTable& table_;
  StreamApi& api_;
  const StreamOptions& options_;
  std::string owner_;
  std::function<void()> on_standby_;

  StreamSummary stream_{};
  Timestamp listed_at_{};
  Timestamp table_created_at_{};
  LeaseRows rows_;
  std::string first_;
  std::set<std::string> long_finished_;  // KCL has deleted their rows, or never made any.
  std::atomic<SteadyClock::time_point> renewed_at_{};
  SteadyClock::time_point reread_at_{};
  SteadyClock::time_point scan_at_{};
  SteadyClock::time_point remove_at_{};
  std::string last_parent_reread_;
};

}  // namespace millrace::kinesis
