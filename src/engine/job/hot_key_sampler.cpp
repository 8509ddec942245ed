#include "engine/job/hot_key_sampler.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "engine/job/element_samples.h"

namespace millrace::engine {
namespace {

/// With half of this many rows, a share is within about three percentage points in 19 samples of 20.
constexpr std::size_t kMostSampledRows = 2048;
constexpr std::size_t kFewestSampledRows = 200;
constexpr std::chrono::seconds kSamplePeriod{30};

constexpr double kLeastHotShare = 0.05;
constexpr std::size_t kMostHotKeys = 3;

/// A hot key has at least this many rows in one of the two samples, so no other key needs to be printed.
constexpr std::size_t kRowsBeforePrinting = 4;

}  // namespace

void HotKeySampler::sample_from(std::size_t first_row, stage::Values& pairs, std::minstd_rand& random) {
  const detail::Lock lock(mutex_);
  std::size_t start = 0;
  for (std::size_t row = first_row; row < pairs.size(); row = start + (random() & (present_.stride - 1))) {
    take(pairs.at(row));
    start += present_.stride;
    if (present_.rows >= kMostSampledRows) forget_half(random);
  }
}

void HotKeySampler::take(const void* pair) {
  std::uint64_t hash = 0;
  keys_.hash_pairs(pair, 1, &hash);
  Key& key = present_.by_hash[hash];
  ++key.rows;
  ++present_.rows;
  if (keeps_text_ && key.rows >= kRowsBeforePrinting && key.text.empty())
    key.text = print_for_status([&](detail::Printer& out) { keys_.print_key(pair, out); });
}

void HotKeySampler::forget_half(std::minstd_rand& random) {
  present_.rows = 0;
  for (auto& [hash, key] : present_.by_hash) {
    std::size_t kept = 0;
    for (std::size_t row = 0; row < key.rows; ++row) kept += random() % 2;
    key.rows = kept;
    present_.rows += kept;
  }
  std::erase_if(present_.by_hash, [](const auto& each) { return each.second.rows == 0; });
  present_.stride *= 2;
  stride_ = present_.stride;
}

std::vector<runner::HotKey> HotKeySampler::report(SteadyTime now) {
  const detail::Lock lock(mutex_);
  // A stage whose input has ended keeps its last sample, since it may only now be working through the hot key.
  if (now - began_at_ >= kSamplePeriod && present_.rows >= kFewestSampledRows) {
    former_ = std::exchange(present_, {});
    stride_ = present_.stride;
    began_at_ = now;
  }
  if (former_.rows + present_.rows < kFewestSampledRows) return {};
  return find_hottest();
}

std::vector<runner::HotKey> HotKeySampler::find_hottest() const {
  const auto all_rows = static_cast<double>((former_.rows * former_.stride) + (present_.rows * present_.stride));
  std::unordered_map<std::uint64_t, runner::HotKey> by_hash;
  for (const Sample* sample : {&former_, &present_}) {
    for (const auto& [hash, key] : sample->by_hash) {
      // Most keys are seen once, which adds next to nothing to a share.
      if (key.rows == 1) continue;
      runner::HotKey& sum = by_hash[hash];
      sum.share += static_cast<double>(key.rows * sample->stride) / all_rows;
      if (!key.text.empty()) sum.text = key.text;
    }
  }
  std::vector<runner::HotKey> hottest;
  for (auto& [hash, key] : by_hash) {
    if (key.share >= kLeastHotShare) hottest.push_back(std::move(key));
  }
  std::ranges::sort(hottest, std::greater(), &runner::HotKey::share);
  hottest.resize(std::min(hottest.size(), kMostHotKeys));
  return hottest;
}

}  // namespace millrace::engine
