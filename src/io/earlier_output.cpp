#include "io/earlier_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <stdexcept>

namespace millrace::detail {
namespace {

using WindowsByPath = std::map<std::string, NamedWindow>;

WindowsByPath windows_of(const ShardTemplate& names, const std::set<std::string>& paths) {
  WindowsByPath windows;
  for (const std::string& path : paths) {
    if (std::optional<NamedWindow> window = names.window_of(path)) windows.emplace(path, *std::move(window));
  }
  return windows;
}

/// The windows that a job writes.
class WrittenWindows {
 public:
  explicit WrittenWindows(const WindowsByPath& files) {
    for (const auto& [path, window] : files) {
      texts_.insert(window.text);
      Timestamp& end = latest_end_.emplace(window.span.start, window.span.end).first->second;
      end = std::max(end, window.span.end);
    }
    Timestamp latest = kMinTimestamp;
    for (auto& [start, end] : latest_end_) {
      latest = std::max(latest, end);
      end = latest;
    }
  }

  bool contain(const NamedWindow& window) const { return texts_.contains(window.text); }

  bool overlap(const NamedWindow& window) const {
    const auto after = latest_end_.lower_bound(window.span.end);
    return after != latest_end_.begin() && std::prev(after)->second > window.span.start;
  }

 private:
  std::set<std::string> texts_;
  std::map<Timestamp, Timestamp> latest_end_;  // Among the windows that start at a time or before it.
};

/// What has names of the sink's form.
struct Existing {
  std::set<std::string> files;
  std::set<std::string> others;
};

Existing find_existing(const ShardTemplate& names) {
  const std::string& prefix = names.sink.prefix;
  const std::string folder = folder_of(prefix);
  const auto matches = [&](const std::string& name) { return names.matches(folder + name); };
  Existing existing;
  for (const FileInfo& file : file_system_for(prefix)->find(folder, prefix.substr(folder.size()), matches))
    (file.kind == FileInfo::Kind::kFile ? existing.files : existing.others).insert(file.path);
  return existing;
}

}  // namespace

EarlierOutput find_earlier_output(const ShardTemplate& names, const std::set<std::string>& paths,
                                  const std::string& job) {
  const Existing found = find_existing(names);
  if (!names.is_windowed) return {.replaced = found.files, .kept = {}, .others = found.others};
  const WindowsByPath existing = windows_of(names, found.files);
  const WrittenWindows written(windows_of(names, paths));
  const std::optional<Ledger::Entries> ledger = Ledger(names).read();

  Ledger::Entries listed = ledger.value_or(Ledger::Entries());
  const auto is_written_again = [&written](const WindowsByPath::value_type& file) {
    return !file.second.is_of_a_stream && written.overlap(file.second);
  };
  if (!ledger && std::ranges::all_of(existing, is_written_again)) {
    for (const auto& [path, window] : existing) listed.emplace(path, job);
  }
  const bool is_backfill =
      std::ranges::any_of(existing, [&](const auto& file) { return !listed.contains(file.first); });

  EarlierOutput earlier{
      .replaced = {}, .kept = {}, .has_unknown_files = is_backfill && !ledger, .others = found.others};
  for (const auto& [path, window] : existing) {
    const auto entry = listed.find(path);
    if (entry == listed.end()) {
      if (!written.contain(window)) continue;
      throw std::runtime_error(fmt::format(
          "this job writes the window of {}, which is not its own file and may be a stream's. Write to another "
          "prefix; or, to replace them, remove the files of the windows that this job writes and run it again",
          path));
    }
    if (!is_backfill || entry->second == job || written.overlap(window)) {
      earlier.replaced.insert(path);
    } else {
      earlier.kept.insert(*entry);
    }
  }
  return earlier;
}

}  // namespace millrace::detail
