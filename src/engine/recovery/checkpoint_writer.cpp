#include "engine/recovery/checkpoint_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

#include "engine/recovery/upload.h"
#include "millrace/base/log.h"
#include "millrace/base/retry.h"

namespace millrace::engine {

void CheckpointWriter::write(const std::vector<CapturedState>& captured, checkpoint::Manifest manifest) {
  SavedExtents now_saved;
  const std::vector<Extent> unsaved = find_unsaved(captured, now_saved);
  std::vector<checkpoint::Blob> uploaded;
  with_retries([&] {
    store_.abandon_data_files();
    uploaded = upload_extents(store_, unsaved, interruptions_.store_watchdog());
  });

  runner::CheckpointRecord record{.id = manifest.id};
  for (std::size_t index = 0; index < unsaved.size(); ++index) {
    now_saved.add(unsaved[index], uploaded[index]);
    record.written_bytes += uploaded[index].size;
  }
  std::vector<std::uint64_t> bytes_by_stage(spec_.plan().stages.size());
  for (const CapturedState& each : captured) {
    checkpoint::SavedStep& step = manifest.steps.emplace_back(each.step);
    step.parts.reserve(each.state.parts.size());
    for (const StateSnapshot::Part& part : each.state.parts) {
      step.parts.push_back({part.key_group, now_saved.at(part.data), part.kind, part.watermark});
      record.total_bytes += part.data.size;
      bytes_by_stage[each.holder->stage] += part.data.size;
    }
  }
  leases_.confirm();
  with_retries([&] { store_.commit(manifest); });
  saved_ = std::move(now_saved);
  counters_.end_checkpoint(record, std::move(bytes_by_stage));
}

std::vector<Extent> CheckpointWriter::find_unsaved(const std::vector<CapturedState>& captured,
                                                   SavedExtents& kept) const {
  std::vector<Extent> unsaved;
  std::set<Extent> seen;
  for (const CapturedState& each : captured) {
    for (const StateSnapshot::Part& part : each.state.parts) {
      const std::optional<checkpoint::Blob> blob = saved_.find(part.data);
      if (blob && !store_.is_worth_moving(*blob)) {
        kept.add(part.data, *blob);
      } else if (seen.insert(part.data).second) {
        unsaved.push_back(part.data);
      }
    }
  }
  return unsaved;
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
      attempt();
      return;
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
