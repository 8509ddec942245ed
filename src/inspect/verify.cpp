#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <string>

#include "checkpoint/file_names.h"
#include "inspect/data_files.h"
#include "inspect/reports.h"

namespace millrace::inspect {
namespace {

using CheckpointIds = std::set<std::uint64_t>;

/// Checks some checkpoints of one folder. A blob that several of them share is read once.
class Verifier {
 public:
  Verifier(Folder& folder, const std::vector<std::uint64_t>& ids) : folder_(folder), ids_(ids) {}

  Json run() {
    for (const std::uint64_t id : ids_) read_manifest(id);
    DataFiles files(folder_);
    for (auto& [file, blobs] : blobs_) hold_file(files, blobs);
    for (const auto& [file, blobs] : blobs_) check_file(files, file, blobs);
    forget_removed();
    if (removed_.size() == ids_.size()) throw CheckpointRemoved(folder_.path(), ids_.back());
    return report();
  }

 private:
  /// The blobs of one file, each with the checkpoints that need it.
  using FileBlobs = std::map<checkpoint::Blob, CheckpointIds>;

  struct Fault {
    std::string message;  ///< It tells of the first thing that was found wrong with the file.
    CheckpointIds checkpoints;
  };

  void read_manifest(std::uint64_t id) {
    try {
      for (const checkpoint::SavedStep& step : folder_.read_manifest(id).steps) {
        for (checkpoint::Blob blob : blobs_of(step.parts)) {
          blob.skipped = 0;  // The checksum covers the skipped bytes too.
          blobs_[blob.file][blob].insert(id);
        }
      }
    } catch (const CheckpointRemoved&) {
      removed_.insert(id);
    } catch (const std::exception& error) {
      note_fault(folder_.path() + checkpoint::manifest_name(id), error, {id});
    }
  }

  /// Drops the blobs that the file does not have.
  void hold_file(DataFiles& files, FileBlobs& blobs) {
    for (auto each = blobs.begin(); each != blobs.end();) {
      try {
        files.hold(each->first);
        ++each;
      } catch (const std::exception& error) {
        note_fault(files.path_of(each->first.file), error, each->second);
        each = blobs.erase(each);
      }
    }
  }

  void check_file(const DataFiles& files, std::uint64_t file, const FileBlobs& blobs) {
    std::uint64_t end = 0;
    for (const auto& [blob, users] : blobs) end = std::max(end, blob.end());
    const std::string path = files.path_of(file);
    std::optional<checkpoint::DataFileReader> reader;
    for (const auto& [blob, users] : blobs) {
      // Another failure here would tell nothing new, and in an object store each can take a long time.
      const auto known = faults_.find(path);
      if (known != faults_.end() && std::ranges::includes(known->second.checkpoints, users)) continue;
      try {
        if (!reader) reader = files.open(file, end);
        reader->read(blob, [](std::string_view) {});
        checked_bytes_ += blob.size;
      } catch (const std::exception& error) {
        note_fault(path, error, users);
        reader.reset();
      }
    }
  }

  void note_fault(const std::string& path, const std::exception& error, const CheckpointIds& checkpoints) {
    Fault& fault = faults_.try_emplace(path, Fault{error.what(), {}}).first->second;
    fault.checkpoints.insert(checkpoints.begin(), checkpoints.end());
  }

  bool has_fault(std::uint64_t id) const {
    return std::ranges::any_of(faults_, [id](const auto& each) { return each.second.checkpoints.contains(id); });
  }

  /// A file that only removed checkpoints needed is no fault.
  void forget_removed() {
    for (const std::uint64_t id : ids_) {
      if (!has_fault(id) || !folder_.was_removed(id)) continue;
      removed_.insert(id);
      for (auto& [path, fault] : faults_) fault.checkpoints.erase(id);
    }
    std::erase_if(faults_, [](const auto& each) { return each.second.checkpoints.empty(); });
  }

  std::string_view result_of(std::uint64_t id) const {
    if (removed_.contains(id)) return "removed";
    return has_fault(id) ? "failed" : "intact";
  }

  Json report() const {
    Json checkpoints = Json::array();
    for (const std::uint64_t id : ids_) checkpoints.push_back({{"number", id}, {"result", result_of(id)}});
    Json faults = Json::array();
    for (const auto& [path, fault] : faults_)
      faults.push_back({{"file", path}, {"checkpoints", fault.checkpoints}, {"error", fault.message}});
    return {{"folder", folder_.path()},
            {"checked_bytes", checked_bytes_},
            {"checkpoints", std::move(checkpoints)},
            {"faults", std::move(faults)}};
  }

  Folder& folder_;
  std::vector<std::uint64_t> ids_;
  std::map<std::uint64_t, FileBlobs> blobs_;
  std::map<std::string, Fault> faults_;  // By the file's path.
  CheckpointIds removed_;
  std::uint64_t checked_bytes_ = 0;
};

}  // namespace

Json verify_checkpoints(const checkpoint::CheckpointPath& path) {
  Folder folder(path.folder);
  Json report;
  retry_if_removed(path, [&] { report = Verifier(folder, folder.list(path.id)).run(); });
  return report;
}

}  // namespace millrace::inspect
