#include "state/wake_queue.h"

#include <array>
#include <random>
#include <set>

#include "support/pipelines.h"

namespace millrace::test {
namespace {

// Limits go back as well as forward, as a clock may.
TEST(WakeQueue, RandomUseGivesEachWakeOnceAndOnlyWhenItIsDue) {
  const state::SpillLimits limits{
      .page_bytes = 256, .resident_group_bytes = 4096, .merge_fan_in = 8, .slice_units = 1024};
  for (std::uint64_t seed = 0; seed < random_cases(20); ++seed) {
    std::mt19937_64 random(seed);
    const auto below = [&random](Number limit) { return std::uniform_int_distribution<Number>(0, limit - 1)(random); };
    SpillWriter file("");
    state::WakeQueue queue(limits);
    std::multiset<std::pair<Timestamp, std::string>> model;
    for (Number now = -3000; now < 9000 || !model.empty(); now += below(400) - 100) {
      for (Number left = now < 9000 ? below(30) : 0; left > 0; --left) {
        const auto& [time, key] =
            *model.emplace(at(now + below(9000) - 200), std::string(static_cast<std::size_t>(below(40)), 'k'));
        queue.push({time, 0, 0, state::KeyBytes(key)});
      }
      state::Slice spill_slice(static_cast<std::size_t>(below(4000)));
      if (below(2) == 0) queue.spill(spill_slice, file);
      // Merges are short of time, so that wakes are taken from runs that are being merged.
      state::Slice merge_slice(static_cast<std::size_t>(below(6000)));
      state::RunStack::compact(std::array{&queue.runs()}, merge_slice, file);
      for (Number left = below(60); left > 0; --left) {
        const bool has_due = !model.empty() && model.begin()->first < at(now);
        const auto wake = queue.pop_before(at(now));
        ASSERT_EQ(wake.has_value(), has_due) << seed;
        if (!wake) break;
        ASSERT_LT(wake->time, at(now)) << seed;
        ASSERT_FALSE(model.extract({wake->time, std::string(wake->key.view())}).empty()) << seed;
      }
      ASSERT_LE(queue.earliest(), model.empty() ? kNoTime : model.begin()->first) << seed;
    }
    EXPECT_EQ(queue.earliest(), kNoTime);
    EXPECT_EQ(queue.bytes(), 0);
  }
}

}  // namespace
}  // namespace millrace::test
