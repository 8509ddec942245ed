#include "millrace/fs/file_system.h"

#include <fmt/format.h>

#include <map>
#include <random>
#include <stdexcept>

#include "base/substrings.h"
#include "fs/concurrent_calls.h"
#include "fs/local_file_system.h"
#include "millrace/base/mutex.h"

namespace millrace {
namespace {

constexpr std::string_view kTemporaryEnd = ".tmp";

struct Registry {
  detail::Mutex mutex;
  std::map<std::string, std::shared_ptr<FileSystem>, std::less<>> by_scheme MILLRACE_GUARDED_BY(mutex){
      {"file", detail::make_local_file_system()}};
};

// It is never destroyed, since a pipeline with static storage may clean up while the process exits.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

std::string_view scheme_of(std::string_view path) {
  const std::size_t end = path.find("://");
  return end != std::string_view::npos && path.find('/') > end ? path.substr(0, end) : "file";
}

}  // namespace

std::shared_ptr<const void> FileSystem::try_lock(const std::string&) { return std::make_shared<int>(); }

void FileSystem::publish_all(std::span<const Publication> files) {
  detail::for_each_at_once(calls_at_once(), files,
                           [this](const Publication& file) { publish(file.temporary, file.path); });
}

bool FileSystem::publish_if_absent(const std::string& temporary, const std::string& path) {
  if (stat(path)) return false;
  publish(temporary, path);
  return true;
}

std::vector<FileInfo> FileSystem::find(const std::string& folder, const std::string& start,
                                       const std::function<bool(const std::string&)>& is_wanted) {
  std::vector<FileInfo> found;
  for (const std::string& name : list(folder)) {
    if (std::optional<FileInfo> info =
            name.starts_with(start) && is_wanted(name) ? stat(folder + name) : std::nullopt) {
      info->path = folder + name;
      found.push_back(*std::move(info));
    }
  }
  return found;
}

std::vector<std::string> FileSystem::list_after(const std::string& folder, const std::string& start,
                                                const std::string& after) {
  std::vector<std::string> names = list(folder);
  std::erase_if(names, [&](const std::string& name) { return !name.starts_with(start) || name <= after; });
  return names;
}

void register_file_system(const std::string& scheme, std::shared_ptr<FileSystem> file_system) {
  const detail::Lock lock(registry().mutex);
  registry().by_scheme[scheme] = std::move(file_system);
}

std::shared_ptr<FileSystem> file_system_for(std::string_view path) {
  const std::string_view scheme = scheme_of(path);
  const detail::Lock lock(registry().mutex);
  const auto found = registry().by_scheme.find(scheme);
  if (found != registry().by_scheme.end()) return found->second;
  throw std::invalid_argument(fmt::format("no file system serves {}:// paths; {}", scheme,
                                          scheme == "s3" || scheme == "gs"
                                              ? "link the component Millrace::cloud, or call register_file_system"
                                              : "Millrace::core serves local paths and Millrace::cloud s3:// and "
                                                "gs://; for others, call register_file_system"));
}

std::string read_file(const std::string& path) {
  const std::unique_ptr<ReadableFile> file = file_system_for(path)->open(path);
  std::string contents;
  std::size_t done = 0;
  while (done == contents.size()) {
    contents.resize(2 * done + 4'096);
    done += file->read_at(done, std::span(contents).subspan(done));
  }
  contents.resize(done);
  return contents;
}

std::string folder_of(std::string_view path) { return std::string(detail::through_last(path, '/')); }

std::string temporary_path_beside(std::string_view path, std::string_view label) {
  // Opening the device takes much longer than drawing from it.
  thread_local std::random_device random;
  return fmt::format("{}{}{}{:08x}{:08x}{:08x}{}", folder_of(path), kTemporaryStart, label, random(), random(),
                     random(), kTemporaryEnd);
}

std::optional<std::string_view> label_of_temporary(std::string_view name) {
  constexpr std::size_t kRandomDigits = 24;
  constexpr std::size_t kUnlabelled = kTemporaryStart.size() + kRandomDigits + kTemporaryEnd.size();
  if (name.size() < kUnlabelled || !name.starts_with(kTemporaryStart) || !name.ends_with(kTemporaryEnd))
    return std::nullopt;
  return name.substr(kTemporaryStart.size(), name.size() - kUnlabelled);
}

}  // namespace millrace
