#include "engine/lanes/grouping_lane.h"

#include <map>
#include <unordered_map>

#include "stage/executor.h"
#include "support/fake_host.h"
#include "support/pipelines.h"

namespace millrace::test {
namespace {

using Pair = KV<Number, Number>;
using Groups = std::map<std::pair<Number, Number>, std::vector<Number>>;  // By window start and key.

/// One lane of a GroupByKey, whose watermark the test moves.
class LaneUnderTest : engine::LaneHost {
 public:
  LaneUnderTest() : output_((pipeline_ | Create<Pair>({}) | GroupByKey()).id()) {
    host_.on_output = [this](stage::Batch& batch) {
      for (std::size_t row = 0; row < batch.size(); ++row) {
        const auto& [key, values] = batch.values.as<KV<Number, Iterable<Number>>>()[row];
        const Stamp stamp = batch.stamps[row];
        EXPECT_EQ(stamp, state::on_time_stamp(stamp.window));
        EXPECT_TRUE(
            fired_.emplace(std::pair(stamp.window.start.time_since_epoch().count(), key), sorted(values.to_vector()))
                .second);
      }
    };
  }

  /// To the window of 10 ms from `start`.
  void add(Number start, Pair pair) {
    stage::Batch batch(detail::element_type<Pair>());
    batch.values.reserve(1);
    batch.values.emplace<Pair>(pair);
    batch.stamps.extend(1, {.window = {Timestamp(Duration(start)), Timestamp(Duration(start + 10))}});
    lane_.absorb(batch, *this);
  }

  void spill_all() {
    while (lane_.status().bytes != 0) lane_.spill(file_);
  }

  Groups advance_to(Number milliseconds) {
    watermark_ = Timestamp(Duration(milliseconds));
    stage::Executor executor(graph(), {.input = output_, .exits = {{output_, 0}}}, host_);
    outlet_ = &executor.outlet(output_);
    while (lane_.status().schedule.is_due(watermark_, {})) lane_.fire(*this);
    executor.flush();
    return std::exchange(fired_, {});
  }

  std::size_t bytes() const { return lane_.status().bytes; }

 private:
  stage::Outlet& input() override { return *outlet_; }
  stage::KeyedOperator& keyed_operator() override { throw std::logic_error("a grouping has none"); }
  void set_keys(std::span<const stage::KeyState>) override {}
  Timestamp lane_watermark() const override { return watermark_; }
  Timestamp now() const override { return {}; }
  Timestamp readers_watermark() const override { return {}; }
  void drop_late(std::size_t) override { ADD_FAILURE() << "nothing should be late"; }
  SpillWriter& file() override { return file_; }

  const graph::Graph& graph() const { return builder_of(pipeline_).graph(); }

  Pipeline pipeline_;
  graph::CollectionId output_;
  engine::GroupingLane lane_{*graph().steps.back().as<graph::GroupByKey>().grouping,
                             {.page_bytes = 32, .resident_group_bytes = 64, .merge_fan_in = 2}};
  SpillWriter file_{""};
  FakeHost host_;
  Groups fired_;
  Timestamp watermark_ = kMinTimestamp;
  stage::Outlet* outlet_ = nullptr;
};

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

}  // namespace
}  // namespace millrace::test
