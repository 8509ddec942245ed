#include "beam/flink/saved_state.h"

#include <absl/strings/strip.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>
#include <utility>
#include <vector>

#include "millrace/base/byte_size.h"
#include "millrace/fs/file_system.h"

namespace millrace::flink {
namespace {

constexpr std::string_view kMetadata = "_metadata";

std::vector<FileInfo> list_entries(const std::string& folder) {
  const std::string with_slash = folder.ends_with('/') ? folder : folder + "/";
  return file_system_for(folder)->find(with_slash, "", [](const std::string& name) { return !name.starts_with('.'); });
}

/// Reads the fields of a file that Java's DataOutput wrote.
class JavaReader {
 public:
  explicit JavaReader(const FileInfo& file)
      : file_(file_system_for(file.path)->open(file.path)), size_(static_cast<std::uint64_t>(file.size)) {}

  std::string bytes(std::uint64_t count) {
    std::string read(std::min(count, size_), '\0');
    if (file_->read_at(offset_, read) != count) throw std::runtime_error("it ends too soon");
    offset_ += count;
    return read;
  }

  std::uint64_t number(std::size_t width) {
    std::uint64_t value = 0;
    for (const char byte : bytes(width)) value = (value << 8U) | static_cast<unsigned char>(byte);
    return value;
  }

 private:
  std::unique_ptr<ReadableFile> file_;
  std::uint64_t size_;
  std::uint64_t offset_ = 0;
};

/// The file starts with the states of the job manager's hooks, as Flink's MetadataV2V3SerializerBase writes them.
SavedState read_metadata(const FileInfo& file) {
  constexpr std::uint64_t kMagic = 0x4960672d;
  JavaReader in(file);
  if (in.number(4) != kMagic) throw std::runtime_error("it is not Flink's");
  in.number(4);  // The format's version.
  SavedState saved{folder_of(file.path), in.number(8)};
  for (std::uint64_t hooks = in.number(4); hooks > 0; --hooks) {
    in.number(8);  // Another magic number, and the size of all that follows.
    const std::uint64_t version = in.number(4);
    const std::string name = in.bytes(in.number(2));
    const std::string state = in.bytes(in.number(4));
    if (name != "millrace") continue;
    if (version != 1) throw std::runtime_error("a later release of Millrace has written it");
    if (!saved.description.ParseFromString(state)) throw std::runtime_error("it is damaged");
    return saved;
  }
  throw std::runtime_error("its job was not started by --flink_master or --output_jar, so nothing says what it holds");
}

void gather(const std::string& folder, int depth, std::vector<SavedState>& found) {
  for (const FileInfo& entry : list_entries(folder)) {
    const std::string name = std::filesystem::path(absl::StripSuffix(entry.path, "/")).filename();
    // These two have the many files of incremental checkpoints.
    if (entry.kind == FileInfo::Kind::kFolder && depth > 0 && name != "shared" && name != "taskowned")
      gather(entry.path, depth - 1, found);
    if (name != kMetadata) continue;
    try {
      found.push_back(read_metadata(entry));
    } catch (const std::exception& error) {
      // A job that is running removes its older checkpoints.
      if (file_system_for(folder)->stat(entry.path))
        throw std::runtime_error(fmt::format("cannot use {}: {}", entry.path, error.what()));
    }
  }
}

void copy_file(const std::string& from, const std::string& to) {
  const std::unique_ptr<ReadableFile> source = file_system_for(from)->open(from);
  const std::unique_ptr<WritableFile> copy = file_system_for(to)->create(to);
  std::string piece(MiB(8).bytes, '\0');
  std::uint64_t offset = 0;
  while (const std::size_t size = source->read_at(offset, piece)) {
    copy->append(std::string_view(piece).substr(0, size));
    offset += size;
  }
  copy->close();
}

}  // namespace

std::int64_t SavedState::launched_at() const {
  const auto field = description.fields().find("launched_at");
  if (field == description.fields().end()) throw std::runtime_error("the description of a deployment is damaged");
  return std::stoll(field->second.string_value());
}

std::optional<SavedState> find_saved_state(const std::string& folder, std::optional<std::uint64_t> number) {
  std::vector<SavedState> found;
  // The deepest are in checkpoints/JOB/chk-NUMBER.
  gather(folder, 3, found);
  if (number) std::erase_if(found, [&number](const SavedState& each) { return each.number != *number; });
  if (found.empty()) return std::nullopt;
  return std::ranges::max(found, {}, [](const SavedState& each) { return std::pair(each.launched_at(), each.number); });
}

std::optional<SavedState> find_latest_of_job(const std::string& folder) {
  std::optional<SavedState> latest = find_saved_state(folder);
  for (const FileInfo& file : list_entries(folder + "/deployments")) {
    SavedState mark{};
    if (!mark.description.ParseFromString(read_file(file.path))) throw std::runtime_error(file.path + " is damaged");
    if (!latest || mark.launched_at() > latest->launched_at()) latest = std::move(mark);
  }
  return latest;
}

void copy_savepoint(const std::string& from, const std::string& to) {
  for (const FileInfo& file : list_entries(from)) {
    const std::string name = std::filesystem::path(file.path).filename();
    if (name != kMetadata) copy_file(file.path, fmt::format("{}/{}", to, name));
  }
  // A folder without this file is no savepoint, so a copy that is cut short is not taken for one.
  const std::string metadata = fmt::format("{}/{}", to, kMetadata);
  const std::string temporary = temporary_path_beside(metadata);
  copy_file(fmt::format("{}/{}", from, kMetadata), temporary);
  file_system_for(to)->publish(temporary, metadata);
}

std::string as_uri(const std::string& path) {
  const bool is_local = path.find("://") == std::string::npos;
  const std::string uri = is_local ? "file://" + std::filesystem::absolute(path).lexically_normal().string() : path;
  return std::string(absl::StripSuffix(uri, "/"));
}

std::string as_path(const std::string& uri) {
  const std::string_view without_scheme = absl::StripPrefix(absl::StripPrefix(uri, "file://"), "file:");
  return std::string(absl::StripSuffix(without_scheme, "/"));
}

}  // namespace millrace::flink
