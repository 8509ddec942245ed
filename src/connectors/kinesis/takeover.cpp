#include "connectors/kinesis/takeover.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/process_name.h"
#include "millrace/base/log.h"

namespace millrace::kinesis {
namespace {

constexpr std::string_view kWaysToStartAfresh = "Choose another application name, or delete the table to start afresh";

/// Why a position cannot be in this stream, if Kinesis says that it cannot.
std::optional<std::string> objection_to(const LeaseRow& row, StreamApi& api, const Until& until) {
  try {
    api.client().call("GetShardIterator",
                      api.naming_stream({{"ShardId", row.shard.id},
                                         {"ShardIteratorType", "AT_SEQUENCE_NUMBER"},
                                         {"StartingSequenceNumber", row.progress.position.sequence_number}}),
                      until);
    return std::nullopt;
  } catch (const aws::Error& error) {
    return error.what();
  }
}

/// Whether the listed stream has, or may once have had, a shard like the row's.
bool may_be_of(const Listing& listing, const LeaseRow& row) {
  const auto listed = listing.shards.find(row.shard.id);
  if (listed == listing.shards.end()) return row.shard.id < listing.shards.rbegin()->first;
  return row.shard.first_hash_key.empty() || row.shard.first_hash_key == listed->second.first_hash_key;
}

bool have_same_beats(const LeaseRows& before, const LeaseRows& after) {
  return std::ranges::equal(before, after, [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.counter == b.second.counter && a.second.owner == b.second.owner;
  });
}

}  // namespace

void require_rows_of_stream(const LeaseRows& rows, const std::string& identity, const StreamOptions& options,
                            LeaseTable& table, StreamApi& api, const Until& until) {
  for (const LeaseRow& row : std::views::values(rows)) {
    if (row.stream.empty() || row.stream == identity) continue;
    const bool is_namesake = row.stream.starts_with(identity.substr(0, identity.find(',') + 1));
    table.refuse(fmt::format("{}: its positions are in {}, and not in {}. {}",
                             is_namesake ? "the stream was deleted and recreated" : "it is for another stream",
                             row.stream, identity, kWaysToStartAfresh));
  }
  if (std::ranges::none_of(std::views::values(rows), &LeaseRow::is_foreign)) return;

  const Listing listing = api.list_shards(until);
  int samples = options.accept_lost_records ? 0 : 8;
  for (const auto& [id, row] : rows) {
    if (!row.stream.empty()) continue;
    const bool is_listed = listing.shards.contains(id);
    if (!may_be_of(listing, row)) {
      table.refuse(fmt::format("it is for another stream, since \"{}\" has no shard like its {}. {}", api.name(), id,
                               kWaysToStartAfresh));
    }
    if (!is_listed || row.progress.position.kind != Position::Kind::kAfterRecord || samples-- <= 0) continue;
    if (const std::optional<std::string> objection = objection_to(row, api, until)) {
      table.refuse(
          fmt::format("its position in {} is in another stream than \"{}\", or has expired ({}). {}; or, if it is the "
                      "right stream, set accept_lost_records",
                      id, api.name(), *objection, kWaysToStartAfresh));
    }
  }
}

void require_no_namesake(const LeaseTable& table, LeaseTable& namesake, const StreamSummary& stream, StreamApi& api,
                         const Until& until) {
  constexpr std::chrono::seconds kTimeout{30};
  LeaseRows rows;
  try {
    rows = namesake.sample(until.within(kTimeout));
  } catch (const FatalError& error) {
    if (until.is_over()) throw;
    // Spark could not have kept its table there with this role and network either.
    log(LogLevel::kWarning,
        fmt::format("cannot tell whether Spark has left a lease table in {}, its default region: {}", kRegionOfSpark,
                    error.what()));
  }
  if (rows.empty()) return;
  const Listing listing = api.list_shards(until);
  for (const LeaseRow& row : std::views::values(rows)) {
    if (row.stream.empty() ? !may_be_of(listing, row) : row.stream != stream.identity) return;
  }
  table.refuse(fmt::format(
      "it has no positions in {0}, but a table of that name in {1} has, which is where Spark keeps it unless it is "
      "given "
      "a regionName. To go on from those positions, set region to {1} and name the stream by its ARN, {2}. To start "
      "afresh, choose another application name",
      table.region(), kRegionOfSpark, stream.arn));
}

std::optional<LeaseRow> await_abandonment(const LeaseRows& rows, const std::string& owner, Duration failover_time,
                                          LeaseTable& table, const std::function<void()>& on_standby,
                                          const Until& until) {
  // One of our jobs always renews the first row, but KCL's workers each renew their own.
  const std::string first = rows.begin()->first;
  const auto foreign = std::ranges::find_if(rows, [](const auto& each) { return each.second.has_foreign_owner(); });
  const bool is_ours = foreign == rows.end();
  LeaseRows watched = is_ours ? LeaseRows{*rows.begin()} : rows;
  SteadyClock::time_point still_since = SteadyClock::now();
  for (bool has_waited = false; watched.contains(first); has_waited = true) {
    LeaseRow row = watched.at(first);
    if (row.owner == owner) break;
    if (is_ours && (row.owner.empty() || detail::is_known_to_be_dead(row.owner.substr(kOwnerPrefix.size()))))
      return row;
    if (!has_waited) {
      on_standby();
      log(LogLevel::kWarning,
          fmt::format("\"{}\" is leased to {}; waiting as a standby until its leases go unrenewed for {} ms",
                      table.name(), is_ours ? row.owner : foreign->second.owner, failover_time.count()));
    }
    until.sleep_for(is_ours ? std::min(failover_time / 10, Duration(500)) : failover_time / 5);
    const SteadyClock::time_point asked_at = SteadyClock::now();
    LeaseRows seen = is_ours ? LeaseRows() : table.scan(until);
    if (const std::optional<LeaseRow> again = is_ours ? table.get(first, until) : std::nullopt) seen[first] = *again;
    if (!have_same_beats(watched, seen)) still_since = SteadyClock::now();
    else if (asked_at - still_since >= failover_time) return row;
    watched = std::move(seen);
  }
  return std::nullopt;
}

}  // namespace millrace::kinesis
