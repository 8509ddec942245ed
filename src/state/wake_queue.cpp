#include "state/wake_queue.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "millrace/coders/encode.h"

namespace millrace::state {
namespace {

constexpr auto kIsLater = [](const WakeQueue::Wake& a, const WakeQueue::Wake& b) { return a.time > b.time; };

constexpr Duration kBucketSpan{512};
constexpr std::size_t kBytesPerBucket = 112;
constexpr std::size_t kWakeFanIn = 8;

// A spilled wake is a record with no values, whose key is the whole wake. It starts with the time, in an encoding that
// sorts as times do.
void encode_wake(const WakeQueue::Wake& wake, Encoder& out) {
  encode(wake.time, out);
  out.put_big_endian(wake.hash, sizeof wake.hash);
  out.put_big_endian(wake.key_group, sizeof wake.key_group);
  out.put_raw(wake.key.view());
}

WakeQueue::Wake decode_wake(const RecordKey& record) {
  Decoder in(record.bytes);
  return {.time = decode<Timestamp>(in),
          .hash = static_cast<std::uint32_t>(in.get_big_endian(sizeof(std::uint32_t))),
          .key_group = static_cast<std::uint32_t>(in.get_big_endian(sizeof(std::uint32_t))),
          .key = KeyBytes(in.get_raw(in.remaining()))};
}

Timestamp time_of_wake(const RecordKey& record) {
  Decoder in(record.bytes);
  return decode<Timestamp>(in);
}

}  // namespace

WakeQueue::WakeQueue(const SpillLimits& limits)
    : wakes_per_load_(limits.page_bytes / 4), spilled_({.fan_in = kWakeFanIn}, limits.page_bytes, time_of_wake) {}

void WakeQueue::push(Wake wake) {
  const auto [place, is_new] = buckets_.try_emplace(floor_to(wake.time, kBucketSpan) + kBucketSpan);
  Bucket& bucket = place->second;
  const std::size_t capacity = bucket.wakes.capacity();
  bucket.earliest = std::min(bucket.earliest, wake.time);
  bytes_ += bucket.wakes.emplace_back(std::move(wake)).key.heap_bytes();
  bytes_ += ((bucket.wakes.capacity() - capacity) * sizeof(Wake)) + (is_new ? kBytesPerBucket : 0);
  if (bucket.is_heap) std::ranges::push_heap(bucket.wakes, kIsLater);
}

Timestamp WakeQueue::earliest() const { return std::min(earliest_in_memory(), spilled_.earliest()); }

/// Makes a heap of the first bucket if only some of its wakes may be due, so that those can be told from the others.
void WakeQueue::order_first_bucket(Timestamp limit) {
  if (earliest_in_memory() >= limit) return;
  auto& [end, bucket] = *buckets_.begin();
  if (end <= limit || bucket.is_heap) return;
  bucket.is_heap = true;
  std::ranges::make_heap(bucket.wakes, kIsLater);
  bucket.earliest = bucket.wakes.front().time;
}

std::optional<WakeQueue::Wake> WakeQueue::pop_before(Timestamp limit) {
  order_first_bucket(limit);
  if (earliest() >= limit) return std::nullopt;
  if (earliest_in_memory() >= limit) {
    load_before(limit);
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

void WakeQueue::load_before(Timestamp limit) {
  spilled_.consume(limit - Duration(1), [&](RunMerger& merger) {
    for (std::size_t loaded = 0; loaded < wakes_per_load_; ++loaded) {
      if (merger.done() || time_of_wake(merger.current().key()) >= limit) return;
      push(decode_wake(merger.current().key()));
      merger.advance();
    }
  });
}

std::vector<WakeQueue::Wake> WakeQueue::take_latest(Slice& slice) {
  std::vector<Wake> taken;
  while (!buckets_.empty() && !slice.is_spent()) {
    const auto last = std::prev(buckets_.end());
    std::vector<Wake>& wakes = last->second.wakes;
    // What is left of a heap without its last elements is still a heap.
    for (; !wakes.empty() && !slice.is_spent(); wakes.pop_back()) {
      slice.spend_on_record(sizeof(Wake) + wakes.back().key.heap_bytes());
      bytes_ -= taken.emplace_back(std::move(wakes.back())).key.heap_bytes();
    }
    bytes_ -= wakes.capacity() * sizeof(Wake);
    if (2 * wakes.size() <= wakes.capacity()) wakes.shrink_to_fit();
    if (wakes.empty()) {
      bytes_ -= kBytesPerBucket;
      buckets_.erase(last);
    } else {
      bytes_ += wakes.capacity() * sizeof(Wake);
    }
  }
  return taken;
}

void WakeQueue::spill(Slice& slice, SpillWriter& file) {
  std::vector<Wake> wakes = take_latest(slice);
  if (wakes.empty()) return;
  std::ranges::sort(wakes, [](const Wake& a, const Wake& b) {
    const auto order = std::tie(a.time, a.hash, a.key_group) <=> std::tie(b.time, b.hash, b.key_group);
    return order != 0 ? order < 0 : a.key.view() < b.key.view();
  });
  RunWriter run(file);
  Encoder encoded;
  for (const Wake& wake : wakes) {
    encoded.clear();
    encode_wake(wake, encoded);
    run.add({.bytes = encoded.bytes()}, 0, "");
  }
  spilled_.add(run.finish(), wakes.front().time);
}

}  // namespace millrace::state
