#include "engine/recovery/savepoints.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "checkpoint/savepoint.h"

namespace millrace::engine {

using runner::SavepointAt;

std::uint64_t Savepoints::take(const std::string& folder, SavepointAt when, const std::function<void()>& stop) {
  if (!spec_.takes_checkpoints())
    throw std::runtime_error("the job has no --checkpoint_dir, so it has no state to save");
  if (!spec_.plan().streaming)
    throw std::runtime_error(
        "savepoints are for streams. A batch job is run again from its input, and replaces its output");

  const InterruptScope scope(interruptions_.aborted());
  checkpoint::SavepointWriter writer(folder);
  const auto request = add(when);
  try {
    if (when == SavepointAt::kStop) {
      stop();
    } else {
      scheduler_.request_checkpoint();
    }
    const std::uint64_t id = await_checkpoint(*request);
    checkpoint::FolderReader checkpoints(spec_.options().checkpoint_dir);
    checkpoint::Manifest manifest = checkpoints.read_manifest(id);
    // A request that the last checkpoint has met counts as one for a stop.
    if (request->when == SavepointAt::kNow) manifest.history.awaits_publishing = false;
    checkpoints.list_data_files();
    writer.write(checkpoints, std::move(manifest));
    remove(request);
    return id;
  } catch (...) {
    remove(request);
    throw;
  }
}

Savepoints::Requests::iterator Savepoints::add(SavepointAt when) {
  const detail::Lock lock(mutex_);
  return requests_.insert(requests_.end(), {when});
}

std::uint64_t Savepoints::await_checkpoint(const Request& request) {
  detail::Lock lock(mutex_);
  changed_.wait(lock.native(), [&]() MILLRACE_REQUIRES(mutex_) { return request.is_ready || is_closed_; });
  if (request.is_ready && request.checkpoint) return *request.checkpoint;
  throw std::runtime_error(
      fmt::format("the job has ended without a savepoint. `millrace copy` can make one from the checkpoints in {}",
                  spec_.options().checkpoint_dir));
}

void Savepoints::remove(Requests::iterator request) {
  const detail::Lock lock(mutex_);
  requests_.erase(request);
  changed_.notify_all();
}

void Savepoints::note_beginning() {
  const detail::Lock lock(mutex_);
  for (Request& request : requests_) request.has_begun = true;
}

void Savepoints::note_commit(std::uint64_t checkpoint, bool is_last) {
  bool needs_another = false;
  detail::Lock lock(mutex_);
  for (Request& request : requests_) {
    if (request.checkpoint) {
      request.is_ready = true;
    } else if (is_last) {
      request = {.when = SavepointAt::kStop, .checkpoint = checkpoint, .is_ready = true};
    } else if (request.when == SavepointAt::kNow && request.has_begun) {
      request.checkpoint = checkpoint;
      needs_another = true;
    }
  }
  changed_.notify_all();
  lock.unlock();
  if (needs_another) scheduler_.request_checkpoint();
}

std::set<std::uint64_t> Savepoints::pinned() {
  const detail::Lock lock(mutex_);
  std::set<std::uint64_t> checkpoints;
  for (const Request& request : requests_) {
    if (request.checkpoint) checkpoints.insert(*request.checkpoint);
  }
  return checkpoints;
}

bool Savepoints::is_awaited_at_stop() {
  const detail::Lock lock(mutex_);
  return std::ranges::any_of(requests_, [](const Request& request) { return !request.checkpoint; });
}

void Savepoints::close() {
  detail::Lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_all();
  changed_.wait(lock.native(), [this]() MILLRACE_REQUIRES(mutex_) { return requests_.empty(); });
}

}  // namespace millrace::engine
