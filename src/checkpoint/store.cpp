#include "checkpoint/store.h"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <random>
#include <set>
#include <stdexcept>
#include <utility>

#include "fs/concurrent_calls.h"
#include "millrace/base/log.h"

namespace millrace::checkpoint {
namespace {

constexpr std::string_view kManifestStart = "manifest-";
constexpr std::string_view kDataStart = "data-";

/// Written after the first manifest and never removed, so that a folder that has lost its manifest is not taken for a
/// new one.
constexpr std::string_view kMarker = "millrace-checkpoints";

std::string manifest_name(std::uint64_t id) { return fmt::format("{}{:016x}", kManifestStart, id); }
std::string data_name(std::uint64_t file) { return fmt::format("{}{:016x}", kDataStart, file); }

bool is_named(std::string_view name, std::string_view start) {
  constexpr std::size_t kDigits = 16;
  return name.starts_with(start) && name.size() == start.size() + kDigits &&
         name.find_first_not_of("0123456789abcdef", start.size()) == std::string_view::npos;
}

std::uint64_t random_id() {
  std::random_device random;
  return (std::uint64_t{random()} << 32U) | random() | 1U;
}

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }
  void add(std::string_view bytes) { XXH3_64bits_update(&state_, bytes.data(), bytes.size()); }
  std::uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

}  // namespace

Store::Store(const std::string& folder, bool takes_over)
    : folder_(folder.ends_with('/') ? folder : folder + "/"),
      files_(file_system_for(folder)),
      lock_(files_->try_lock(folder_)),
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
    if (was_used) refuse(folder_, "is damaged: it has no manifest");
    return commit({.job_id = random_id()});
  }

  // An earlier manifest is no way out: output was published on the strength of this one.
  const std::string path = folder_ + newest;
  std::string bytes(static_cast<std::size_t>(files_->stat(path).value_or(FileInfo{}).size), '\0');
  bytes.resize(files_->open(path)->read_at(0, bytes));
  try {
    latest_ = decode_manifest(bytes);
  } catch (const std::runtime_error& error) {
    refuse(path, error.what());
  }
  if (manifest_name(latest_.id) != newest) refuse(path, "is damaged: it was renamed");
}

void Store::read(const Blob& blob, const std::function<void(std::string_view)>& take) {
  constexpr std::uint64_t kPieceBytes = std::uint64_t{256} << 10U;
  const std::string path = data_path(blob.file);
  const std::optional<FileInfo> info = files_->stat(path);
  if (!info) refuse(path, "is missing");
  usage_[blob.file].size = static_cast<std::uint64_t>(info->size);
  usage_[blob.file].live += blob.size;

  const std::unique_ptr<ReadableFile> file = files_->open(path);
  Checksum checksum;
  std::string piece;
  for (std::uint64_t done = 0; done < blob.size; done += piece.size()) {
    piece.resize(std::min(kPieceBytes, blob.size - done));
    if (file->read_at(blob.offset + done, piece) != piece.size()) refuse(path, "is damaged: it is cut short");
    checksum.add(piece);
    take(piece);
  }
  if (checksum.value() != blob.checksum) refuse(path, "is damaged: a checksum does not match");
}

Blob Store::write(const Pieces& pieces) {
  if (!next_) {
    next_ = Blob{.file = random_id()};
    removable_.insert(data_name(next_->file));
    open_file_ = files_->create(data_path(next_->file));
  }
  Blob& next = *next_;
  Blob blob = next;
  Checksum checksum;
  pieces([&](std::string_view piece) {
    open_file_->append(piece);
    checksum.add(piece);
    blob.size += piece.size();
  });
  blob.checksum = checksum.value();
  next.offset += blob.size;
  usage_[blob.file].size = next.offset;
  return blob;
}

void Store::close_data_file() {
  if (open_file_) std::exchange(open_file_, nullptr)->close();
}

void Store::abandon_data_file() {
  open_file_.reset();
  if (!next_) return;
  // The next attempt may need its room. If this fails, the next commit removes it.
  const std::uint64_t file = next_->file;
  next_.reset();
  files_->remove(data_path(file));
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
  close_data_file();
  create_manifest(manifest);
  next_.reset();
  latest_ = std::move(manifest);
  prune();
}

void Store::prune() {
  for (auto& [file, usage] : usage_) usage.live = 0;
  std::set<std::string> kept{manifest_name(latest_.id)};
  for (const SavedStep& step : latest_.steps) {
    for (const Part& part : step.parts) {
      usage_[part.blob.file].live += part.blob.size;
      kept.insert(data_name(part.blob.file));
    }
  }
  std::erase_if(usage_, [&kept](const auto& each) { return !kept.contains(data_name(each.first)); });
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

void Store::refuse(const std::string& path, std::string_view fault) const {
  throw std::runtime_error(
      fmt::format("the checkpoint {} {}. Restore the folder from a backup; or remove {} to start "
                  "afresh, which repeats output",
                  path, fault, folder_));
}

}  // namespace millrace::checkpoint
