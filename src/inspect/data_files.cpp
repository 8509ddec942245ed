#include "inspect/data_files.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "checkpoint/file_names.h"
#include "millrace/base/byte_size.h"

namespace millrace::inspect {
namespace {

/// Lets a reader use a file that stays open after it.
class SharedFile final : public ReadableFile {
 public:
  explicit SharedFile(std::shared_ptr<ReadableFile> file) : file_(std::move(file)) {}
  std::size_t read_at(std::uint64_t offset, std::span<char> buffer) override { return file_->read_at(offset, buffer); }

 private:
  std::shared_ptr<ReadableFile> file_;
};

}  // namespace

DataFiles::DataFiles(Folder& folder) : reader_(folder.reader()) { folder.reader().list_data_files(); }

std::string DataFiles::path_of(std::uint64_t file) const { return reader_.folder() + checkpoint::data_name(file); }

void DataFiles::hold(const checkpoint::Blob& blob) {
  // A process is often allowed only 1,024 open files. Any beyond these are opened when they are read.
  constexpr std::size_t kMostHeld = 900;
  const std::optional<std::uint64_t> size = reader_.size_of(blob.file);
  if (!size) checkpoint::refuse_file(path_of(blob.file), "is missing");
  if (*size < blob.end()) checkpoint::refuse_file(path_of(blob.file), "is damaged: it is cut short");
  if (reader_.is_remote() || held_.contains(blob.file) || held_.size() == kMostHeld) return;
  const std::string path = path_of(blob.file);
  held_.emplace(blob.file, file_system_for(path)->open(path));
}

checkpoint::DataFileReader DataFiles::open(std::uint64_t file, std::uint64_t end) const {
  if (reader_.is_remote()) return reader_.open_data_file(file, end, {.bytes = MiB(4).bytes, .at_once = 4});
  const auto held = held_.find(file);
  if (held == held_.end()) return reader_.open_data_file(file, end, {});
  return {path_of(file), std::make_unique<SharedFile>(held->second), end, {}};
}

BlobCopier::BlobCopier(Folder& folder, std::uint64_t checkpoint_id, const std::vector<checkpoint::Blob>& blobs,
                       const std::string& temp_location)
    : folder_(folder), checkpoint_id_(checkpoint_id), files_(folder), scratch_(temp_location) {
  try {
    for (const checkpoint::Blob& blob : blobs) files_.hold(blob);
  } catch (const std::exception&) {
    explain_failure();
  }
}

std::vector<Extent> BlobCopier::copy(const std::vector<checkpoint::Blob>& blobs) {
  std::map<std::uint64_t, std::map<checkpoint::Blob, Extent>> by_file;
  for (const checkpoint::Blob& blob : blobs) by_file[blob.file].try_emplace(blob);
  try {
    for (auto& [file, copies] : by_file) {
      std::uint64_t end = 0;
      for (const auto& [blob, copy] : copies) end = std::max(end, blob.end());
      checkpoint::DataFileReader reader = files_.open(file, end);
      for (auto& [blob, copy] : copies) {
        reader.read(blob, [this](std::string_view piece) { scratch_.append(piece); });
        copy = scratch_.finish();
      }
    }
  } catch (const std::exception&) {
    explain_failure();
  }

  std::vector<Extent> in_order;
  in_order.reserve(blobs.size());
  for (const checkpoint::Blob& blob : blobs) in_order.push_back(by_file[blob.file][blob]);
  return in_order;
}

void BlobCopier::explain_failure() const {
  if (folder_.was_removed(checkpoint_id_)) throw CheckpointRemoved(folder_.path(), checkpoint_id_);
  throw;
}

std::vector<checkpoint::Blob> blobs_of(const std::vector<checkpoint::Part>& parts) {
  std::vector<checkpoint::Blob> blobs;
  std::ranges::transform(parts, std::back_inserter(blobs), &checkpoint::Part::blob);
  return blobs;
}

void for_each_part(BlobCopier& copier, const std::vector<checkpoint::Part>& parts,
                   const std::function<void(const checkpoint::Part&, std::string_view bytes)>& visit) {
  std::string bytes;
  for (std::size_t first = 0; first < parts.size();) {
    std::vector<checkpoint::Blob> blobs;
    for (std::uint64_t total = 0; first + blobs.size() < parts.size() && total < kCopiedTogetherBytes;)
      total += blobs.emplace_back(parts[first + blobs.size()].blob).size;
    for (const Extent& copy : copier.copy(blobs)) {
      bytes.clear();
      copy.read(bytes);
      visit(parts[first++], bytes);
    }
  }
}

}  // namespace millrace::inspect
