// What a runner tells of a job, for people to watch it by.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "metrics/histogram.h"
#include "millrace/base/time.h"
#include "millrace/graph/graph.h"
#include "millrace/metrics/metrics.h"

namespace millrace::runner {

using Seconds = std::chrono::duration<double>;

/// Steps that run on one thread with no queue between them. A job's stages come each after those that it depends on.
struct StageOutline {
  std::string_view start;  ///< How it takes its input, in a few words.
  graph::StepId head = 0;
  std::vector<graph::StepId> steps{};  ///< There are none if it only holds the head's input back.
  std::vector<std::size_t> producers{};
  std::vector<std::size_t> awaited{};
  bool is_streaming = false;
  bool has_state = false;
};

using Outline = std::vector<StageOutline>;

struct StepStatus {
  std::int64_t received = 0;  ///< It includes the elements that are still in its queue.
  std::int64_t emitted = 0;
  Seconds busy{};
  Seconds in_present_call{};  ///< The longest, over all workers, since it was given a batch or passed one on.
  std::uint64_t spilled_bytes = 0;
  std::int64_t late = 0;
  std::int64_t failed = 0;
  std::string sample{};  ///< An element that it emitted lately. It is empty without `--status_shows_data`.
};

/// A key that has a large share of a keyed stage's recent input.
struct HotKey {
  double share = 0;
  std::string text{};  ///< It is empty without `--status_shows_data`.
};

struct StageStatus {
  /// Why its watermark is no further.
  enum class Holder : std::uint8_t { kUpstream, kSource, kSideInput, kState, kCheckpoint, kBacklog };

  Timestamp watermark = kMinTimestamp;
  Seconds watermark_age{};
  Holder holder = Holder::kUpstream;
  std::size_t queued_rows = 0;
  std::size_t state_bytes = 0;    ///< The size of its state in memory.
  std::uint64_t saved_bytes = 0;  ///< The size of its state in the latest checkpoint.
  bool is_held_back = false;      ///< A full queue after it holds it back.
  bool is_waiting = false;        ///< It waits for stages that must be complete first.
  bool is_complete = false;
  std::vector<HotKey> hot_keys{};  ///< They come hottest first, and only with `--status_port`.
};

struct CheckpointRecord {
  std::uint64_t id = 0;
  Timestamp completed_at{};
  Seconds paused{};
  Seconds took{};
  std::uint64_t written_bytes = 0;
  std::uint64_t total_bytes = 0;
};

/// Where a run took up the state of an earlier one.
struct ResumeRecord {
  std::uint64_t checkpoint = 0;
  std::optional<Timestamp> taken_at{};  ///< When that checkpoint was taken, if it says.
  std::string origin{};  ///< The savepoint or checkpoint of a rollback. It is empty when a job merely goes on.
  Timestamp at{};        ///< When the state had been restored.
};

struct JobStatus {
  enum class Phase : std::uint8_t { kAwaitingLease, kStarting, kRunning, kStopping, kDraining };

  Phase phase = Phase::kStarting;
  Seconds elapsed{};
  std::size_t workers = 0;
  std::vector<StepStatus> steps{};
  std::vector<StageStatus> stages{};            ///< They are in the outline's order.
  std::optional<double> share_read{};           ///< Of what bounded sources had left when this run began.
  std::vector<CheckpointRecord> checkpoints{};  ///< The last few of this run, oldest first.
  std::optional<Seconds> in_checkpoint{};
  std::optional<ResumeRecord> resumed{};  ///< It is empty for a run that started with no state.
  MetricResults metrics{};
  detail::Histograms histograms{};
};

}  // namespace millrace::runner
