#include "millrace/fs/glob.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <stdexcept>
#include <tuple>

#include "fs/braces.h"
#include "fs/concurrent_calls.h"
#include "fs/same_files.h"

namespace millrace {
namespace {

constexpr std::string_view kWildcards = "*?[\\";

/// Whether it is a marker, a log or unfinished output that Hadoop, Hive, Spark or their kin leave among a table's
/// files.
bool is_bookkeeping(const std::string& name) {
  constexpr std::array kNames{"_SUCCESS",
                              "_SUCCESS.*",
                              "_FAILED",
                              "_temporary",
                              "_temporary_*",
                              "_tmp",
                              "_tmp.*",
                              "_tmp_space.db",
                              "_task_tmp*",
                              "_SCRATCH*",
                              "_DYN[0-9]*",
                              "__magic*",
                              "_started_*",
                              "_committed_*",
                              "_logs",
                              "_metadata",
                              "_metadata_acid",
                              "_common_metadata",
                              "_orc_acid_version",
                              "_spark_metadata",
                              "_delta_log",
                              "_change_data",
                              "_symlink_format_manifest",
                              "_impala_insert_staging",
                              "*_$folder$",
                              "*._COPYING_"};
  if (name.find('_') == std::string::npos) return false;
  return std::ranges::any_of(kNames, [&name](const char* each) { return ::fnmatch(each, name.c_str(), 0) == 0; });
}

/// A folder is read as Spark, Hive and Arrow read one: a leading underscore hides a name, unless it is a column's.
bool is_hidden_in_table(const std::string& name) {
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string::npos) ||
         is_bookkeeping(name);
}

constexpr std::string_view kDeltaLog = "_delta_log";
constexpr std::string_view kHudiLog = ".hoodie";

/// Such a table keeps the files of its earlier versions, and only its log tells them from the current ones.
void refuse_table_with_history(const std::string& folder, const std::string& log, FileSystem& file_system) {
  if (log == kDeltaLog) {
    const auto is_later_version = [](const std::string& name) {
      return name.ends_with(".json") && name.find_first_not_of('0') != name.find('.');
    };
    if (std::ranges::none_of(file_system.list(folder + log + "/"), is_later_version)) return;
  }
  throw std::runtime_error(
      fmt::format("{0} is a {1} table, whose files may hold rows that were since changed or deleted. Export it first "
                  "or, if rows were only ever added, read \"{0}**/*.parquet\"",
                  folder, log == kDeltaLog ? "Delta Lake" : "Hudi"));
}

bool name_matches(const std::string& name, const std::string& pattern) {
  if (name == pattern) return true;
  return ::fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0 &&
         (pattern.starts_with('_') || !is_bookkeeping(name));
}

/// A search is one call to the file system, which gives files and further searches. Those of one depth are made at
/// once, since each may be a round trip to a store.
struct Search {
  enum class Kind : std::uint8_t {
    kPath,     ///< The file or folder that has exactly this path.
    kTable,    ///< All that is not hidden in the folder at `path`.
    kPattern,  ///< What `pattern` matches, relative to the folder at `path`.
  };

  void run(FileSystem& file_system) {
    if (kind == Kind::kPath) {
      if (const std::optional<FileInfo> info = file_system.stat(path)) add_whole(*info);
    } else if (kind == Kind::kTable) {
      std::string log;
      std::vector<FileInfo> found = file_system.find(path, "", [&log](const std::string& name) {
        if (name == kDeltaLog || name == kHudiLog) log = name;
        return !is_hidden_in_table(name);
      });
      if (!log.empty()) refuse_table_with_history(path, log, file_system);
      // A folder counts under the first of its paths, which should be its own rather than a link's.
      std::ranges::stable_sort(found, {}, &FileInfo::is_link);
      for (const FileInfo& info : found) add_whole(info);
    } else {
      match(file_system);
    }
  }

  void add_whole(const FileInfo& info) {
    if (info.kind == FileInfo::Kind::kFolder) {
      further.push_back({Kind::kTable, info.path.ends_with('/') ? info.path : info.path + "/"});
    } else {
      files.push_back(info);
    }
  }

  void match(FileSystem& file_system) {
    const std::size_t wildcard = pattern.find_first_of(kWildcards);
    if (wildcard == std::string::npos) {
      const std::optional<FileInfo> info = file_system.stat(path + pattern);
      if (info && (info->kind != FileInfo::Kind::kFolder || pattern.ends_with('/'))) add_whole(*info);
      return;
    }
    const std::string plain = folder_of(pattern.substr(0, wildcard));
    match_in(path + plain, std::string_view(pattern).substr(plain.size()), file_system);
  }

  /// The first name of `from_here` has a wildcard.
  void match_in(const std::string& folder, std::string_view from_here, FileSystem& file_system) {
    const bool is_at_any_depth = from_here.starts_with("**");
    std::string_view names = from_here;
    while (names.starts_with("**/")) names.remove_prefix(3);
    // Beam writes `**.txt` for `**/*.txt`.
    while (names.starts_with("**")) names.remove_prefix(1);
    if (names.empty()) names = "*";
    const std::size_t slash = names.find('/');
    const std::string name_pattern(names.substr(0, slash));

    const auto is_entered = [&](const std::string& name) { return is_at_any_depth && name_matches(name, "*"); };
    const auto is_wanted = [&](const std::string& name) {
      return is_entered(name) || name_matches(name, name_pattern);
    };
    const std::string start = is_at_any_depth ? "" : name_pattern.substr(0, name_pattern.find_first_of(kWildcards));
    for (const FileInfo& info : file_system.find(folder, start, is_wanted)) {
      const std::string name = info.path.substr(folder.size());
      const bool is_folder = info.kind == FileInfo::Kind::kFolder;
      // As in a shell, `**` follows no links: one that points back up would match the same files again.
      if (is_folder && !info.is_link && is_entered(name))
        further.push_back({Kind::kPattern, info.path + "/", std::string(from_here)});
      if (!name_matches(name, name_pattern)) continue;
      if (slash == std::string_view::npos) {
        if (!is_folder) files.push_back(info);
      } else if (is_folder) {
        const std::string rest(names.substr(slash + 1));
        further.push_back({rest.empty() ? Kind::kTable : Kind::kPattern, info.path + "/", rest});
      }
    }
  }

  Kind kind;
  std::string path;
  std::string pattern{};

  std::vector<FileInfo> files{};
  std::vector<Search> further{};
};

/// The first is for the pattern as it is written.
std::vector<Search> first_searches(const std::string& pattern) {
  std::vector<Search> searches{{Search::Kind::kPath, pattern}};
  for (const std::string& each : detail::expand_braces(pattern)) {
    if (file_system_for(each) != file_system_for(pattern))
      throw std::runtime_error(fmt::format("\"{}\" has a scheme within braces; write it before them", pattern));
    if (each.find_first_of(kWildcards) != std::string::npos) {
      searches.push_back({Search::Kind::kPattern, "", each});
    } else if (!each.empty() && each != pattern) {
      searches.push_back({Search::Kind::kPath, each});
    }
  }
  return searches;
}

class Matches {
 public:
  /// Takes the files of finished searches, and returns the further searches that have not been made.
  std::vector<Search> take(std::vector<Search> finished) {
    std::vector<Search> next;
    for (Search& search : finished) {
      for (FileInfo& file : search.files) add(std::move(file));
      for (Search& further : search.further) {
        // Several `**` lead to one search in many ways, and so do links to a folder.
        const std::string place =
            further.kind == Search::Kind::kTable ? detail::folder_identity(further.path) : further.path;
        if (searched_.emplace(further.kind, place, further.pattern).second) next.push_back(std::move(further));
      }
    }
    return next;
  }

  std::vector<FileInfo> sorted() && {
    std::vector<FileInfo> all;
    all.reserve(files_.size());
    for (auto& [path, info] : files_) all.push_back(std::move(info));
    return all;
  }

 private:
  void add(FileInfo file) {
    if (file.kind == FileInfo::Kind::kOther) {
      throw std::runtime_error(
          fmt::format("{} is a pipe or a device; save its data to a file, or give it as standard input", file.path));
    }
    std::string path = file.path;
    files_.emplace(std::move(path), std::move(file));
  }

  std::map<std::string, FileInfo> files_;
  std::set<std::tuple<Search::Kind, std::string, std::string>> searched_;
};

}  // namespace

std::vector<FileInfo> match_files(const std::string& pattern) {
  const std::shared_ptr<FileSystem> file_system = file_system_for(pattern);
  if (pattern.empty()) return {};
  const auto run_all = [&file_system](std::vector<Search>& searches) {
    detail::for_each_at_once(file_system->calls_at_once(), searches, [&](Search& each) { each.run(*file_system); });
  };
  std::vector<Search> searches = first_searches(pattern);
  run_all(searches);
  const bool exists_as_written = !searches.front().files.empty() || !searches.front().further.empty();
  if (exists_as_written) searches.erase(searches.begin() + 1, searches.end());

  Matches matches;
  while (!searches.empty()) {
    searches = matches.take(std::move(searches));
    run_all(searches);
  }
  return std::move(matches).sorted();
}

}  // namespace millrace
