#include <algorithm>
#include <utility>

#include "io/look_state.h"

namespace millrace::detail {
namespace {

/// Decides which unclaimed files are to be read, and how each stands to the log that it is named after.
class Admission {
 public:
  explicit Admission(LookState& state) : state_(state) {}

  void run() {
    adopt_unseen_rotations();
    admit();
    link_rotations();
  }

 private:
  using Rotation = WatchedFile::Rotation;

  /// Whether a file that was never seen had the displaced one's name for a while, after that.
  static bool came_after(const FileInfo& info, const Displaced& displaced) {
    const WatchedFile& file = displaced.was.file;
    // Times of modification are coarse, so two may be equal. Rotations from before the job are never read.
    const bool is_newer = info.modified_at >= file.modified_at && info.modified_at > file.followed_since;
    return displaced.was.looks == 0 && file.is_watched && file.first_path == displaced.was.path && is_newer &&
           is_rotated_name(info.path, displaced.was.path);
  }

  /// A log may have been rotated several times since the last look, as when the job was stopped.
  void adopt_unseen_rotations() {
    for (const Displaced& displaced : state_.displaced) {
      const std::string& original = displaced.was.path;
      for (auto each = state_.unclaimed.upper_bound(original); each != state_.unclaimed.end(); ++each) {
        if (!each->first.starts_with(original)) break;
        if (!came_after(each->second.info, displaced)) continue;
        each->second.is_adopted = true;
        unseen_rotations_[displaced.was.file.id].push_back(each->first);
      }
    }
  }

  void admit() {
    if (state_.unclaimed.empty()) return;
    std::set<std::string> identities;
    std::set<std::uint64_t> ids;  // These are the files whose text is known to start as it did.
    for (const auto& [path, file] : state_.cursor.files) {
      identities.insert(file.identity);
      ids.insert(file.id);
    }
    std::map<std::string, Displaced*> unread;
    for (Displaced& each : state_.displaced) {
      if (each.found_at.empty() && each.was.file.known_start().head_size == 0 && each.was.file.offset == 0)
        unread[each.was.path] = &each;
    }

    // Files are taken in the order of their paths, so an original is admitted before its copies.
    for (auto& [path, candidate] : state_.unclaimed) {
      const FileInfo& info = candidate.info;
      const auto before = unread.find(path);
      const bool was_here = before != unread.end() && before->second->was.file.identity == info.identity;
      const bool is_followed = was_here && before->second->was.file.rotation != Rotation::kNone;
      if (!candidate.matches_pattern && !candidate.is_adopted && !is_followed) continue;
      const bool is_link_to_known_file = !info.identity.empty() && !identities.insert(info.identity).second;
      if (is_link_to_known_file) continue;

      WatchedFile file{.first_path = path,
                       .followed_since = info.modified_at,
                       .can_grow = state_.file_system->shows_unfinished_files()};
      const auto copy = state_.former_copies.find(path);
      if (was_here) {
        file = before->second->was.file;
        file.is_sampled = false;
        before->second->found_at = path;
      } else {
        file.id = ++state_.cursor.last_id;
        presume_rotation(info, file);
      }
      const bool is_still_a_copy =
          copy != state_.former_copies.end() && is_untouched(copy->second, info) && ids.contains(copy->second.copy_of);
      file.copy_of = is_still_a_copy ? copy->second.copy_of : find_original(candidate);
      take_in(file, info);
      note_unread_start(file, candidate);
      state_.cursor.files.emplace(path, std::move(file));
    }
  }

  /// A job that starts among old logs never saw them move, but must not wait for them as for quiet writers. Names with
  /// no extension, such as host and host-2, are too often those of separate logs.
  void presume_rotation(const FileInfo& info, WatchedFile& file) const {
    for (const auto& [path, original] : files_named_as_start_of(info.path)) {
      const bool has_extension = path.find('.', folder_of(path).size()) != std::string::npos;
      const bool is_older = original->size == 0 || info.modified_at <= original->modified_at;
      if (!has_extension || !is_older || !is_rotated_name(info.path, path)) continue;
      file.first_path = path;
      file.rotation = Rotation::kMoved;
      return;
    }
  }

  /// The watched files whose names start this one's and end at a mark in it, as app.log does in app.log.1.
  std::vector<std::pair<std::string, const WatchedFile*>> files_named_as_start_of(const std::string& path) const {
    std::vector<std::pair<std::string, const WatchedFile*>> found;
    for (std::size_t end = folder_of(path).size() + 1; end < path.size(); ++end) {
      if (is_letter_or_digit(path[end])) continue;
      const auto file = state_.cursor.files.find(path.substr(0, end));
      if (file != state_.cursor.files.end() && file->second.is_watched) found.emplace_back(file->first, &file->second);
    }
    return found;
  }

  /// The id of a file that the candidate is named after and is a copy of, or else 0. Copying and compressing take time,
  /// and the original is truncated or removed only afterwards.
  std::uint64_t find_original(Candidate& candidate) const {
    if (candidate.info.size == 0) return 0;
    for (const auto& [path, original] : files_named_as_start_of(candidate.info.path)) {
      TextProbe text(original->info(path));
      if (candidate.text.is_prefix_of(text)) return original->id;
      // The original may have been truncated since this look found it in place.
      if (original->known_start().head_size > 0 && !text.starts_as(*original)) throw FileChanged();
    }
    return 0;
  }

  void link_rotations() {
    for (const Displaced& displaced : state_.displaced) {
      if (displaced.was.looks != 0) continue;
      std::vector<std::pair<std::string, WatchedFile*>> series;
      for (const std::string& path : unseen_rotations_[displaced.was.file.id]) {
        const auto unseen = state_.cursor.files.find(path);
        if (unseen != state_.cursor.files.end() && unseen->second.copy_of == 0)
          series.emplace_back(path, &unseen->second);
      }
      // Of files that were written in the same instant, app.log.2 is older than app.log.1, but dates count upwards.
      std::ranges::sort(series, [mark = displaced.was.path.size()](const auto& a, const auto& b) {
        if (a.second->modified_at != b.second->modified_at) return a.second->modified_at < b.second->modified_at;
        const bool are_numbered = a.first[mark] == '.' && b.first[mark] == '.';
        return are_numbered ? b.first < a.first : a.first < b.first;
      });
      for (const auto& [path, file] : series) {
        file->first_path = displaced.was.path;
        file->rotation = Rotation::kMoved;
      }
      const auto successor = state_.cursor.files.find(displaced.was.path);
      if (successor != state_.cursor.files.end()) {
        successor->second.followed_since = displaced.was.file.followed_since;
        series.emplace_back(successor->first, &successor->second);
      }
      // If the file itself is among them, it was truncated, and those before it are its copies.
      const auto itself = std::ranges::find_if(series, [&displaced](const auto& each) {
        return !each.second->identity.empty() && each.second->identity == displaced.was.file.identity;
      });
      if (itself == series.end()) continue;
      WatchedFile& truncated = *itself->second;
      series.erase(itself, series.end());
      // An empty copy has no part in any line, and may only have been begun.
      std::erase_if(series, [](const auto& each) { return each.second->size == 0; });
      if (!displaced.found_at.empty() && &state_.cursor.files.at(displaced.found_at) != &truncated)
        series.emplace(series.begin(), displaced.found_at, &state_.cursor.files.at(displaced.found_at));
      link_copies(series, truncated);
    }
  }

  /// The file was truncated in place, so the series are its copies, and its writer's bytes run on from each to the
  /// next.
  static void link_copies(const std::vector<std::pair<std::string, WatchedFile*>>& series, WatchedFile& truncated) {
    if (series.empty()) return;
    WatchedFile& oldest = *series.front().second;
    if (truncated.continues_copy && truncated.offset == 0) {
      // None of it was read, and it kept its record. What was to go on in it now goes on in its oldest copy.
      oldest.carried = std::exchange(truncated.carried, "");
      oldest.continues_copy = true;
      std::swap(oldest.id, truncated.id);
    }
    for (std::size_t i = 0; i < series.size(); ++i) {
      WatchedFile& copy = *series[i].second;
      copy.rotation = Rotation::kFinal;
      WatchedFile& next = i + 1 < series.size() ? *series[i + 1].second : truncated;
      copy.continued_in = next.id;
      next.continues_copy = true;
    }
  }

  LookState& state_;

  // The key is the id of the file that they came after.
  std::map<std::uint64_t, std::vector<std::string>> unseen_rotations_;
};

}  // namespace

void admit_new_files(LookState& state) { Admission(state).run(); }

}  // namespace millrace::detail
