#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "fs/spill_file.h"
#include "inspect/folder.h"

namespace millrace::inspect {

/// The data files of a folder. A job may remove them at any time, but a local file that is open stays readable. So the
/// files that a command needs are held open from its start.
class DataFiles {
 public:
  /// It lists the files, so the manifests must have been read already.
  explicit DataFiles(Folder& folder);

  /// Keeps the blob's file open. Throws if that file is missing or ends too soon.
  void hold(const checkpoint::Blob& blob);

  /// Returns a reader for blobs that `hold` has accepted, and that end no later than `end`.
  checkpoint::DataFileReader open(std::uint64_t file, std::uint64_t end) const;

  std::string path_of(std::uint64_t file) const;

 private:
  const checkpoint::FolderReader& reader_;
  std::map<std::uint64_t, std::shared_ptr<ReadableFile>> held_;
};

/// Copies some of one checkpoint's blobs to a temporary file, where the engine's readers can use them. Nothing is
/// decoded before its checksum has matched. Failures throw, with `CheckpointRemoved` if that is their cause.
class BlobCopier {
 public:
  /// `blobs` are all that may be asked for. A file that is missing or cut short is thus refused before any output.
  BlobCopier(Folder& folder, std::uint64_t checkpoint_id, const std::vector<checkpoint::Blob>& blobs,
             const std::string& temp_location);

  /// Returns the bytes that are in use of each blob, in the order given. Their space is freed as they are dropped.
  std::vector<Extent> copy(const std::vector<checkpoint::Blob>& blobs);

  /// The temporary file, which has room for other things too.
  SpillWriter& scratch() { return scratch_; }

 private:
  [[noreturn]] void explain_failure() const;

  const Folder& folder_;
  std::uint64_t checkpoint_id_;
  DataFiles files_;
  SpillWriter scratch_;
};

/// Blobs are copied about this many bytes at a time, so that neighbours in a file share a request.
inline constexpr std::uint64_t kCopiedTogetherBytes = std::uint64_t{16} << 20U;

std::vector<checkpoint::Blob> blobs_of(const std::vector<checkpoint::Part>& parts);

/// Calls `visit` with each part and its bytes, in order. It is for batches and lists of files, which fit in memory.
void for_each_part(BlobCopier& copier, const std::vector<checkpoint::Part>& parts,
                   const std::function<void(const checkpoint::Part&, std::string_view bytes)>& visit);

}  // namespace millrace::inspect
