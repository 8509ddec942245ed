#include "engine/recovery/checkpoint_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

#include "millrace/base/log.h"
#include "millrace/base/retry.h"

namespace millrace::engine {

void CheckpointWriter::write(const std::vector<CapturedState>& captured, checkpoint::Manifest manifest) {
  SavedExtents now_saved;
  with_retries([&] { now_saved = upload(captured); });

  runner::CheckpointRecord record{.id = manifest.id};
  std::vector<std::uint64_t> bytes_by_stage(spec_.plan().stages.size());
  for (const CapturedState& each : captured) {
    checkpoint::SavedStep& step = manifest.steps.emplace_back(each.step);
    for (const StateSnapshot::Part& part : each.state.parts) {
      const checkpoint::Blob& blob = now_saved.at(part.data);
      const auto before = saved_.find(part.data);
      step.parts.push_back({part.key_group, blob, part.kind, part.watermark});
      if (before == saved_.end() || before->second.file != blob.file) record.written_bytes += blob.size;
      record.total_bytes += blob.size;
      bytes_by_stage[each.holder->stage] += blob.size;
    }
  }
  leases_.confirm();
  with_retries([&] { store_.commit(manifest); });
  saved_ = std::move(now_saved);
  counters_.end_checkpoint(record, std::move(bytes_by_stage));
}

SavedExtents CheckpointWriter::upload(const std::vector<CapturedState>& captured) {
  store_.abandon_data_file();
  SavedExtents blobs;
  for (const CapturedState& each : captured) {
    for (const StateSnapshot::Part& part : each.state.parts) {
      const auto before = saved_.find(part.data);
      const bool is_saved = before != saved_.end() && !store_.is_worth_moving(before->second);
      blobs[part.data] = is_saved ? before->second : upload(part.data);
    }
  }
  store_.close_data_file();
  return blobs;
}

checkpoint::Blob CheckpointWriter::upload(const Extent& extent) {
  static constexpr std::uint64_t kPieceBytes = std::uint64_t{256} << 10U;
  return store_.write([&](const auto& take) {
    std::string piece;
    for (std::uint64_t done = 0; done < extent.size; done += piece.size()) {
      if (interruptions_.aborted().stop_requested()) throw Interrupted();
      piece.clear();
      extent.part(done, std::min(kPieceBytes, extent.size - done)).read(piece);
      take(piece);
      interruptions_.store_watchdog().note_progress();
    }
  });
}

void CheckpointWriter::with_retries(const std::function<void()>& attempt) {
  using namespace std::chrono_literals;
  constexpr int kIntervalsOfFailure = 6;
  constexpr int kAttemptsWhileStopping = 3;
  const Duration patience = kIntervalsOfFailure * std::min<Duration>(spec_.options().checkpoint_interval, 10min);

  std::optional<Backoff> backoff;  // It starts at the first failure, however long that attempt took.
  RetryWarnings warnings;
  for (;;) {
    std::string cause;
    try {
      const StoreWatchdog::Watch watch(interruptions_.store_watchdog());
      return attempt();
    } catch (const checkpoint::TakenOver&) {
      throw;
    } catch (const std::exception& error) {
      cause = spec_.options().redact(error.what());
    }
    if (!backoff) {
      backoff.emplace(RetryPolicy{
          .attempts = RetryPolicy::kNoLimit, .longest_delay = 2s, .give_up_after = std::max<Duration>(patience, 5s)});
    }
    const std::optional<Duration> delay = backoff->next_delay();
    const bool stop_is_waiting =
        interruptions_.store_watchdog().is_stopping() && backoff->failures() >= kAttemptsWhileStopping;
    if (!delay || stop_is_waiting || interruptions_.store_watchdog().has_interrupted()) {
      throw std::runtime_error(fmt::format("{}. Once that is put right, the same command resumes from checkpoint {}",
                                           cause, store_.latest().id));
    }
    warnings.warn(fmt::format("cannot take a checkpoint: {}", cause));
    Until{interruptions_.aborted()}.sleep_for(*delay);
    leases_.confirm();
  }
}

}  // namespace millrace::engine
