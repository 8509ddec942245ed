#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "engine/lanes/lane.h"
#include "millrace/base/hash.h"
#include "stage/executor.h"
#include "support/fake_host.h"

// These drive a lane without a scheduler.
namespace millrace::test {

/// Runs a stage's steps for a lane, under a watermark that the test moves.
class FakeLaneHost final : public engine::LaneHost {
 public:
  FakeLaneHost(const graph::Graph& graph, const stage::StageSpec& spec)
      : input_(spec.input), executor_(graph, spec, host_) {
    executor_.start_bundle();
  }

  void on_output(std::function<void(stage::Batch&)> take) { host_.on_output = std::move(take); }
  void set_watermark(Timestamp watermark) { host_.keys_watermark = watermark; }
  void set_firing_limit(std::size_t keys) { firing_limit_ = keys; }
  void flush() { executor_.flush(); }

  /// Returns whether anything was due.
  bool fire_once(engine::Lane& lane) {
    if (!lane.status().schedule.is_due(lane_watermark(), now())) return false;
    fired_ = 0;
    lane.fire(*this);
    flush();
    EXPECT_LE(fired_, firing_limit_);
    return true;
  }

  void fire_all(engine::Lane& lane) {
    while (fire_once(lane)) {
    }
  }

  stage::Outlet& input() override { return executor_.outlet(input_); }
  stage::Operator& first_operator() override { return executor_.head(); }
  void set_keys(std::span<const stage::KeyState> keys) override { host_.key_states = keys; }
  Timestamp lane_watermark() const override { return host_.keys_watermark; }
  Timestamp now() const override { return {}; }
  void set_lane_watermark(Timestamp watermark) override { set_watermark(watermark); }
  Timestamp readers_watermark() const override { return {}; }
  void drop_late(std::size_t) override { ADD_FAILURE() << "nothing should be late"; }
  std::size_t firing_limit() const override { return firing_limit_; }
  void count_fired(std::size_t keys) override { fired_ += keys; }
  SpillWriter& file() override { return file_; }

 private:
  FakeHost host_;
  graph::CollectionId input_;
  stage::Executor executor_;
  SpillWriter file_{""};
  std::size_t firing_limit_ = SIZE_MAX;
  std::size_t fired_ = 0;
};

template <class T>
stage::Batch batch_of(const std::vector<T>& values, const Stamp& stamp) {
  stage::Batch batch(detail::element_type<T>());
  batch.values.reserve(values.size());
  for (const T& value : values) batch.values.emplace<T>(value);
  batch.stamps.extend(values.size(), stamp);
  return batch;
}

/// Returns `count` keys that all fall into the first `groups` key groups.
inline std::vector<std::int64_t> keys_in_groups(std::size_t count, std::size_t groups) {
  std::vector<std::int64_t> keys;
  keys.reserve(count);
  for (std::int64_t key = 0; keys.size() < count; ++key) {
    if (detail::key_group_of(detail::hash_value(key)) < groups) keys.push_back(key);
  }
  return keys;
}

inline engine::StateSnapshot whole_snapshot(engine::Lane& lane, SpillWriter& file) {
  engine::StateSnapshot snapshot;
  lane.begin_snapshot(snapshot, file);
  while (lane.status().is_snapshotting) lane.write_snapshot(file);
  return snapshot;
}

inline void compact_all(engine::Lane& lane, SpillWriter& file) {
  while (lane.status().wants_compaction) lane.compact(file);
}

inline void restore_lane(engine::KeyGroupLane& lane, const engine::StateSnapshot& snapshot, SpillWriter& file) {
  for (const engine::StateSnapshot::Part& part : snapshot.parts) lane.restore(part, {}, file);
  for (const checkpoint::Hold& hold : snapshot.holds) lane.restore(hold);
  lane.finish_restore({}, file);
}

/// The bytes that some calls of a lane wrote. They stand in for the calls' times, which a busy machine would upset.
struct Writes {
  std::uint64_t in_pause = 0;
  std::uint64_t in_longest_slice = 0;
  std::uint64_t total = 0;
};

inline Writes snapshot_and_compact(engine::Lane& lane, SpillWriter& file) {
  const std::uint64_t at_start = file.bytes_written();
  engine::StateSnapshot snapshot;
  lane.begin_snapshot(snapshot, file);
  Writes writes{.in_pause = file.bytes_written() - at_start};
  while (lane.status().is_snapshotting || lane.status().wants_compaction) {
    const std::uint64_t before = file.bytes_written();
    if (lane.status().is_snapshotting) {
      lane.write_snapshot(file);
    } else {
      lane.compact(file);
    }
    writes.in_longest_slice = std::max(writes.in_longest_slice, file.bytes_written() - before);
  }
  writes.total = file.bytes_written() - at_start;
  return writes;
}

}  // namespace millrace::test
