#include "checkpoint/savepoint.h"

#include <fmt/format.h>

#include <map>
#include <optional>
#include <ranges>
#include <stdexcept>

#include "checkpoint/file_names.h"
#include "millrace/base/byte_size.h"
#include "millrace/base/log.h"
#include "millrace/base/retry.h"

namespace millrace::checkpoint {

Manifest read_for_start(FolderReader& folder, std::optional<std::uint64_t> id) {
  Manifest manifest = folder.find_manifest(id);
  if (manifest.steps.empty()) {
    throw std::runtime_error(
        fmt::format("checkpoint {} of {} holds no state, since its job had not begun or had finished", manifest.id,
                    folder.folder()));
  }
  for (const std::uint64_t other : folder.list_checkpoints()) {
    if (other <= manifest.id || !manifest.history.awaits_publishing) continue;
    const History later = folder.read_manifest(other).history;
    // A checkpoint that is only written again shows no progress, and neither does one of a run that began elsewhere.
    if (later.captured_as == manifest.history.captured_as) continue;
    if (later.new_run) break;
    manifest.history.awaits_publishing = false;
  }
  folder.list_data_files();
  return manifest;
}

void copy_blobs(const FolderReader& from, Manifest& manifest, const std::function<DataFileWriter()>& create_file,
                const std::function<void()>& on_progress) {
  // A job rewrites a file whole once it is mostly dead, so none should be very large.
  constexpr std::uint64_t kFileBytes = MiB(256).bytes;
  std::map<std::uint64_t, std::map<Blob, Blob>> copies_by_file;
  for (const SavedStep& step : manifest.steps) {
    for (const Part& part : step.parts) copies_by_file[part.blob.file].try_emplace(part.blob);
  }

  std::optional<DataFileWriter> writer;
  for (auto& [file, copies] : copies_by_file) {
    DataFileReader reader = from.open_data_file(file, copies.rbegin()->first.end(), {MiB(4).bytes, 4});
    for (auto& [blob, copy] : copies) {
      if (!writer) writer.emplace(create_file());
      copy = writer->write([&reader, &original = blob, &on_progress](const TakePiece& take) {
        reader.read(original, [&](std::string_view piece) {
          if (InterruptScope::token().stop_requested()) throw Interrupted();
          take(piece);
          on_progress();
        });
      });
      if (copy.end() < kFileBytes) continue;
      writer->close();
      writer.reset();
    }
  }
  if (writer) writer->close();

  for (SavedStep& step : manifest.steps) {
    for (Part& part : step.parts) part.blob = copies_by_file.at(part.blob.file).at(part.blob);
  }
}

SavepointWriter::SavepointWriter(const std::string& folder)
    : folder_(with_slash(folder)), files_(file_system_for(folder)) {
  if (folder.empty()) throw std::runtime_error("a savepoint needs the name of a folder");
  const std::string marker = folder_ + std::string(kMarker);
  if (!files_->list(folder_).empty() ||
      !files_->create_if_absent(marker, "A savepoint of a Millrace job. Give this folder as --start_from.\n")) {
    throw std::runtime_error(
        fmt::format("{} is not empty, and a savepoint replaces nothing. Give it a folder of its own", folder_));
  }
  unfinished_.push_back(marker);
}

SavepointWriter::~SavepointWriter() {
  try {
    for (const std::string& path : unfinished_ | std::views::reverse) files_->remove(path);
  } catch (const std::exception&) {
    // The cause is left out, since it has a path, which may hold a secret.
    log(LogLevel::kWarning, "cannot remove the files of an unfinished savepoint");
  }
}

void SavepointWriter::write(const FolderReader& from, Manifest manifest) {
  const auto create_file = [this] {
    const std::uint64_t file = unfinished_.size();
    return DataFileWriter(file, files_->create(unfinished_.emplace_back(folder_ + data_name(file))));
  };
  copy_blobs(from, manifest, create_file, [] {});
  manifest.history.is_savepoint = true;
  const std::string& path = unfinished_.emplace_back(folder_ + manifest_name(manifest.id));
  if (!files_->create_if_absent(path, encode_manifest(manifest)))
    throw std::runtime_error(fmt::format("something else has written {}", path));
  unfinished_.clear();
}

}  // namespace millrace::checkpoint
