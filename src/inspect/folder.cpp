#include "inspect/folder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "checkpoint/file_names.h"
#include "inspect/json_writer.h"

namespace millrace::inspect {
namespace {

std::optional<FileInfo> stat_manifest(const std::string& folder, std::uint64_t id) {
  return file_system_for(folder)->stat(folder + checkpoint::manifest_name(id));
}

std::vector<const checkpoint::SavedStep*> records_named(const checkpoint::Manifest& manifest, const std::string& name) {
  std::vector<const checkpoint::SavedStep*> records;
  for (const checkpoint::SavedStep& step : manifest.steps) {
    if (step.name == name) records.push_back(&step);
  }
  return records;
}

/// A listing is not atomic. It can miss both the manifest that a job adds and the one that the job then removes.
std::vector<std::uint64_t> with_second_listing(const std::function<std::vector<std::uint64_t>()>& list) {
  try {
    return list();
  } catch (const std::runtime_error&) {
    return list();
  }
}

}  // namespace

CheckpointRemoved::CheckpointRemoved(const std::string& folder, std::uint64_t id)
    : std::runtime_error(fmt::format("the job that works in {} removed checkpoint {} while it was being read. Nothing "
                                     "is damaged. Try again, or read a savepoint, which no job removes",
                                     folder, id)) {}

Folder::Folder(const std::string& path) : reader_(path) {
  if (path.empty()) throw std::invalid_argument("the folder's name is empty");
  if (reader_.is_remote()) return;
  const std::optional<FileInfo> found = file_system_for(path)->stat(path);
  if (!found || found->kind == FileInfo::Kind::kFolder) return;
  const std::string parent = folder_of(path);
  if (const auto id = checkpoint::number_in(path.substr(parent.size()), checkpoint::kManifestStart)) {
    throw std::runtime_error(fmt::format("{} is one file of a checkpoint. Name the checkpoint as {}@{}", path,
                                         parent.empty() ? "." : parent, *id));
  }
  throw std::runtime_error(fmt::format("{} is a file. Name a job's --checkpoint_dir, or a savepoint", path));
}

std::vector<std::uint64_t> Folder::list(std::optional<std::uint64_t> wanted) const {
  return with_second_listing([&] { return reader_.find_checkpoints(wanted); });
}

checkpoint::Manifest Folder::read_manifest(std::uint64_t id) const {
  // Opening a pipe of that name would wait for ever.
  if (const std::optional<FileInfo> file = stat_manifest(path(), id); file && file->kind != FileInfo::Kind::kFile)
    checkpoint::refuse_file(file->path, "is damaged: it is not a regular file");
  try {
    return reader_.read_manifest(id);
  } catch (const std::exception&) {
    if (was_removed(id)) throw CheckpointRemoved(path(), id);
    throw;
  }
}

Timestamp Folder::time_of(const checkpoint::Manifest& manifest) const {
  if (manifest.clock) return *manifest.clock;
  const std::optional<FileInfo> file = stat_manifest(path(), manifest.id);
  if (!file) throw CheckpointRemoved(path(), manifest.id);
  return file->modified_at;
}

// A job removes a checkpoint's manifest before any of its other files.
bool Folder::was_removed(std::uint64_t id) const {
  return !std::ranges::binary_search(with_second_listing([this] { return reader_.list_checkpoints(); }), id);
}

void retry_if_removed(const checkpoint::CheckpointPath& path, const std::function<void()>& read) {
  constexpr int kMostAttempts = 20;
  for (int attempt = 1;; ++attempt) {
    try {
      return read();
    } catch (const CheckpointRemoved&) {
      if (path.id || attempt == kMostAttempts) throw;
    }
  }
}

void read_checkpoint(const checkpoint::CheckpointPath& path,
                     const std::function<void(Folder&, const checkpoint::Manifest&)>& read) {
  Folder folder(path.folder);
  retry_if_removed(path, [&] { read(folder, folder.read_manifest(folder.list(path.id).back())); });
}

std::vector<const checkpoint::SavedStep*> find_step(const checkpoint::Manifest& manifest, const std::string& name) {
  if (auto records = records_named(manifest, name); !records.empty()) return records;
  if (manifest.steps.empty())
    throw std::runtime_error(fmt::format("checkpoint {} has no steps, since its job has finished", manifest.id));

  std::set<std::string> all;
  std::set<std::string> within;
  for (const checkpoint::SavedStep& step : manifest.steps) {
    all.insert(printable(step.name));
    if (!step.parts.empty() && step.name.starts_with(name + "/")) within.insert(step.name);
  }
  if (within.size() == 1) return records_named(manifest, *within.begin());
  const std::string fault = name.empty() ? "name a step with --step" : fmt::format("no step is named \"{}\"", name);
  throw std::runtime_error(
      fmt::format("{}. Checkpoint {} has these steps:\n  {}", fault, manifest.id, fmt::join(all, "\n  ")));
}

std::vector<const checkpoint::SavedStep*> find_steps(const checkpoint::Manifest& manifest, const std::string& name) {
  if (!name.empty()) return find_step(manifest, name);
  std::vector<const checkpoint::SavedStep*> all;
  all.reserve(manifest.steps.size());
  for (const checkpoint::SavedStep& step : manifest.steps) all.push_back(&step);
  return all;
}

}  // namespace millrace::inspect
