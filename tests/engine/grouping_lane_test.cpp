#include "engine/lanes/grouping_lane.h"

#include <map>
#include <random>
#include <unordered_map>

#include "support/fake_lane_host.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using Pair = KV<Number, Number>;
using Groups = std::map<std::pair<Number, Number>, std::vector<Number>>;  // By window start and key.

constexpr state::SpillLimits kTinyLimits{
    .page_bytes = 32, .resident_group_bytes = 64, .merge_fan_in = 2, .slice_units = 128};

/// Its accumulators are numbers, so a lane can be given the same pairs as for a GroupByKey.
struct PlainSum {
  static Number create_accumulator() { return 0; }
  static void add_input(Number& sum, Number value) { sum += value; }
  static void merge(Number& sum, Number other) { sum += other; }
  static Number extract_output(Number sum) { return sum; }
};

enum class Step : std::uint8_t { kGroupByKey, kSum };

/// One lane of a GroupByKey, or of the merging half of a sum, whose watermark the test moves.
class LaneUnderTest {
 public:
  explicit LaneUnderTest(Step step = Step::kGroupByKey, const state::SpillLimits& limits = kTinyLimits) {
    const auto pairs = pipeline_ | Create<Pair>({});
    const graph::CollectionId output =
        step == Step::kSum ? (pairs | Combine::per_key(PlainSum{})).id() : (pairs | GroupByKey()).id();
    const graph::Graph& graph = builder_of(pipeline_).graph();
    const graph::Step& grouping = graph.steps[graph.collections[output].producer];
    lane_ = std::make_unique<engine::GroupingLane>(*grouping.as<graph::GroupByKey>().grouping, limits);
    host_ = std::make_unique<FakeLaneHost>(graph, stage::StageSpec{.input = output, .exits = {{output, 0}}});
    host_->on_output([this, step](stage::Batch& batch) {
      for (std::size_t row = 0; row < batch.size(); ++row) {
        if (step == Step::kSum) {
          const auto& [key, sum] = batch.values.as<Pair>()[row];
          note_fired(batch.stamps[row], key, {sum});
        } else {
          const auto& [key, values] = batch.values.as<KV<Number, Iterable<Number>>>()[row];
          note_fired(batch.stamps[row], key, values.to_vector());
        }
      }
    });
  }

  engine::GroupingLane& lane() { return *lane_; }
  SpillWriter& file() { return host_->file(); }
  std::size_t bytes() const { return lane_->status().bytes; }

  /// Adds to the window of 10 ms from `start`.
  void add(Number start, const std::vector<Pair>& pairs) {
    stage::Batch batch = batch_of(pairs, {.window = window_from(start, start + 10)});
    lane_->absorb(batch, *host_);
  }
  void add(Number start, Pair pair) { add(start, std::vector{pair}); }

  void spill_all() {
    while (bytes() != 0) lane_->spill(file());
  }

  void set_watermark(Timestamp watermark) { host_->set_watermark(watermark); }
  void fire_once(std::size_t most_keys) {
    const std::size_t before = fired_.size();
    host_->set_firing_limit(most_keys);
    host_->fire_once(*lane_);
    EXPECT_LE(fired_.size() - before, most_keys);
  }

  /// Returns all that has fired since the last call.
  Groups advance_to(Timestamp watermark) {
    set_watermark(watermark);
    host_->fire_all(*lane_);
    return std::exchange(fired_, {});
  }
  Groups advance_to(Number milliseconds) { return advance_to(at(milliseconds)); }

  const Groups& fired() const { return fired_; }

 private:
  void note_fired(const Stamp& stamp, Number key, std::vector<Number> values) {
    EXPECT_EQ(stamp, state::on_time_stamp(stamp.window));
    EXPECT_TRUE(fired_.emplace(std::pair(milliseconds_of(stamp.window.start), key), std::move(values)).second);
  }

  Pipeline pipeline_;
  Groups fired_;
  std::unique_ptr<engine::GroupingLane> lane_;
  std::unique_ptr<FakeLaneHost> host_;
};

void add_to_model(Groups& model, Step step, Number start, const std::vector<Pair>& pairs) {
  for (const auto& [key, value] : pairs) {
    std::vector<Number>& values = model[{start, key}];
    if (step == Step::kGroupByKey || values.empty()) {
      values.push_back(value);
    } else {
      values.front() += value;
    }
  }
}

TEST(GroupingLane, FiresAWindowOnceAndOnlyWhenTheWatermarkHasPassedIt) {
  for (const bool spills : {false, true}) {
    SCOPED_TRACE(spills ? "spilled" : "in memory");
    LaneUnderTest lane;
    for (Number value = 0; value < 6; ++value) {
      lane.add(0, {1, value});
      lane.add(10, {value % 2, value});
      if (spills) lane.spill_all();
    }
    EXPECT_EQ(lane.advance_to(9), Groups{});
    EXPECT_EQ(lane.advance_to(10), (Groups{{{0, 1}, {0, 1, 2, 3, 4, 5}}}));
    lane.add(10, {1, 7});
    EXPECT_EQ(lane.advance_to(19), Groups{});
    EXPECT_EQ(lane.advance_to(25), (Groups{{{10, 0}, {0, 2, 4}}, {{10, 1}, {1, 3, 5, 7}}}));
    EXPECT_EQ(lane.bytes(), 0);
  }
}

TEST(GroupingLane, KeepsApartKeysWhoseStoredHashesCollide) {
  // A run keeps 32 bits of the hash, and the key group accounts for 7 more.
  std::unordered_map<std::uint64_t, Number> seen;
  Pair twins{};
  for (Number key = 0; twins.value == 0; ++key) {
    const std::uint64_t hash = detail::hash_value(key);
    if (detail::key_group_of(hash) != 0) continue;
    if (const auto [first, is_new] = seen.emplace(hash & UINT32_MAX, key); !is_new) twins = {first->second, key};
  }
  LaneUnderTest lane;
  for (Number round = 0; round < 3; ++round) {
    for (const Number key : {twins.value, twins.key, twins.value}) lane.add(0, {key, round});
    lane.spill_all();
  }
  EXPECT_EQ(lane.advance_to(10), (Groups{{{0, twins.key}, {0, 1, 2}}, {{0, twins.value}, {0, 0, 1, 1, 2, 2}}}));
}

/// Does one random thing after another to a lane and to a model, and checks each snapshot in a fresh lane.
class RandomUse {
 public:
  RandomUse(Step step, std::uint64_t seed) : step_(step), random_(seed), tested_(step, kLimits) {}

  void run() {
    // Some seeds never compact, so that the lane must catch up by itself.
    const bool compacts = below(4) != 0;
    for (int turn = 0; turn < 1500 && !::testing::Test::HasFailure(); ++turn) {
      const Number choice = below(100);
      if (choice < 25) {
        absorb();
      } else if (choice < 28) {
        watermark_ += below(6);
        tested_.set_watermark(at(watermark_));
      } else if (choice < 38) {
        tested_.fire_once(below(3) == 0 ? SIZE_MAX : static_cast<std::size_t>(1 + below(6)));
      } else if (choice < 42) {
        tested_.lane().spill(tested_.file());
      } else if (choice < 65) {
        if (compacts && tested_.lane().status().wants_compaction) tested_.lane().compact(other_file_);
      } else {
        go_on_with_snapshot();
      }
    }
    if (!snapshot_) go_on_with_snapshot();
    EXPECT_EQ(tested_.advance_to(kMaxTimestamp), model_);
    while (snapshot_) go_on_with_snapshot();
    EXPECT_GE(snapshots_checked_, 2);
    EXPECT_EQ(tested_.bytes(), 0);
  }

 private:
  static constexpr state::SpillLimits kLimits{
      .page_bytes = 512, .resident_group_bytes = 256, .merge_fan_in = 3, .slice_units = 2048};

  Number below(Number limit) { return std::uniform_int_distribution<Number>(0, limit - 1)(random_); }

  void absorb() {
    const Number start = ((watermark_ / 10) + below(4)) * 10;
    std::vector<Pair> pairs(static_cast<std::size_t>(1 + below(below(30) == 0 ? 100 : 8)));
    for (Pair& pair : pairs) pair = {keys_[static_cast<std::size_t>(below(2) * below(std::ssize(keys_)))], below(1000)};
    add_to_model(model_, step_, start, pairs);
    tested_.add(start, pairs);
  }

  void go_on_with_snapshot() {
    if (!snapshot_) {
      saved_model_ = model_;
      for (const auto& [name, values] : tested_.fired()) saved_model_.erase(name);
      snapshot_ = std::make_unique<engine::StateSnapshot>();
      tested_.lane().begin_snapshot(*snapshot_, tested_.file());
    } else if (tested_.lane().status().is_snapshotting) {
      tested_.lane().write_snapshot(below(2) == 0 ? tested_.file() : other_file_);
    } else {
      if (below(8) == 0 || snapshots_checked_ < 2) check_snapshot();
      snapshot_.reset();
    }
  }

  void check_snapshot() {
    LaneUnderTest resumed(step_, kLimits);
    restore_lane(resumed.lane(), *snapshot_, resumed.file());
    EXPECT_EQ(resumed.advance_to(kMaxTimestamp), saved_model_);
    ++snapshots_checked_;
  }

  Step step_;
  std::mt19937_64 random_;
  std::vector<Number> keys_ = keys_in_groups(24, 2);
  LaneUnderTest tested_;
  SpillWriter other_file_{""};
  Number watermark_ = 0;
  Groups model_;
  std::unique_ptr<engine::StateSnapshot> snapshot_;
  Groups saved_model_;
  int snapshots_checked_ = 0;
};

TEST(GroupingLane, ASnapshotHoldsWhatWasThereWhenItBeganWhateverComesBetweenItsSlices) {
  for (std::uint64_t seed = 0; seed < random_cases(8) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomUse(seed % 2 == 0 ? Step::kGroupByKey : Step::kSum, seed).run();
  }
}

TEST(GroupingLane, FiringLeavesTheLaterWindowsInTheExtentsThatWereSaved) {
  for (const Step step : {Step::kGroupByKey, Step::kSum}) {
    LaneUnderTest tested(step,
                         {.page_bytes = 1024, .resident_group_bytes = 4096, .merge_fan_in = 8, .slice_units = 4096});
    std::vector<Pair> pairs;
    for (const Number key : keys_in_groups(50, 1)) pairs.push_back({key, 1});
    for (Number start = 0; start < 200; start += 10) tested.add(start, pairs);
    const engine::StateSnapshot first = whole_snapshot(tested.lane(), tested.file());
    // What is left of the first run soon gets smaller than this second one.
    for (Number start = 160; start < 200; start += 10) tested.add(start, pairs);
    const engine::StateSnapshot saved = whole_snapshot(tested.lane(), tested.file());
    ASSERT_EQ(saved.parts.size(), 2);
    EXPECT_EQ(saved.parts.front().data, first.parts.front().data);

    const std::uint64_t written = tested.file().bytes_written();
    for (Number watermark = 10; watermark < 200; watermark += 10) {
      EXPECT_EQ(tested.advance_to(watermark).size(), pairs.size());
      compact_all(tested.lane(), tested.file());
      const engine::StateSnapshot later = whole_snapshot(tested.lane(), tested.file());
      ASSERT_EQ(later.parts.size(), 2);
      for (std::size_t i = 0; i < 2; ++i) {
        const Extent& whole = saved.parts[i].data;
        const Extent& rest = later.parts[i].data;
        EXPECT_EQ(rest, whole.part(whole.size - rest.size, rest.size));
      }
    }
    EXPECT_EQ(tested.file().bytes_written(), written);
  }
}

TEST(GroupingLane, WritesALargeKeyGroupWithAHotKeyInShortSlices) {
  constexpr state::SpillLimits kLimits{
      .page_bytes = 1024, .resident_group_bytes = 4096, .merge_fan_in = 2, .slice_units = 4096};
  const std::vector<Number> keys = keys_in_groups(1500, 1);
  std::vector<Pair> pairs;
  for (const Number key : keys) pairs.insert(pairs.end(), {{key, key}, {keys.front(), key}, {keys.front(), -key}});
  LaneUnderTest tested(Step::kGroupByKey, kLimits);
  Groups model;
  // The pairs are native in the first round, and encoded in the second.
  for (int round = 0; round < 2; ++round) {
    tested.add(0, pairs);
    add_to_model(model, Step::kGroupByKey, 0, pairs);
    const Writes writes = snapshot_and_compact(tested.lane(), tested.file());
    EXPECT_EQ(writes.in_pause, 0);
    EXPECT_LE(writes.in_longest_slice, 6 * kLimits.page_bytes);
    EXPECT_GE(writes.total, 40 * kLimits.page_bytes);
  }
  EXPECT_EQ(whole_snapshot(tested.lane(), tested.file()).parts.size(), 1);
  EXPECT_TRUE(tested.advance_to(10) == model);
}

TEST(GroupingLane, KeepsItsRunsFewThoughItIsNeverGivenTimeToCompact) {
  for (const Step step : {Step::kGroupByKey, Step::kSum}) {
    LaneUnderTest tested(step,
                         {.page_bytes = 1024, .resident_group_bytes = 4096, .merge_fan_in = 64, .slice_units = 4096});
    for (Number round = 0; round < 200; ++round) {
      tested.add(0, {1, round});
      ASSERT_LE(whole_snapshot(tested.lane(), tested.file()).parts.size(), 40);
    }
  }
}

}  // namespace
}  // namespace millrace::test
