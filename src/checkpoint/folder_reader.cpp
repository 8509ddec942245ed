#include "checkpoint/folder_reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "checkpoint/file_names.h"
#include "millrace/base/byte_size.h"

namespace millrace::checkpoint {

CheckpointPath CheckpointPath::parse(const std::string& text) {
  const std::size_t sign = text.rfind('@');
  if (sign == std::string::npos) return {text};
  std::uint64_t id = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + sign + 1, end, id);
  if (error != std::errc() || stop != end) return {text};
  return {text.substr(0, sign), id};
}

FolderReader::FolderReader(const std::string& folder) : folder_(with_slash(folder)), files_(file_system_for(folder)) {}

FolderListing FolderReader::list() const {
  FolderListing listing{.names = files_->list(folder_)};
  bool was_used = false;
  for (const std::string& name : listing.names) {
    if (const auto id = number_in(name, kManifestStart)) listing.checkpoints.push_back(*id);
    listing.noted_latest = std::max(listing.noted_latest, number_in(name, kLatestStart).value_or(0));
    was_used = was_used || name == kMarker || number_in(name, kDataStart);
  }
  if (was_used && listing.checkpoints.empty()) refuse_file(folder_, "is damaged or unfinished: it has no manifest");
  std::ranges::sort(listing.checkpoints);
  return listing;
}

void FolderReader::require_latest(const FolderListing& listing) const {
  if (listing.checkpoints.empty() || listing.noted_latest <= listing.checkpoints.back()) return;
  // A listing is not atomic, so it may have missed a manifest that a job was adding.
  const std::string path = folder_ + manifest_name(listing.noted_latest);
  if (!files_->stat(path)) refuse_file(path, "is missing");
}

FolderListing FolderReader::list_used_folder() const {
  FolderListing listing = list();
  if (!listing.checkpoints.empty()) return listing;
  if (listing.names.empty())
    throw std::runtime_error(fmt::format("the folder {} does not exist, or is empty", folder_));
  throw std::runtime_error(fmt::format(
      "the folder {} holds no checkpoint of Millrace's. Name a job's --checkpoint_dir, or a savepoint", folder_));
}

std::vector<std::uint64_t> FolderReader::list_checkpoints() const { return list_used_folder().checkpoints; }

std::vector<std::uint64_t> FolderReader::find_checkpoints(std::optional<std::uint64_t> id) const {
  const FolderListing listing = list_used_folder();
  if (!id) {
    require_latest(listing);
    return listing.checkpoints;
  }
  if (std::ranges::binary_search(listing.checkpoints, *id)) return {*id};
  throw std::runtime_error(
      fmt::format("the folder {} has no checkpoint {}. It has {}", folder_, *id, fmt::join(listing.checkpoints, ", ")));
}

Manifest FolderReader::read_manifest(std::uint64_t id) const {
  const std::string path = folder_ + manifest_name(id);
  const std::string bytes = read_file(path);
  Manifest manifest;
  try {
    manifest = decode_manifest(bytes);
  } catch (const ForeignFormat& error) {
    throw std::runtime_error(
        fmt::format("the checkpoint {} {}. Resume it with the build that wrote it; or remove {} to start afresh, which "
                    "repeats output",
                    path, error.what(), folder_));
  } catch (const std::runtime_error& error) {
    refuse_file(path, error.what());
  }
  if (manifest.id != id) refuse_file(path, "is damaged: it was renamed");
  return manifest;
}

Manifest FolderReader::find_manifest(std::optional<std::uint64_t> id) const {
  return read_manifest(find_checkpoints(id).back());
}

void FolderReader::list_data_files() {
  const auto is_data = [](const std::string& name) { return number_in(name, kDataStart).has_value(); };
  sizes_.clear();
  for (const FileInfo& file : files_->find(folder_, std::string(kDataStart), is_data)) {
    const std::string_view name = std::string_view(file.path).substr(folder_of(file.path).size());
    if (const auto id = number_in(name, kDataStart)) sizes_[*id] = static_cast<std::uint64_t>(file.size);
  }
}

std::optional<std::uint64_t> FolderReader::size_of(std::uint64_t file) const {
  const auto listed = sizes_.find(file);
  if (listed == sizes_.end()) return std::nullopt;
  return listed->second;
}

DataFileReader FolderReader::open_data_file(std::uint64_t file, std::uint64_t end, ReadRequests requests) const {
  const std::string path = folder_ + data_name(file);
  const std::optional<std::uint64_t> size = size_of(file);
  if (!size) refuse_file(path, "is missing");
  return {path, files_->open(path), std::min(end, *size), requests};
}

void FolderReader::read(const Blob& blob, const TakePiece& take) const {
  open_data_file(blob.file, blob.end(), {.bytes = MiB(8).bytes}).read(blob, take);
}

}  // namespace millrace::checkpoint
