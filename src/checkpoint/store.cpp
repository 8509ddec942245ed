#include "checkpoint/store.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <ranges>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

#include "checkpoint/file_names.h"
#include "fs/concurrent_calls.h"
#include "millrace/base/byte_size.h"
#include "millrace/base/log.h"

namespace millrace::checkpoint {
namespace {

bool is_named(std::string_view name, std::string_view start) { return number_in(name, start).has_value(); }

std::uint64_t random_id() {
  std::random_device random;
  return (std::uint64_t{random()} << 32U) | random() | 1U;
}

/// A job that has just been killed holds its lock until the system has freed its memory.
std::shared_ptr<const void> lock_folder(FileSystem& files, const std::string& folder, bool is_patient) {
  const auto give_up_at = std::chrono::steady_clock::now() + std::chrono::seconds(is_patient ? 2 : 0);
  std::shared_ptr<const void> lock = files.try_lock(folder);
  while (!lock && std::chrono::steady_clock::now() < give_up_at) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    lock = files.try_lock(folder);
  }
  return lock;
}

}  // namespace

Store::Store(const std::string& folder, bool takes_over, std::size_t keep)
    : reader_(folder),
      files_(file_system_for(folder)),
      lock_(lock_folder(*files_, folder_, !takes_over)),
      keep_(keep),
      writer_(random_id()) {
  if (!lock_ && !takes_over)
    throw std::runtime_error(fmt::format("another job is working in the checkpoint folder {}", folder));
  load();
  files_->create_if_absent(folder_ + std::string(kMarker),
                           "Checkpoints of a Millrace job. To start afresh, remove the whole folder.\n");
}

void Store::load() {
  const FolderListing listing = reader_.list();
  for (const std::string& name : listing.names) {
    if (is_named(name, kManifestStart) || is_named(name, kDataStart) || is_named(name, kLatestStart) ||
        label_of_temporary(name) == "")
      removable_.insert(name);
  }
  if (listing.checkpoints.empty()) {
    commit({.job_id = random_id()});
    return;
  }

  reader_.require_latest(listing);
  // If this one is damaged, an earlier one is no way out: output was published on the strength of this one.
  latest_ = reader_.read_manifest(listing.checkpoints.back());
  if (latest_.history.is_savepoint) {
    throw std::runtime_error(
        fmt::format("{} is a savepoint, which a job would use up. Give it as --start_from, and another folder as "
                    "--checkpoint_dir",
                    folder_));
  }
  remember(latest_);
  count_usage();
  for (const std::uint64_t id : listing.checkpoints) {
    if (id != latest_.id) load_earlier(id);
  }
}

void Store::load_earlier(std::uint64_t id) {
  const std::string path = folder_ + manifest_name(id);
  std::string bytes;
  try {
    bytes = read_file(path);
  } catch (const std::exception&) {
    // A former owner may have pruned it just now.
    if (files_->stat(path)) throw;
    return;
  }
  try {
    if (const Manifest manifest = decode_manifest(bytes); manifest.id == id) remember(manifest);
  } catch (const std::exception& error) {
    log(LogLevel::kWarning, fmt::format("the earlier checkpoint {} {}, so it is not kept", id, error.what()));
  }
}

void Store::remember(const Manifest& manifest) {
  Kept& kept = kept_[manifest.id] = {manifest.history.captured_as, manifest.writer};
  for (const SavedStep& step : manifest.steps) {
    for (const Part& part : step.parts) kept.files.insert(part.blob.file);
  }
}

bool Store::holds(const Manifest& manifest) const {
  const auto kept = kept_.find(manifest.id);
  return !manifest.history.is_savepoint && manifest.job_id == latest_.job_id && kept != kept_.end() &&
         kept->second.writer == manifest.writer;
}

const FolderReader& Store::list_data_files() {
  reader_.list_data_files();
  // The manifest does not tell of dead blobs at a file's end.
  for (auto& [file, usage] : usage_) usage.size = reader_.size_of(file).value_or(usage.size);
  return reader_;
}

std::uint64_t Store::reserve_data_file() {
  const std::uint64_t file = reserved_.emplace_back(random_id());
  removable_.insert(data_name(file));
  return file;
}

DataFileWriter Store::create_data_file(std::uint64_t file) const { return {file, files_->create(data_path(file))}; }

void Store::abandon_data_files() {
  // The next attempt may need their room. If this fails, the next commit removes them.
  const std::vector<std::uint64_t> abandoned = std::exchange(reserved_, {});
  detail::for_each_at_once(files_->calls_at_once(), abandoned,
                           [this](std::uint64_t file) { files_->remove(data_path(file)); });
}

bool Store::is_worth_moving(const Blob& blob) const {
  const Usage& usage = usage_.at(blob.file);
  return 2 * usage.live < usage.size;
}

void Store::create_manifest(Manifest& manifest) {
  manifest.writer = writer_;
  const std::string name = manifest_name(manifest.id);
  const std::string bytes = encode_manifest(manifest);
  // The name is free again if a successor has pruned it, but then there is a later one.
  const auto is_manifest = [](const std::string& other) { return is_named(other, kManifestStart); };
  // An attempt that failed may have written the file all the same.
  if (files_->create_if_absent(folder_ + name, bytes) ||
      (files_->stat(folder_ + name) && read_file(folder_ + name) == bytes)) {
    removable_.insert(name);
    if (std::ranges::none_of(files_->list_after(folder_, std::string(kManifestStart), name), is_manifest)) return;
    files_->remove(folder_ + name);
  }
  throw TakenOver(fmt::format("another job has taken over the checkpoint folder {}", folder_));
}

void Store::shut_out_former_owner() {
  ++latest_.id;
  create_manifest(latest_);
  remember(latest_);
}

void Store::commit(Manifest manifest) {
  create_manifest(manifest);
  reserved_.clear();
  latest_ = std::move(manifest);
  remember(latest_);
  count_usage();
  forget_old_checkpoints();
  prune();
}

void Store::count_usage() {
  std::map<std::uint64_t, Usage> now;
  for (const SavedStep& step : latest_.steps) {
    for (const Part& part : step.parts) {
      // The first manifest that refers to a file refers to all of it.
      Usage& usage = now[part.blob.file];
      usage.size = std::max({usage.size, usage_[part.blob.file].size, part.blob.end()});
      usage.live += part.blob.live_bytes();
    }
  }
  usage_ = std::move(now);
}

void Store::forget_old_checkpoints() {
  // A job with no state has finished or begun again, and nothing goes back past that.
  const std::size_t keep = latest_.steps.empty() ? 1 : keep_;
  // A manifest that is written again counts once, or a job that keeps crashing would push out all the earlier states.
  std::set<std::uint64_t> states;
  std::map<std::uint64_t, Kept> kept;
  for (auto& [id, checkpoint] : kept_ | std::views::reverse) {
    const bool is_recent = states.size() < keep && (checkpoint.captured_as != 0 || id == latest_.id) &&
                           states.insert(checkpoint.captured_as).second;
    if (is_recent || pinned_.contains(id)) kept.emplace(id, std::move(checkpoint));
  }
  kept_ = std::move(kept);
}

void Store::prune() {
  std::set<std::string> kept;
  for (const auto& [id, checkpoint] : kept_) {
    kept.insert(manifest_name(id));
    for (const std::uint64_t file : checkpoint.files) kept.insert(data_name(file));
  }
  try {
    // Manifests go first, so that whenever the job is killed, each that is left has all its files.
    for (const bool are_manifests : {true, false}) {
      detail::ConcurrentCalls removals(files_->calls_at_once());
      for (const std::string& name : removable_) {
        if (!kept.contains(name) && is_named(name, kManifestStart) == are_manifests)
          removals.start([this, &name] { files_->remove(folder_ + name); });
      }
      removals.wait();
    }
    // This comes last, so that a full disk does not keep the removals from freeing it.
    if (kept_.size() > 1) {
      kept.insert(latest_name(latest_.id));
      files_->create(folder_ + latest_name(latest_.id))->close();
    }
  } catch (const std::exception&) {
    // The checkpoint is durable already. The cause is left out, since it has a path, which may hold a secret.
    log(LogLevel::kWarning, "cannot remove an old checkpoint's files, so they stay until the next one");
    kept.merge(removable_);
  }
  removable_ = std::move(kept);
}

std::string Store::data_path(std::uint64_t file) const { return folder_ + data_name(file); }

}  // namespace millrace::checkpoint
