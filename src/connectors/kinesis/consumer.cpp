#include "connectors/kinesis/consumer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/process_name.h"
#include "connectors/kinesis/takeover.h"
#include "millrace/base/error.h"
#include "millrace/base/hash.h"
#include "millrace/base/log.h"

namespace millrace::kinesis {
namespace {

constexpr std::chrono::seconds kShutdownTimeout{5};

}  // namespace

Consumer::Consumer(ConsumerSettings settings, std::string owner)
    : settings_(std::move(settings)),
      owner_(std::move(owner)),
      api_(settings_.address, settings_.options.credentials),
      table_(settings_.options.app_name, settings_.dynamodb,
             settings_.options.dynamodb_credentials.value_or(settings_.options.credentials)),
      ownership_(table_, api_, settings_.options, owner_, settings_.on_standby),
      parts_({.max_out_of_order = settings_.max_out_of_order,
              .idle_after = settings_.options.idle_after,
              .has_all_readers = settings_.is_sole_process}),
      fetcher_(
          std::in_place, api_, settings_.options, settings_.temp_location, [this] { return shard_map(); },
          [this] { return holds_leases(); }),
      lister_([this](const std::stop_token& stop) { guarded(&Consumer::list_shards, stop); }),
      keeper_([this](const std::stop_token& stop) { guarded(&Consumer::keep_table, stop); }) {}

Consumer::~Consumer() {
  keeper_.request_stop();
  lister_ = {};
  keeper_ = {};
  fetcher_.reset();
  if (!shard_map_) return;
  try {
    const auto time_for_rows = std::chrono::milliseconds(50) * unwritten_.shards.size();
    const Until until = Until().within(kShutdownTimeout + time_for_rows);
    write_commits(until);
    if (settings_.is_sole_process) ownership_.release(until);
  } catch (const std::exception& error) {
    if (!failure_)
      log(LogLevel::kWarning,
          fmt::format("the lease table \"{}\" is left behind the results: {}", table_.name(), error.what()));
  }
}

void Consumer::guarded(void (Consumer::*work)(const std::stop_token&), const std::stop_token& stop) {
  try {
    (this->*work)(stop);
  } catch (...) {
    if (stop.stop_requested()) return;
    detail::Lock lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    lock.unlock();
    wake_everyone();
  }
}

void Consumer::wake_everyone() {
  changed_.notify_all();
  signals_.notify_all();
}

void Consumer::keep_table(const std::stop_token& stop) {
  const Until until{stop};
  const StreamSummary stream = api_.describe(until);
  look_for_table_of_spark(stream, until);
  ownership_.acquire(stream, started_at_, until);
  detail::Lock lock(mutex_);
  stream_ = stream;
  lock.unlock();
  changed_.notify_all();

  std::shared_ptr<const Listing> listing;
  SteadyClock::time_point write_at{};
  while (!stop.stop_requested()) {
    lock.lock();
    // A child waits for its parent's end, so that does not wait for the interval.
    const auto should_write = [&]() MILLRACE_REQUIRES(mutex_) {
      return has_unwritten_end_ || (has_unwritten_ && SteadyClock::now() >= write_at);
    };
    const SteadyClock::time_point wake_at =
        std::min(ownership_.renewal_due_at(), has_unwritten_ ? write_at : SteadyClock::time_point::max());
    changed_.wait_until(lock.native(), stop, wake_at, [&]() MILLRACE_REQUIRES(mutex_) {
      return listing_ != listing || should_write() || should_rewind_;
    });
    const bool rewinds = should_rewind_;
    const bool writes = should_write();
    const bool is_first_listing = !listing;
    listing = listing_;
    lock.unlock();

    ownership_.renew_if_due(until);
    changed_.notify_all();
    if (!listing) continue;
    if (!settings_.is_sole_process) {
      ownership_.reread_if_due(*listing, until);
      fetcher().forget_feeds_unread_for(std::chrono::minutes(1));
    }
    ownership_.add_rows(*listing, until);
    if (rewinds) ownership_.rewind(*listing, until);
    if (is_first_listing || rewinds) closed_before_start_ = find_shards_before_start(*listing, until);
    if (writes) {
      write_commits(until);
      write_at = SteadyClock::now() + settings_.options.checkpoint_interval.value_or(Duration(0));
    }
    publish_shard_map();
    if (rewinds) {
      lock.lock();
      should_rewind_ = false;
      lock.unlock();
      changed_.notify_all();
    }
    ownership_.remove_an_expired_row(*listing, until);
  }
}

void Consumer::look_for_table_of_spark(const StreamSummary& stream, const Until& until) {
  if (!settings_.dynamodb_of_spark || !table_.sample(until).empty()) return;
  LeaseTable namesake(table_.name(), *settings_.dynamodb_of_spark,
                      settings_.options.dynamodb_credentials.value_or(settings_.options.credentials));
  require_no_namesake(table_, namesake, stream, api_, until);
}

/// Finds the shards that are yet to be read from an initial time, and that had closed by then.
std::set<std::string> Consumer::find_shards_before_start(const Listing& listing, const Until& until) {
  Timestamp start = kMaxTimestamp;
  for (const auto& [id, row] : ownership_.rows()) {
    const auto listed = listing.shards.find(id);
    const bool is_closed = listed != listing.shards.end() && !listed->second.is_open;
    const Position& position = row.progress.position;
    if (is_closed && position.kind == Position::Kind::kAtTimestamp) start = std::min(start, position.time);
  }
  if (start == kMaxTimestamp || start == kMinTimestamp) return {};
  return api_.find_closed_before(start, listing, until);
}

void Consumer::list_shards(const std::stop_token& stop) {
  const Until until{stop};
  detail::Lock lock(mutex_);
  if (!changed_.wait(lock.native(), stop, [this]() MILLRACE_REQUIRES(mutex_) { return !stream_.identity.empty(); }))
    return;
  StreamSummary stream = stream_;
  lock.unlock();
  // An account may describe streams only 20 times a second.
  constexpr std::chrono::seconds kDescribeInterval{10};
  std::shared_ptr<const Listing> listing;
  SteadyClock::time_point describe_at = started_at_ + kDescribeInterval;
  while (true) {
    listing =
        std::make_shared<const Listing>(listing ? api_.list_shards_again(*listing, until) : api_.list_shards(until));
    if (SteadyClock::now() >= describe_at) {
      stream = api_.describe_again(stream.identity, until);
      describe_at = SteadyClock::now() + kDescribeInterval;
    }
    lock.lock();
    stream_ = stream;
    listing_ = listing;
    listed_at_ = SteadyClock::now();
    lock.unlock();
    changed_.notify_all();
    until.sleep_for(std::max(settings_.options.poll_interval, Duration(200)));
  }
}

void Consumer::write_commits(const Until& until) {
  detail::Lock lock(mutex_);
  if (!std::exchange(has_unwritten_, false)) return;
  has_unwritten_end_ = false;
  const Commit commit = unwritten_;
  lock.unlock();
  // They stay until they are written, so that a stop in the midst of this loses none.
  const auto forget = [this](const std::string& shard, const Progress& written) {
    const detail::Lock forgetting(mutex_);
    if (!unwritten_.shards.at(shard).is_news_to(written)) unwritten_.shards.erase(shard);
  };
  try {
    AppMetadata metadata = ownership_.metadata();
    metadata.batch_end = std::max(metadata.batch_end, commit.batch_end);
    for (const auto& [shard, progress] : commit.shards) {
      const auto row = ownership_.rows().find(shard);
      if (row != ownership_.rows().end() && progress.is_news_to(row->second.progress)) {
        // The job is named first, so that no position is ever ahead of a state that the table does not mention.
        if (progress.position.is_past(row->second.progress.position)) metadata.job = commit.job;
        if (metadata != ownership_.metadata()) ownership_.write(metadata, until);
        ownership_.write(shard, progress, until);
      }
      forget(shard, progress);
    }
    if (metadata != ownership_.metadata()) ownership_.write(metadata, until);
  } catch (const Interrupted&) {
    const detail::Lock interrupted(mutex_);
    has_unwritten_ = true;
    throw;
  }
}

void Consumer::publish_shard_map() {
  detail::Lock lock(mutex_);
  const std::shared_ptr<const Listing> listing = listing_;
  ShardMap shard_map{shard_map_ ? shard_map_->version + 1 : detail::hash_bytes(detail::random_token()), stream_,
                     listing->time, ownership_.table_created_at(), ownership_.metadata()};
  lock.unlock();
  shard_map.entries = shard_map_entries(*listing, ownership_.rows(), ownership_.long_finished());
  for (auto& [id, entry] : shard_map.entries) {
    entry.closed_before_start =
        entry.stored.position.kind == Position::Kind::kAtTimestamp && closed_before_start_.contains(id);
    parts_.note_time(entry.stored.event_time_reached());
  }
  lock.lock();
  shard_map_ = std::make_shared<const ShardMap>(std::move(shard_map));
  lock.unlock();
  wake_everyone();
}

std::shared_ptr<const ShardMap> Consumer::shard_map() {
  const detail::Lock lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
  return shard_map_;
}

std::shared_ptr<const ShardMap> Consumer::await_shard_map(const std::stop_token& stop) {
  detail::Lock lock(mutex_);
  changed_.wait(lock.native(), stop, [this]() MILLRACE_REQUIRES(mutex_) { return shard_map_ || failure_; });
  lock.unlock();
  return shard_map();
}

bool Consumer::holds_leases() const {
  return SteadyClock::now() < ownership_.renewed_at() + settings_.options.failover_time * 4 / 5;
}

void Consumer::confirm(const std::stop_token& ending) {
  const auto has_outcome = [this]() MILLRACE_REQUIRES(mutex_) { return failure_ || holds_leases(); };
  detail::Lock lock(mutex_);
  constexpr std::chrono::milliseconds kLookAgain{100};
  while (!ending.stop_requested() && !has_outcome()) changed_.wait_for(lock.native(), kLookAgain);
  if (!changed_.wait_for(lock.native(), kShutdownTimeout, has_outcome))
    throw FatalError(
        fmt::format("the leases in \"{}\" cannot be renewed, so another process may have taken over", table_.name()));
  if (failure_) std::rethrow_exception(failure_);
}

void Consumer::commit(Commit commit) {
  const detail::Lock lock(mutex_);
  for (auto& [shard, progress] : commit.shards) {
    has_unwritten_end_ = has_unwritten_end_ || progress.position.has_ended();
    const auto [kept, is_new] = unwritten_.shards.try_emplace(shard, progress);
    if (!is_new && !kept->second.position.is_past(progress.position)) kept->second = std::move(progress);
  }
  unwritten_.job = std::move(commit.job);
  unwritten_.batch_end = std::max(unwritten_.batch_end, commit.batch_end);
  has_unwritten_ = true;
  changed_.notify_all();
}

void Consumer::rewind_table(const std::stop_token& stop) {
  detail::Lock lock(mutex_);
  should_rewind_ = true;
  changed_.notify_all();
  if (!changed_.wait(lock.native(), stop, [this]() MILLRACE_REQUIRES(mutex_) { return !should_rewind_ || failure_; }))
    throw Interrupted();
  if (failure_) std::rethrow_exception(failure_);
}

bool Consumer::is_in_touch() {
  const detail::Lock lock(mutex_);
  return SteadyClock::now() - listed_at_ < longest_silence(settings_.options);
}

}  // namespace millrace::kinesis
