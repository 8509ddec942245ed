#include "checkpoint/store.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <random>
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

Store::Store(const std::string& folder, bool takes_over)
    : folder_(folder.ends_with('/') ? folder : folder + "/"),
      files_(file_system_for(folder)),
      lock_(lock_folder(*files_, folder_, !takes_over)),
      writer_(random_id()) {
  if (!lock_ && !takes_over)
    throw std::runtime_error(fmt::format("another job is working in the checkpoint folder {}", folder));
  load_latest();
  files_->create_if_absent(folder_ + std::string(kMarker),
                           "Checkpoints of a Millrace job. To start afresh, remove the whole folder.\n");
}

void Store::load_latest() {
  std::string newest;
  bool was_used = false;
  for (const std::string& name : files_->list(folder_)) {
    if (is_named(name, kManifestStart)) newest = std::max(newest, name);
    was_used = was_used || name == kMarker || is_named(name, kDataStart);
    if (is_named(name, kManifestStart) || is_named(name, kDataStart) || label_of_temporary(name) == "")
      removable_.insert(name);
  }
  if (newest.empty()) {
    if (was_used) refuse_file(folder_, "is damaged: it has no manifest");
    commit({.job_id = random_id()});
    return;
  }

  // An earlier manifest is no way out: output was published on the strength of this one.
  const std::string path = folder_ + newest;
  std::string bytes(static_cast<std::size_t>(files_->stat(path).value_or(FileInfo{}).size), '\0');
  bytes.resize(files_->open(path)->read_at(0, bytes));
  try {
    latest_ = decode_manifest(bytes);
  } catch (const ForeignFormat& error) {
    throw std::runtime_error(
        fmt::format("the checkpoint {} {}. Resume it with the build that wrote it; or remove {} to start afresh, which "
                    "repeats output",
                    path, error.what(), folder_));
  } catch (const std::runtime_error& error) {
    refuse_file(path, error.what());
  }
  if (manifest_name(latest_.id) != newest) refuse_file(path, "is damaged: it was renamed");
  count_usage();
}

void Store::list_data_files() {
  if (!listed_sizes_.empty()) return;
  const auto is_data = [](const std::string& name) { return is_named(name, kDataStart); };
  for (const FileInfo& file : files_->find(folder_, std::string(kDataStart), is_data))
    listed_sizes_[file.path] = static_cast<std::uint64_t>(file.size);
  // The manifest does not tell of dead blobs at a file's end.
  for (auto& [file, usage] : usage_) {
    const auto listed = listed_sizes_.find(data_path(file));
    if (listed != listed_sizes_.end()) usage.size = listed->second;
  }
}

DataFileReader Store::open_data_file(std::uint64_t file, std::uint64_t end, ReadRequests requests) const {
  const std::string path = data_path(file);
  const auto listed = listed_sizes_.find(path);
  if (listed == listed_sizes_.end()) refuse_file(path, "is missing");
  return {path, files_->open(path), std::min(end, listed->second), requests};
}

void Store::read(const Blob& blob, const TakePiece& take) {
  list_data_files();
  open_data_file(blob.file, blob.end(), {.bytes = MiB(8).bytes}).read(blob, take);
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
}

void Store::commit(Manifest manifest) {
  create_manifest(manifest);
  reserved_.clear();
  latest_ = std::move(manifest);
  count_usage();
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

void Store::prune() {
  std::set<std::string> kept{manifest_name(latest_.id)};
  for (const auto& [file, usage] : usage_) kept.insert(data_name(file));
  try {
    detail::ConcurrentCalls removals(files_->calls_at_once());
    for (const std::string& name : removable_) {
      if (!kept.contains(name)) removals.start([this, &name] { files_->remove(folder_ + name); });
    }
    removals.wait();
  } catch (const std::exception&) {
    // The checkpoint is durable already. The cause is left out, since it has a path, which may hold a secret.
    log(LogLevel::kWarning, "cannot remove an old checkpoint's files, so they stay until the next one");
    kept.merge(removable_);
  }
  removable_ = std::move(kept);
}

std::string Store::data_path(std::uint64_t file) const { return folder_ + data_name(file); }

}  // namespace millrace::checkpoint
