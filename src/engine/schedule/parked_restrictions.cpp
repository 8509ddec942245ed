#include "engine/schedule/parked_restrictions.h"

#include <algorithm>

namespace millrace::engine {
namespace {

bool is_ready(const Residual& residual, SteadyTime now) {
  return residual.ready_at <= now || (residual.listener && residual.listener->has_input());
}

}  // namespace

void ParkedRestrictions::add(Residual residual) {
  waiting_hold_ = std::min(waiting_hold_, residual.batch.watermark);
  waiting_.push_back(std::move(residual));
}

void ParkedRestrictions::retire(QueuedBatch batch) {
  retired_hold_ = std::min(retired_hold_, batch.watermark);
  retired_.push_back(std::move(batch));
}

SteadyTime ParkedRestrictions::next_ready(SteadyTime now, const IsHeldBack& is_held_back) const {
  SteadyTime earliest = kNever;
  for (const Residual& each : waiting_) {
    if (!is_ready(each, now)) {
      earliest = std::min(earliest, each.ready_at);
    } else if (!is_held_back(each.batch.origin)) {
      return now;
    }
  }
  return earliest;
}

std::optional<QueuedBatch> ParkedRestrictions::take(bool at_once, SteadyTime now, const IsHeldBack& is_held_back) {
  constexpr std::size_t kMostCompared = 16;
  constexpr std::chrono::milliseconds kLongestWaitForTurn{100};
  auto chosen = waiting_.end();
  std::size_t compared = 0;
  for (auto each = waiting_.begin(); each != waiting_.end() && compared < kMostCompared; ++each) {
    if ((!at_once && !is_ready(*each, now)) || is_held_back(each->batch.origin)) continue;
    ++compared;
    each->ready_at = std::min(each->ready_at, now);
    const bool is_overdue = now - each->ready_at > kLongestWaitForTurn;
    if (chosen == waiting_.end() || is_overdue || each->batch.watermark < chosen->batch.watermark) chosen = each;
    if (is_overdue) break;
  }
  if (chosen == waiting_.end()) return std::nullopt;

  QueuedBatch batch = std::move(chosen->batch);
  waiting_.erase(chosen);
  waiting_hold_ = kMaxTimestamp;
  for (const Residual& each : waiting_) waiting_hold_ = std::min(waiting_hold_, each.batch.watermark);
  return batch;
}

void ParkedRestrictions::store_all(SpillWriter& file, std::vector<Extent>& into) {
  into.reserve(into.size() + waiting_.size() + retired_.size());
  for (Residual& each : waiting_) into.push_back(each.batch.store(file));
  for (QueuedBatch& batch : retired_) into.push_back(batch.store(file));
}

}  // namespace millrace::engine
