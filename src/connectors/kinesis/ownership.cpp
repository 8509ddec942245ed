#include "connectors/kinesis/ownership.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "connectors/kinesis/takeover.h"
#include "millrace/base/error.h"
#include "millrace/base/log.h"

namespace millrace::kinesis {

using Condition = LeaseTable::Condition;

Ownership::Ownership(LeaseTable& table, StreamApi& api, const StreamOptions& options, std::string owner,
                     std::function<void()> on_standby)
    : table_(table), api_(api), options_(options), owner_(std::move(owner)), on_standby_(std::move(on_standby)) {}

void Ownership::acquire(const StreamSummary& stream, SteadyClock::time_point job_start, const Until& until) {
  stream_ = stream;
  table_created_at_ = table_.open(until);
  while (!take_first_row(job_start, until)) {
  }
  for (const auto& [id, row] : LeaseRows(rows_)) {
    if (row.is_foreign() || !row.progress.position.has_ended()) take(row, until);
  }
}

bool Ownership::take_first_row(SteadyClock::time_point job_start, const Until& until) {
  rows_ = table_.scan(until);
  if (rows_.empty()) {
    create_first_row(job_start, until);
    return false;
  }
  first_ = rows_.begin()->first;
  require_rows_of_stream(rows_, stream_.identity, options_, table_, api_, until);
  if (rows_.at(first_).owner == owner_) {
    renew_if_due(until);
    return true;
  }

  const std::optional<LeaseRow> abandoned =
      await_abandonment(rows_, owner_, options_.failover_time, table_, on_standby_, until);
  if (!abandoned) return false;
  listed_at_ = api_.list_shards(until).time;
  const bool is_foreign = std::ranges::any_of(std::views::values(rows_), &LeaseRow::is_foreign);
  aws::Json attributes = attributes_to_take(*abandoned);
  if (is_foreign) attributes["millraceJob"] = nullptr;
  if (!table_.change(first_, attributes, Condition::unchanged(*abandoned), until)) return false;
  if (is_foreign) {
    log(LogLevel::kWarning,
        fmt::format("taking up the lease table \"{}\" where Spark or KCL stopped. Their state does not come "
                    "with it: ours starts empty, or from the initial state given",
                    table_.name()));
  } else if (!abandoned->owner.empty()) {
    log(LogLevel::kWarning, fmt::format("taking \"{}\" over from {}", table_.name(), abandoned->owner));
  }
  return false;  // The other rows may have moved during the wait.
}

void Ownership::create_first_row(SteadyClock::time_point job_start, const Until& until) {
  Timestamp start = options_.initial_position.time ? *options_.initial_position.time : api_.time_at(job_start, until);
  const Listing listing = api_.list_shards(until);
  listed_at_ = listing.time;
  if (start != kMinTimestamp && start < listed_at_ - stream_.retention) {
    log(LogLevel::kWarning,
        fmt::format(
            "the initial position {} is older than the retention period of \"{}\"; starting from the oldest record",
            format_time(start), api_.name()));
    start = kMinTimestamp;
  }
  const Shard& shard = listing.shards.begin()->second;
  aws::Json attributes = attributes_to_create(shard, start);
  attributes.update(attributes_of(AppMetadata{listing.shards.rbegin()->first, start}));
  if (!table_.change(shard.id, attributes, Condition::absent(), until)) return;
  // A mistaken name or region also leads here, and then leaves a backlog unread.
  const bool is_at_latest = !options_.initial_position.time;
  log(is_at_latest ? LogLevel::kWarning : LogLevel::kInfo,
      fmt::format("the lease table \"{}\"{} is new, so \"{}\" is read from {}", table_.name(),
                  table_.region().empty() ? "" : " in " + table_.region(), api_.name(),
                  start == kMinTimestamp ? "its oldest record" : format_time(start) + " on"));
}

/// KCL's rows have no time in them, and the table's own is the earliest that `LATEST` can have meant.
Timestamp Ownership::start_for_foreign_table() const {
  return options_.initial_position.time.value_or(table_created_at_);
}

aws::Json Ownership::attributes_to_take(const LeaseRow& row) {
  aws::Json attributes = attributes_of_owner(owner_, stream_.identity);
  if (!row.is_foreign()) return attributes;
  // What we once knew of the position may be out of date.
  Progress progress{row.progress.position};
  if (Position& position = progress.position;
      position.kind == Position::Kind::kAtTimestamp && position.time == kMinTimestamp) {
    position.time = row.says_latest ? table_created_at_ : start_for_foreign_table();
    if (position.time < listed_at_ - stream_.retention) position = {};
  }
  attributes.update(attributes_of(progress));
  return attributes;
}

aws::Json Ownership::attributes_to_create(const Shard& shard, Timestamp start) const {
  aws::Json attributes = attributes_of_new_row(shard);
  attributes.update(attributes_of_owner(owner_, stream_.identity));
  const Position position = start == kMinTimestamp ? Position{.time = listed_at_}
                                                   : Position{.kind = Position::Kind::kAtTimestamp, .time = start};
  attributes.update(attributes_of(Progress{position}));
  return attributes;
}

Timestamp Ownership::start_of(const Shard& shard) const {
  const AppMetadata& known = metadata();
  if (known.last_initial_shard.empty()) {
    const Timestamp start = shard.parents.empty() ? start_for_foreign_table() : kMinTimestamp;
    return start < listed_at_ - stream_.retention ? kMinTimestamp : start;
  }
  // A later shard is read whole, unless the start is still to come, as it may be for its parents.
  const bool parents_wait = std::ranges::any_of(shard.parents, [this](const std::string& parent) {
    const auto row = rows_.find(parent);
    return row != rows_.end() && row->second.progress.position.kind == Position::Kind::kAtTimestamp;
  });
  const bool is_initial = shard.id <= known.last_initial_shard;
  return is_initial || (parents_wait && known.start > table_created_at_) ? known.start : kMinTimestamp;
}

void Ownership::add_rows(const Listing& listing, const Until& until) {
  listed_at_ = listing.time;
  // We make rows in order, so only KCL leaves a shard with none while a descendant has one.
  for (const auto& [id, shard] : std::views::reverse(listing.shards)) {
    if (!rows_.contains(id) && !long_finished_.contains(id)) continue;
    for (const std::string& parent : shard.parents) {
      if (rows_.contains(parent) || long_finished_.contains(parent)) continue;
      if (std::optional<LeaseRow> row = table_.get(parent, until)) take(*std::move(row), until);
      else long_finished_.insert(parent);
    }
  }
  for (const auto& [id, shard] : listing.shards) {
    if (rows_.contains(id) || long_finished_.contains(id)) continue;
    renew_if_due(until);
    // A row before the first would become the first, and no contender may see that one free.
    aws::Json attributes = attributes_to_create(shard, start_of(shard));
    if (id < first_) attributes.update(attributes_of(metadata()));
    std::optional<LeaseRow> row = table_.change(id, attributes, Condition::absent(), until);
    if (!row) row = table_.get(id, until);
    if (row) take(*std::move(row), until);
    if (rows_.contains(id)) first_ = std::min(first_, id);
  }
}

void Ownership::take(LeaseRow row, const Until& until) {
  const std::string id = row.shard.id;
  while (row.owner != owner_) {
    renew_if_due(until);
    std::optional<LeaseRow> next = table_.change(id, attributes_to_take(row), Condition::unchanged(row), until);
    if (!next) {
      change_own(first_, aws::Json::object(), until);  // It may be a successor that has changed the row.
      next = table_.get(id, until);
    }
    if (!next) {
      rows_.erase(id);
      return;
    }
    row = *std::move(next);
  }
  rows_[id] = std::move(row);
}

/// The condition holds for a repeat too, so a lost reply does no harm.
void Ownership::change_own(const std::string& shard, const aws::Json& attributes, const Until& until) {
  if (std::optional<LeaseRow> row = table_.change(shard, attributes, Condition::owned_by(owner_), until)) {
    rows_[shard] = *std::move(row);
    return;
  }
  const std::optional<LeaseRow> found = table_.get(shard, until);
  if (!found && shard != first_) {
    // Another of the job's processes has ended the shard and deleted its row, unless a successor has.
    change_own(first_, aws::Json::object(), until);
    rows_.erase(shard);
    return;
  }
  const std::string successor = found ? found->owner : "";
  throw FatalError(
      fmt::format("another process has taken over the lease table \"{}\"{}, so this one commits nothing more",
                  table_.name(), successor.empty() ? "" : " as " + successor));
}

void Ownership::write(const std::string& shard, const Progress& progress, const Until& until) {
  renew_if_due(until);
  change_own(shard, attributes_of(progress), until);
}

void Ownership::write(const AppMetadata& metadata, const Until& until) {
  change_own(first_, attributes_of(metadata), until);
}

void Ownership::rewind(const Listing& listing, const Until& until) {
  // Parents come first, since where a shard starts can depend on their rows.
  for (const auto& [id, row] : LeaseRows(rows_)) {
    // Readers have forgotten a shard that has ended and expired, and would take it for a new one.
    if (!listing.shards.contains(id)) continue;
    take(row, until);
    if (!rows_.contains(id)) continue;
    renew_if_due(until);
    change_own(id, attributes_to_create(row.shard, start_of(row.shard)), until);
  }
}

/// Renewing more than the first row only keeps a KCL that is started by mistake from finding every lease free. The
/// first row is renewed last.
std::vector<std::string> Ownership::rows_to_renew() const {
  constexpr std::size_t kMostOthers = 15;
  std::vector<std::string> ids;
  for (const auto& [id, row] : rows_) {
    if (ids.size() < kMostOthers && id != first_ && row.owner == owner_ && !row.progress.position.has_ended())
      ids.push_back(id);
  }
  ids.push_back(first_);
  return ids;
}

void Ownership::renew_if_due(const Until& until) {
  const SteadyClock::time_point now = SteadyClock::now();
  if (now < renewal_due_at()) return;
  const std::vector<std::string> ids = rows_to_renew();
  for (const std::string& id : std::views::reverse(ids)) {
    change_own(id, aws::Json::object(), until);
    renewed_at_ = now;
  }
}

/// Limits a chore, which may be throttled, so that it cannot hold up renewals for long.
Until Ownership::while_leases_are_safe(const Until& until) {
  renew_if_due(until);
  return until.within(options_.failover_time / 3);
}

bool Ownership::has_ended(const std::string& shard) const {
  const auto row = rows_.find(shard);
  return row == rows_.end() || row->second.progress.position.has_ended();
}

void Ownership::remove_an_expired_row(const Listing& listing, const Until& until) {
  if (SteadyClock::now() < remove_at_) return;
  const auto expired = std::ranges::find_if(rows_, [&](const auto& each) {
    return each.first != first_ && each.second.progress.position.has_ended() && !listing.shards.contains(each.first);
  });
  if (expired == rows_.end()) return;
  const LeaseRow row = expired->second;
  // Such a row does no harm, so a failure only puts the work off.
  remove_at_ = SteadyClock::now() + std::chrono::hours(1);
  try {
    table_.remove(row, while_leases_are_safe(until));
  } catch (const aws::Error& error) {
    if (error.name() != "ConditionalCheckFailedException") return;
  } catch (const Interrupted&) {
    if (until.is_over()) throw;
    return;
  }
  rows_.erase(row.shard.id);
  remove_at_ = {};
}

void Ownership::reread_if_due(const Listing& listing, const Until& until) {
  constexpr std::chrono::seconds kInterval{2};
  // Ten rows cost about one read unit, and the tables that KCL 1 creates have ten units a second for all processes.
  constexpr Duration kScanIntervalPerRow{100};
  const SteadyClock::time_point now = SteadyClock::now();
  if (now < reread_at_) return;
  reread_at_ = now + kInterval;
  try {
    if (now < scan_at_) {
      reread_awaited_parents(listing, until);
    } else {
      scan_at_ = now + kScanIntervalPerRow * rows_.size();
      rows_ = table_.scan(while_leases_are_safe(until));
    }
  } catch (const Interrupted&) {
    if (until.is_over()) throw;
  }
}

/// Children wait for the ends of these shards, which should not take until the next scan. A few are read, in turn.
void Ownership::reread_awaited_parents(const Listing& listing, const Until& until) {
  constexpr std::size_t kMostRows = 4;
  std::vector<std::string> awaited;
  for (const auto& [id, shard] : listing.shards) {
    const bool has_begun = std::ranges::all_of(shard.parents, [this](const auto& parent) { return has_ended(parent); });
    if (!shard.is_open && has_begun && !has_ended(id)) awaited.push_back(id);
  }
  std::ranges::rotate(awaited, std::ranges::upper_bound(awaited, last_parent_reread_));
  awaited.resize(std::min(awaited.size(), kMostRows));
  for (const std::string& id : awaited) {
    last_parent_reread_ = id;
    if (std::optional<LeaseRow> row = table_.get(id, while_leases_are_safe(until))) rows_[id] = *std::move(row);
  }
}

void Ownership::release(const Until& until) {
  for (const std::string& id : rows_to_renew())
    table_.change(id, {{"leaseOwner", nullptr}}, Condition::owned_by(owner_), until);
}

}  // namespace millrace::kinesis
