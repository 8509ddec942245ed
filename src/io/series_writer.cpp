#include "io/series_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "millrace/base/log.h"

namespace millrace::detail {

std::int64_t SeriesWriter::last_taken(const AbortHandlers& job) {
  const Lock lock(mutex_);
  reach(Goal::kConnected, job);
  return last_number();
}

void SeriesWriter::write(NumberedBatch batch, const AbortHandlers& job) {
  const Lock lock(mutex_);
  if (batch.number <= last_number()) return;
  if (batch.previous != last_number()) {
    throw FatalError(
        "the store has batches that this checkpoint does not know of, so that is an old copy, or another job has "
        "resumed from it. Resume from the latest checkpoint; to go back, use --start_from. Or give --drop_state with "
        "the sink's name: what waits for the sink is then dropped, and what the job reads from there on may be "
        "written a second time");
  }
  uncommitted_bytes_ += batch.records.size();
  uncommitted_.push_back(std::move(batch));
  reach(uncommitted_bytes_ >= largest_bytes_ ? Goal::kCommitted : Goal::kWritten, job);
}

void SeriesWriter::commit(const AbortHandlers& job) {
  const Lock lock(mutex_);
  if (!uncommitted_.empty()) reach(Goal::kCommitted, job);
}

std::int64_t SeriesWriter::last_number() const {
  return uncommitted_.empty() ? series_.known_committed : uncommitted_.back().number;
}

void SeriesWriter::reach(Goal goal, const AbortHandlers& job) {
  constexpr RetryPolicy kPatient{.attempts = RetryPolicy::kNoLimit, .longest_delay = std::chrono::seconds(2)};
  for (int failures = 1;; ++failures) {
    try {
      try_to_reach(goal);
      return;
    } catch (const ServiceUnavailable& error) {
      writer_.reset();
      warnings_.warn(error.what());
    } catch (...) {
      // Another worker, or another runner's next attempt, must not commit what this one has half written.
      writer_.reset();
      throw;
    }
    job.sleep_for(retry_delay(kPatient, failures));
  }
}

void SeriesWriter::try_to_reach(Goal goal) {
  if (!writer_) connect();
  if (goal == Goal::kConnected) return;
  for (; written_ < uncommitted_.size(); ++written_) writer_->write(uncommitted_[written_].records.text());
  if (goal != Goal::kCommitted || uncommitted_.empty()) return;
  writer_->commit(last_number());
  note_committed(last_number());
}

/// A commit whose answer was lost may have succeeded, and only the store can tell.
void SeriesWriter::connect() {
  if (!uncommitted_.empty()) series_.oldest_pending = uncommitted_.front().made_at;
  writer_ = open_(series_);
  const std::int64_t stored = writer_->recover();
  if (stored < series_.known_committed) {
    log(LogLevel::kWarning,
        fmt::format("the store has no record of the last batches that were committed to it in the series {}. If it has "
                    "been restored from a backup, it lacks their records, which the job cannot write again",
                    series_.id));
  }
  note_committed(std::max(stored, series_.known_committed));
}

void SeriesWriter::note_committed(std::int64_t number) {
  series_.known_committed = number;
  for (; !uncommitted_.empty() && uncommitted_.front().number <= number; uncommitted_.pop_front())
    uncommitted_bytes_ -= uncommitted_.front().records.size();
  written_ = 0;
}

}  // namespace millrace::detail
