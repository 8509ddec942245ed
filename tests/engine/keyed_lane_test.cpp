#include "engine/lanes/keyed_lane.h"

#include <map>
#include <random>

#include "support/fake_lane_host.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

struct Command {
  enum class Kind : std::uint8_t { kAdd, kClear, kSetTimer, kReport };

  Kind kind = Kind::kAdd;
  Number value = 0;  ///< This is what to add, or the timer's time.
  Number hold = 0;
};
using KeyedCommand = KV<Number, Command>;
using Kind = Command::Kind;

/// A key and the sum of its values.
using Report = std::pair<Number, Number>;

/// Gathers a key's values. Its timer reports them and clears them.
struct Obey {
  struct State {
    BagState<Number> values{"values"};
    EventTimer timer{"timer"};
  };

  static void process(const KeyedCommand& pair, State& state, Output<Report>& out) {
    const auto& [kind, value, hold] = pair.value;
    if (kind == Kind::kAdd) state.values.add(value);
    if (kind == Kind::kSetTimer) state.timer.set(at(value), at(hold));
    if (kind == Kind::kReport) out.emit({pair.key, sum_of(state)});
    if (kind == Kind::kClear) {
      state.values.clear();
      state.timer.clear();
    }
  }

  static void on_timer(const Number& key, State& state, Output<Report>& out) {
    out.emit({key, sum_of(state)});
    state.values.clear();
  }

  static Number sum_of(State& state) {
    Number sum = 0;
    for (const Number value : state.values.read()) sum += value;
    return sum;
  }
};

/// Does what `Obey` does, in a map.
class Model {
 public:
  /// A key's due timer fires before its commands.
  void obey(const std::vector<KeyedCommand>& commands, Timestamp watermark) {
    for (const auto& [key, command] : commands) {
      fire(key, watermark);
      Key& state = keys_[key];
      if (command.kind == Kind::kAdd) state.sum += command.value;
      if (command.kind == Kind::kSetTimer) state = {state.sum, at(command.value), at(command.hold)};
      if (command.kind == Kind::kReport) reports.emplace_back(key, state.sum);
      if (command.kind == Kind::kClear) state = {};
    }
  }

  void fire(Number key, Timestamp watermark) {
    Key& state = keys_[key];
    if (state.timer >= watermark) return;
    reports.emplace_back(key, state.sum);
    state = {};
  }

  void fire_all(Timestamp watermark) {
    for (const auto& [key, state] : keys_) fire(key, watermark);
  }

  std::map<Timestamp, std::int64_t> holds() const {
    std::map<Timestamp, std::int64_t> counts;
    for (const auto& [key, state] : keys_) {
      if (state.timer != kNoTime) ++counts[state.hold];
    }
    return counts;
  }

  std::vector<Report> reports;

 private:
  struct Key {
    Number sum = 0;
    Timestamp timer = kNoTime;
    Timestamp hold = kNoTime;
  };

  std::map<Number, Key> keys_;
};

class LaneUnderTest {
 public:
  explicit LaneUnderTest(const state::SpillLimits& limits) {
    const auto input = pipeline_ | Create<KeyedCommand>({});
    const graph::CollectionId output = (input | ParDo(Obey{})).id();
    const graph::Graph& graph = builder_of(pipeline_).graph();
    const graph::Step& step = graph.steps[graph.collections[output].producer];
    lane_ = std::make_unique<engine::KeyedLane>(*step.keyed_logic(), limits);
    host_ = std::make_unique<FakeLaneHost>(
        graph, stage::StageSpec{.input = input.id(), .steps = {step.id}, .exits = {{output, 0}}});
    host_->on_output([this](stage::Batch& batch) {
      const std::span<Report> all = batch.values.as<Report>();
      reports.insert(reports.end(), all.begin(), all.end());
    });
  }

  engine::KeyedLane& lane() { return *lane_; }
  FakeLaneHost& host() { return *host_; }
  SpillWriter& file() { return host_->file(); }

  void obey(const std::vector<KeyedCommand>& commands) {
    stage::Batch batch = batch_of(commands, {});
    lane_->absorb(batch, *host_);
    host_->flush();
  }

  std::vector<Report> reports;

 private:
  Pipeline pipeline_;
  std::unique_ptr<engine::KeyedLane> lane_;
  std::unique_ptr<FakeLaneHost> host_;
};

std::vector<KeyedCommand> for_all(const std::vector<Number>& keys, const Command& command) {
  std::vector<KeyedCommand> commands;
  commands.reserve(keys.size());
  for (const Number key : keys) commands.push_back({key, command});
  return commands;
}

/// Does one random thing after another to a lane and to the model. It checks snapshots in fresh lanes, and sometimes
/// goes on from one, as after a crash.
class RandomUse {
 public:
  explicit RandomUse(std::uint64_t seed) : random_(seed) {}

  void run() {
    // A lane that never spills has all its keys in memory, and one that never compacts must catch up by itself.
    const bool spills = below(3) != 0;
    const bool compacts = below(4) != 0;
    for (int turn = 0; turn < 1500 && !::testing::Test::HasFailure(); ++turn) {
      const Number choice = below(100);
      if (choice < 25) {
        absorb();
      } else if (choice < 29) {
        watermark_ += below(200);
        tested_->host().set_watermark(at(watermark_));
      } else if (choice < 33) {
        fire();
      } else if (choice < 40) {
        if (spills) tested_->lane().spill(tested_->file());
      } else if (choice < 60) {
        if (compacts && tested_->lane().status().wants_compaction) tested_->lane().compact(other_file_);
      } else {
        go_on_with_snapshot(below(4) == 0);
      }
    }
    // The last watermark comes in the middle of a snapshot.
    if (!snapshot_) go_on_with_snapshot(false);
    expect_same_ending(*tested_, model_, watermark_);
    while (tested_->lane().status().is_snapshotting) tested_->lane().write_snapshot(other_file_);
    check_snapshot();
    EXPECT_EQ(tested_->lane().status().bytes, 0);
  }

 private:
  static constexpr state::SpillLimits kLimits{.page_bytes = 256,
                                              .resident_group_bytes = 512,
                                              .merge_fan_in = 3,
                                              .cell_bytes = 512,
                                              .page_cache_bytes = 1024,
                                              .slice_units = 1024};

  Number below(Number limit) { return std::uniform_int_distribution<Number>(0, limit - 1)(random_); }

  Command random_command() {
    const Number choice = below(20);
    if (choice < 11) return {Kind::kAdd, 1 + below(1000)};
    if (choice < 14) return {Kind::kClear};
    if (choice < 17) return {Kind::kReport};
    return {Kind::kSetTimer, watermark_ + 20 + below(2000), watermark_ + below(20)};
  }

  void absorb() {
    std::vector<KeyedCommand> commands(static_cast<std::size_t>(1 + below(below(10) == 0 ? 120 : 6)));
    for (KeyedCommand& each : commands)
      each = {keys_[static_cast<std::size_t>(below(std::ssize(keys_)))], random_command()};
    // One key grows past what a cell keeps in memory.
    if (below(20) == 0) commands.resize(commands.size() + 150, {keys_.front(), {Kind::kAdd, 1'000'000}});
    model_.obey(commands, at(watermark_));
    tested_->obey(commands);
  }

  void fire() {
    tested_->host().set_firing_limit(below(2) == 0 ? SIZE_MAX : 3);
    tested_->host().fire_all(tested_->lane());
    model_.fire_all(at(watermark_));
    EXPECT_EQ(sorted(std::exchange(tested_->reports, {})), sorted(std::exchange(model_.reports, {})));
    const auto holds = model_.holds();
    EXPECT_EQ(tested_->lane().status().schedule.hold, holds.empty() ? kMaxTimestamp : holds.begin()->first);
  }

  void go_on_with_snapshot(bool checks) {
    if (!snapshot_) {
      saved_model_ = model_;
      saved_model_.reports.clear();
      saved_watermark_ = watermark_;
      snapshot_ = std::make_unique<engine::StateSnapshot>();
      tested_->lane().begin_snapshot(*snapshot_, tested_->file());
    } else if (tested_->lane().status().is_snapshotting) {
      tested_->lane().write_snapshot(below(2) == 0 ? tested_->file() : other_file_);
    } else {
      if (checks) check_snapshot();
      if (below(25) == 0) {
        tested_ = resume();
        model_ = saved_model_;
        watermark_ = saved_watermark_;
      }
      snapshot_.reset();
    }
  }

  std::unique_ptr<LaneUnderTest> resume() {
    auto resumed = std::make_unique<LaneUnderTest>(kLimits);
    restore_lane(resumed->lane(), *snapshot_, resumed->file());
    resumed->host().set_watermark(at(saved_watermark_));
    return resumed;
  }

  void check_snapshot() {
    std::map<Timestamp, std::int64_t> holds;
    for (const checkpoint::Hold& hold : snapshot_->holds) holds[hold.time] += hold.count;
    EXPECT_EQ(holds, saved_model_.holds());
    expect_same_ending(*resume(), saved_model_, saved_watermark_);
  }

  /// Lets some timers fire from the queue, reads some keys, and then lets the last watermark fire the other timers.
  void expect_same_ending(LaneUnderTest& tested, Model model, Number watermark) {
    const auto advance_to = [&](Timestamp time) {
      tested.host().set_watermark(time);
      tested.host().fire_all(tested.lane());
      model.fire_all(time);
      EXPECT_EQ(sorted(std::exchange(tested.reports, {})), sorted(std::exchange(model.reports, {})));
    };
    const Timestamp later = at(watermark + below(1000));
    advance_to(later);
    if (below(4) != 0) {
      tested.obey(for_all(keys_, {Kind::kReport}));
      model.obey(for_all(keys_, {Kind::kReport}), later);
    }
    advance_to(kMaxTimestamp);
  }

  std::mt19937_64 random_;
  std::vector<Number> keys_ = keys_in_groups(40, 2);
  std::unique_ptr<LaneUnderTest> tested_ = std::make_unique<LaneUnderTest>(kLimits);
  SpillWriter other_file_{""};
  Number watermark_ = 0;
  Model model_;
  std::unique_ptr<engine::StateSnapshot> snapshot_;
  Model saved_model_;
  Number saved_watermark_ = 0;
};

TEST(KeyedLane, ASnapshotHoldsWhatWasThereWhenItBeganWhateverComesBetweenItsSlices) {
  for (std::uint64_t seed = 0; seed < random_cases(10) && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomUse(seed).run();
  }
}

constexpr state::SpillLimits kSmallLimits{
    .page_bytes = 1024, .resident_group_bytes = 4096, .merge_fan_in = 8, .slice_units = 4096};

TEST(KeyedLane, WritesEvictsAndMergesALargeKeyGroupInShortSlices) {
  const std::vector<Number> keys = keys_in_groups(3000, 1);
  LaneUnderTest tested(kSmallLimits);
  for (int round = 0; round < 3; ++round) {
    tested.obey(for_all(keys, {Kind::kAdd, 1}));
    const Writes writes = snapshot_and_compact(tested.lane(), tested.file());
    EXPECT_EQ(writes.in_pause, 0);
    EXPECT_LE(writes.in_longest_slice, 5 * kSmallLimits.page_bytes);
    EXPECT_GE(writes.total, 50 * kSmallLimits.page_bytes);
    if (round == 0) continue;

    tested.obey(for_all(keys, {Kind::kSetTimer, 100 - round, 0}));
    while (tested.lane().status().bytes != 0) {
      const std::uint64_t before = tested.file().bytes_written();
      tested.lane().spill(tested.file());
      ASSERT_LE(tested.file().bytes_written() - before, 17 * kSmallLimits.page_bytes);
    }
  }
  tested.host().set_watermark(at(100));
  tested.host().fire_all(tested.lane());
  EXPECT_EQ(tested.reports.size(), keys.size());
  EXPECT_THAT(tested.reports, ::testing::Each(::testing::Field(&Report::second, 3)));
}

TEST(KeyedLane, ACheckpointDuringTheLastWatermarkHasJustTheKeysThatHaveYetToFire) {
  const std::vector<Number> keys = keys_in_groups(120, 2);
  std::vector<Report> expected;
  expected.reserve(keys.size());
  for (const Number key : keys) expected.emplace_back(key, 2);
  for (const bool spills : {false, true}) {
    LaneUnderTest tested(kSmallLimits);
    tested.obey(for_all(keys, {Kind::kSetTimer, 100, 0}));
    tested.obey(for_all(keys, {Kind::kAdd, 2}));
    tested.host().set_watermark(kMaxTimestamp);
    tested.host().set_firing_limit(7);
    for (std::size_t before = 0; tested.lane().status().schedule.event_time != kNoTime;
         before = tested.reports.size()) {
      EXPECT_LE(tested.lane().status().schedule.event_time, at(100));
      if (spills) tested.lane().spill(tested.file());
      tested.host().fire_once(tested.lane());
      ASSERT_LE(tested.reports.size() - before, 7);

      LaneUnderTest resumed(kSmallLimits);
      restore_lane(resumed.lane(), whole_snapshot(tested.lane(), tested.file()), resumed.file());
      resumed.reports = tested.reports;
      resumed.host().set_watermark(kMaxTimestamp);
      resumed.host().fire_all(resumed.lane());
      ASSERT_EQ(sorted(resumed.reports), expected);
    }
    EXPECT_EQ(sorted(tested.reports), expected);
  }
}

TEST(KeyedLane, KeepsItsRunsFewThoughItIsNeverGivenTimeToCompact) {
  LaneUnderTest tested(kSmallLimits);
  for (const Number key : keys_in_groups(300, 1)) {
    tested.obey({{key, {Kind::kAdd, 1}}});
    ASSERT_LE(whole_snapshot(tested.lane(), tested.file()).parts.size(), 24);
  }
}

TEST(KeyedLane, FinishesASnapshotThoughEvictionsAddRunsFasterThanItMergesThem) {
  const std::vector<Number> keys = keys_in_groups(100, 4);
  LaneUnderTest tested(kSmallLimits);
  const auto change_and_evict_all = [&] {
    tested.obey(for_all(keys, {Kind::kAdd, 1}));
    while (tested.lane().status().bytes != 0) tested.lane().spill(tested.file());
  };
  change_and_evict_all();
  engine::StateSnapshot snapshot;
  tested.lane().begin_snapshot(snapshot, tested.file());
  for (int slices = 0; tested.lane().status().is_snapshotting; ++slices) {
    ASSERT_LT(slices, 200);
    change_and_evict_all();
    tested.lane().write_snapshot(tested.file());
  }
}

TEST(KeyedLane, FindsEveryKeyThroughIndexesThatWereMadeToFitTheirLimit) {
  state::SpillLimits limits = kSmallLimits;
  limits.index_bytes = 1000;
  const std::vector<Number> keys = keys_in_groups(2001, 1);
  LaneUnderTest tested(limits);
  tested.obey(for_all(keys, {Kind::kAdd, 7}));
  while (tested.lane().status().bytes != 0) tested.lane().spill(tested.file());
  EXPECT_LE(tested.lane().status().pinned_bytes, 1500);
  tested.obey(for_all(keys, {Kind::kReport}));
  EXPECT_EQ(tested.reports.size(), keys.size());
  EXPECT_THAT(tested.reports, ::testing::Each(::testing::Field(&Report::second, 7)));
}

}  // namespace
}  // namespace millrace::test
