#include "io/watch_look.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "io/look_state.h"
#include "millrace/base/log.h"
#include "millrace/fs/glob.h"

// A look has four steps.
//
// 1. Each known file that is still at its path keeps its place. The others are displaced.
// 2. Each displaced file is sought among the files that nothing has claimed: first by identity, then by contents.
// 3. What is still unclaimed is new, unless it is another name or a copy of a known file.
// 4. The files that one log has passed through since the last look are put in order.
//
// Contents never make two files one while both exist under unrelated names, since two hosts may log the same lines.
namespace millrace::detail {
namespace {

bool has_identity_of(const WatchedFile& file, const FileInfo& info) {
  return !file.identity.empty() && file.identity == info.identity;
}

class Look {
 public:
  Look(const std::string& pattern, WatchCursor cursor) : state_{std::move(cursor), file_system_for(pattern)} {
    for (FileInfo& info : match_files(pattern)) {
      if (!info.identity.empty()) state_.matched_identities.insert(info.identity);
      std::string path = info.path;
      state_.unclaimed.emplace(std::move(path), Candidate{std::move(info), true});
    }
  }

  WatchCursor run() && {
    keep_files_in_place();
    find_displaced_files(state_);
    admit_new_files(state_);
    check_samples();
    remember_missing_files();
    list_what_to_read();
    return std::move(state_.cursor);
  }

 private:
  using Rotation = WatchedFile::Rotation;

  void keep_files_in_place() {
    for (MissingFile& missing : std::exchange(state_.cursor.missing, {}))
      state_.displaced.push_back({std::move(missing)});
    for (auto& [path, file] : std::exchange(state_.cursor.files, {})) {
      const auto matched = state_.unclaimed.find(path);
      const bool matches = matched != state_.unclaimed.end();
      const std::optional<FileInfo> info = matches ? matched->second.info : state_.file_system->stat(path);
      if (file.id == 0) upgrade(path, file, info);

      // A copy is judged again in step 3, since its original may turn out to have moved into it.
      if (file.copy_of != 0) {
        state_.former_copies.emplace(path, std::move(file));
        continue;
      }
      const bool matches_by_another_name = !matches && info && state_.matched_identities.contains(info->identity);
      if (!info || matches_by_another_name || !is_same_file(file, *info)) {
        if (matches) sample(matched->second);
        state_.displaced.push_back({{path, std::move(file), 0, wall_time()}});
        continue;
      }
      file.is_watched = matches || (file.is_watched && file.rotation != Rotation::kNone);
      if (matches) state_.unclaimed.erase(matched);
      take_in(file, *info);
      state_.cursor.files.emplace(path, std::move(file));
    }
    note_vacant_paths();
    for (Displaced& each : state_.displaced) {
      if (each.was.is_expected_back() && each.was.file.is_watched) add_neighbours_of(each.was.path);
    }
  }

  /// Notes what is at a displaced file's path before its neighbours are listed, to check at the end of the look.
  void sample(Candidate& candidate) {
    if (!candidate.info.identity.empty()) samples_.emplace_back(candidate.info, candidate.text.head());
  }

  /// A log that was rotated in the course of the look may have been seen under two names, or under none.
  void check_samples() const {
    for (const auto& [before, head] : samples_) {
      const std::optional<FileInfo> now = state_.file_system->stat(before.path);
      if (!now || now->identity != before.identity || now->size < before.size ||
          !TextProbe(*now).head().starts_with(head))
        throw FileChanged();
    }
  }

  /// The last look may have fallen between a log's renaming and the making of its successor. Whatever has had the
  /// name since then came after the renamed file, just as if that had moved only now.
  void note_vacant_paths() {
    std::set<std::string> accounted_for;
    for (const Displaced& each : state_.displaced) accounted_for.insert(each.was.path);
    std::vector<Displaced> vacated;
    const auto consider = [&](const std::string& path, const WatchedFile& file) {
      if (file.rotation != Rotation::kMoved || state_.cursor.files.contains(file.first_path)) return;
      const auto successor = state_.unclaimed.find(file.first_path);
      if (successor == state_.unclaimed.end() || !accounted_for.insert(file.first_path).second) return;
      sample(successor->second);
      vacated.push_back({{file.first_path, file}, path});
      vacated.back().was.file.identity.clear();
    };
    for (const auto& [path, file] : state_.cursor.files) consider(path, file);
    // The renamed file may have moved on again, as when it was compressed.
    for (const Displaced& each : state_.displaced) consider(each.was.path, each.was.file);
    state_.displaced.insert(state_.displaced.end(), vacated.begin(), vacated.end());
  }

  /// Format version 1 knew a file by its path alone, as long as it had not shrunk.
  void upgrade(const std::string& path, WatchedFile& file, const std::optional<FileInfo>& info) {
    file.id = ++state_.cursor.last_id;
    file.first_path = path;
    file.can_grow = state_.file_system->shows_unfinished_files();
    if (!info || info->size < file.size) return;
    take_in(file, *info);
    file.followed_since = info->modified_at;
    if (file.offset > 0) file.fingerprint = TextProbe(*info).fingerprint_at(file.offset).value_or(Fingerprint());
  }

  static bool is_same_file(const WatchedFile& file, const FileInfo& info) {
    if (is_untouched(file, info)) return true;
    // A few bytes, such as a banner, may be the start of its successor too, so only a look around can tell.
    const bool is_well_known = std::cmp_equal(file.known_start().head_size, LineReader::kRememberedBytes);
    return is_well_known && has_identity_of(file, info) && TextProbe(info).starts_as(file);
  }

  /// Rotation keeps a file in its folder, but often gives it a name that the pattern does not match.
  void add_neighbours_of(const std::string& path) {
    const std::string folder = folder_of(path);
    if (!listed_folders_.insert(folder).second) return;
    const auto is_unknown = [&](const std::string& name) {
      return !state_.cursor.files.contains(folder + name) && !state_.unclaimed.contains(folder + name);
    };
    // A listing misses a file that is renamed or compressed meanwhile under both its names, and a second finds it.
    for (int listing = 0; listing < 2; ++listing) {
      for (const FileInfo& info : state_.file_system->find(folder, "", is_unknown)) {
        if (info.kind == FileInfo::Kind::kFile) state_.unclaimed.emplace(info.path, Candidate{info});
      }
    }
  }

  void remember_missing_files() {
    constexpr std::chrono::hours kLongestAbsence{1};
    for (Displaced& each : state_.displaced) {
      if (!each.found_at.empty()) continue;
      MissingFile& missing = each.was;
      const auto successor = state_.cursor.files.find(missing.path);
      const bool was_truncated = successor != state_.cursor.files.end() && !missing.file.identity.empty() &&
                                 successor->second.identity == missing.file.identity;
      const bool was_expected_back = missing.is_expected_back();
      ++missing.looks;
      if (was_truncated || (was_expected_back && !missing.is_expected_back())) warn_if_unread(missing, was_truncated);
      if (!was_truncated && wall_time() - missing.since < kLongestAbsence)
        state_.cursor.missing.push_back(std::move(missing));
    }
  }

  static void warn_if_unread(const MissingFile& missing, bool was_truncated) {
    const WatchedFile& file = missing.file;
    if (!file.is_watched || file.size <= 0 || (!file.has_unread_text() && !file.has_fragment)) return;
    log(LogLevel::kWarning,
        fmt::format("{} was {} when only its first {} bytes had been read, and no copy of it is in its folder. The "
                    "rest is lost",
                    missing.path, was_truncated ? "truncated" : "removed or replaced", file.offset));
  }

  void list_what_to_read() {
    std::set<std::uint64_t> awaiting;
    std::vector<std::pair<std::uint64_t, const std::string*>> open;
    for (auto& [path, file] : state_.cursor.files) {
      advance_rotation(path, file);
      if (!file.is_watched || file.copy_of != 0) continue;
      const bool has_text_left = file.has_unread_text() || file.has_fragment;
      if (has_text_left) awaiting.insert(file.continued_in);
      if (has_text_left || file.may_grow(path)) open.emplace_back(file.id, &path);
    }
    for (auto& [path, file] : state_.cursor.files) file.awaits_copy = awaiting.contains(file.id);
    std::ranges::sort(open);
    state_.cursor.to_read.clear();
    for (const auto& [id, path] : open) state_.cursor.to_read.push_back(*path);
  }

  // A look is no snapshot, so a rotated file is final only at the look after the one that finds its successor in use.
  void advance_rotation(const std::string& path, WatchedFile& file) const {
    if (file.rotation == Rotation::kSucceeded) file.rotation = Rotation::kFinal;
    if (file.rotation != Rotation::kMoved) return;
    const auto successor = state_.cursor.files.find(file.first_path);
    if (path == file.first_path) {
      file.rotation = Rotation::kNone;
    } else if (successor != state_.cursor.files.end() && successor->second.size > 0) {
      file.rotation = Rotation::kSucceeded;
    }
  }

  LookState state_;
  std::set<std::string> listed_folders_;
  std::vector<std::pair<FileInfo, std::string>> samples_;
};

}  // namespace

bool look_at_files(const std::string& pattern, WatchCursor& cursor) {
  try {
    cursor = Look(pattern, cursor).run();
    return true;
  } catch (const FileChanged&) {
    return false;
  }
}

}  // namespace millrace::detail
