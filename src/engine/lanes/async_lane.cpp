#include "engine/lanes/async_lane.h"

#include <array>
#include <utility>
#include <vector>

#include "engine/lanes/queued_batch.h"

namespace millrace::engine {

void AsyncLane::absorb(stage::Batch& batch, LaneHost& host) {
  if (!calls_) calls_.emplace(logic_, host.waker());
  calls_->add(std::move(batch));
}

void AsyncLane::fire(LaneHost& host) {
  if (!calls_) return;
  const stage::AsyncCalls::News news = calls_->take_news(Duration(0));
  if (news.empty()) return;
  auto& step = static_cast<stage::AsyncOperator&>(host.first_operator());
  if (news.trouble) step.warn(*news.trouble);

  // Results are dealt to several origins by key, so that several workers can take them on and keep each key's order.
  constexpr std::size_t kOrigins = 8;
  std::array<std::vector<stage::AsyncCall*>, kOrigins> by_origin;
  for (stage::AsyncCall* call : news.answered) by_origin[call->key_hash % kOrigins].push_back(call);
  for (std::size_t origin = 0; origin < kOrigins; ++origin) {
    if (by_origin[origin].empty()) continue;
    stage::AsyncCalls::Results results = calls_->release(by_origin[origin]);
    host.set_origin(origin + 1);
    step.set_answers(results.answers);
    host.input().deliver(results.elements);
  }
}

LaneStatus AsyncLane::status() const {
  if (!calls_) return {};
  return {.pinned_bytes = calls_->bytes(), .schedule = {.hold = calls_->earliest_time()}, .is_full = is_full()};
}

void AsyncLane::begin_snapshot(StateSnapshot& into, SpillWriter& file) {
  if (calls_ && !calls_->empty()) into.parts.push_back({0, QueuedBatch::of(calls_->copy_elements()).store(file)});
}

}  // namespace millrace::engine
