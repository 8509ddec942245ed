#include "engine/schedule/parked_restrictions.h"

#include <algorithm>
#include <utility>

namespace millrace::engine {

class ParkedRestrictions::Bell final : public Signal::Listener {
 public:
  explicit Bell(std::shared_ptr<Idlers> idlers) : idlers_(std::move(idlers)) {}

  void on_signal() override {
    const std::scoped_lock lock(idlers_->mutex);
    has_rung = true;
    idlers_->wake_all();
  }

  bool has_rung = false;

 private:
  std::shared_ptr<Idlers> idlers_;
};

void ParkedRestrictions::add(QueuedBatch parcel, const stage::Resumption& resumption, std::uint64_t since,
                             const std::shared_ptr<Idlers>& idlers) {
  constexpr Duration kLongestDelay = std::chrono::hours(24 * 365);
  Waiting& added = waiting_.emplace_back(Waiting{
      std::move(parcel), std::chrono::steady_clock::now() + std::min(resumption.delay, kLongestDelay), nullptr});
  if (!resumption.signal) return;
  added.bell = std::make_shared<Bell>(idlers);
  added.bell->has_rung = !resumption.signal->listen(since, added.bell);
}

std::optional<QueuedBatch> ParkedRestrictions::take(bool at_once, SteadyTime now, std::optional<SteadyTime>& deadline,
                                                    const std::function<bool(Origin)>& is_held_back) {
  constexpr std::size_t kMostCompared = 16;
  constexpr std::chrono::milliseconds kLongestPassedOver{100};
  auto chosen = waiting_.end();
  std::size_t compared = 0;
  for (auto each = waiting_.begin(); each != waiting_.end() && compared < kMostCompared; ++each) {
    if (!at_once && each->ready_at > now && !(each->bell && each->bell->has_rung)) {
      deadline = std::min(deadline.value_or(each->ready_at), each->ready_at);
      continue;
    }
    if (is_held_back(each->parcel.origin)) continue;
    ++compared;
    each->ready_at = std::min(each->ready_at, now);
    const bool is_overdue = now - each->ready_at > kLongestPassedOver;
    if (chosen == waiting_.end() || is_overdue || each->parcel.hold < chosen->parcel.hold) chosen = each;
    if (is_overdue) break;
  }
  if (chosen == waiting_.end()) return std::nullopt;
  QueuedBatch parcel = std::move(chosen->parcel);
  waiting_.erase(chosen);
  return parcel;
}

Timestamp ParkedRestrictions::hold(bool draining) const {
  Timestamp earliest = kMaxTimestamp;
  for (const Waiting& each : waiting_) earliest = std::min(earliest, each.parcel.hold.value_or(kMinTimestamp));
  if (draining) return earliest;
  for (const QueuedBatch& parcel : retired_) earliest = std::min(earliest, parcel.hold.value_or(kMinTimestamp));
  return earliest;
}

void ParkedRestrictions::store_all(SpillWriter& file, std::vector<Extent>& into) {
  for (Waiting& each : waiting_) into.push_back(each.parcel.store(file));
  for (QueuedBatch& parcel : retired_) into.push_back(parcel.store(file));
}

}  // namespace millrace::engine
