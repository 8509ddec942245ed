#include "state/wake_queue.h"

#include <algorithm>
#include <tuple>
#include <utility>

namespace millrace::state {
namespace {

constexpr auto kIsLater = [](const WakeQueue::Wake& a, const WakeQueue::Wake& b) { return a.time > b.time; };

constexpr Duration kBucketSpan{512};
constexpr std::size_t kBytesPerBucket = 112;

}  // namespace

void WakeQueue::push(Wake wake) {
  const auto [place, is_new] = buckets_.try_emplace(floor_to(wake.time, kBucketSpan) + kBucketSpan);
  Bucket& bucket = place->second;
  const std::size_t capacity = bucket.wakes.capacity();
  bucket.earliest = std::min(bucket.earliest, wake.time);
  bytes_ += bucket.wakes.emplace_back(std::move(wake)).key.heap_bytes();
  bytes_ += ((bucket.wakes.capacity() - capacity) * sizeof(Wake)) + (is_new ? kBytesPerBucket : 0);
  if (bucket.is_heap) std::ranges::push_heap(bucket.wakes, kIsLater);
}

Timestamp WakeQueue::earliest() const { return std::min(earliest_in_memory(), spilled_.earliest_end()); }

/// If only part of it is due.
void WakeQueue::order_first_bucket(Timestamp limit) {
  if (earliest_in_memory() >= limit) return;
  auto& [end, bucket] = *buckets_.begin();
  if (end <= limit || std::exchange(bucket.is_heap, true)) return;
  std::ranges::make_heap(bucket.wakes, kIsLater);
  bucket.earliest = bucket.wakes.front().time;
}

std::optional<WakeQueue::Wake> WakeQueue::pop_before(Timestamp limit, const SpillLimits& limits) {
  order_first_bucket(limit);
  if (earliest() >= limit) return std::nullopt;
  if (earliest_in_memory() >= limit) {
    load_before(limit, limits);
    order_first_bucket(limit);
  }
  Bucket& bucket = buckets_.begin()->second;

  if (bucket.is_heap) std::ranges::pop_heap(bucket.wakes, kIsLater);
  Wake wake = std::move(bucket.wakes.back());
  bucket.wakes.pop_back();
  bytes_ -= wake.key.heap_bytes();
  if (bucket.wakes.empty()) {
    bytes_ -= (bucket.wakes.capacity() * sizeof(Wake)) + kBytesPerBucket;
    buckets_.erase(buckets_.begin());
  } else if (bucket.is_heap) {
    bucket.earliest = bucket.wakes.front().time;
  }
  return wake;
}

void WakeQueue::load_before(Timestamp limit, const SpillLimits& limits) {
  RunMerger merger(spilled_.runs(), limits.page_bytes);
  for (std::size_t loaded = 0;
       !merger.done() && merger.current().key().window.end < limit && loaded < limits.page_bytes / 4;
       merger.advance(), ++loaded) {
    const RecordKey& record = merger.current().key();
    push({record.window.end, record.hash, static_cast<std::uint32_t>(merger.current().values().count),
          KeyBytes(record.bytes)});
  }
  spilled_.keep_unread(merger);
}

void WakeQueue::spill(const SpillLimits& limits, SpillWriter& file) {
  constexpr std::size_t kFanIn = 8;
  if (buckets_.empty()) return;
  RunWriter run(file);
  Timestamp earliest = kNoTime;
  for (auto& [end, bucket] : std::exchange(buckets_, {})) {
    std::ranges::sort(bucket.wakes, {},
                      [](const Wake& wake) { return std::tuple(wake.time, wake.hash, wake.key.view()); });
    earliest = std::min(earliest, bucket.wakes.front().time);
    for (const Wake& wake : bucket.wakes)
      run.add({{wake.time, wake.time}, wake.hash, wake.key.view()}, wake.key_group, "");
  }
  bytes_ = 0;
  spilled_.add(run.finish(), earliest);
  spilled_.merge_by_tiers(kFanIn, limits.page_bytes, file);
}

}  // namespace millrace::state
