#include "io/watch_look.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>

#include "io/watched_text.h"
#include "millrace/base/hash.h"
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

using Rotation = WatchedFile::Rotation;

bool is_letter_or_digit(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

/// Whether `path` is what rotation makes of `original`, as app.log.1 and app.log-20260131.gz are of app.log.
bool is_rotated_name(std::string_view path, std::string_view original) {
  if (!path.starts_with(original)) return false;
  std::string_view suffix = path.substr(original.size());
  if (compression_of(suffix) != Compression::kNone) suffix = suffix.substr(0, suffix.rfind('.'));
  else if (suffix.empty()) return false;
  if (suffix.empty()) return true;
  return !is_letter_or_digit(suffix.front()) && suffix.find_first_not_of("0123456789.-_:TZ") == std::string_view::npos;
}

bool has_identity_of(const WatchedFile& file, const FileInfo& info) {
  return !file.identity.empty() && file.identity == info.identity;
}

bool is_untouched(const WatchedFile& file, const FileInfo& info) {
  return file.identity == info.identity && file.version == info.version && file.size == info.size;
}

void take_in(WatchedFile& file, const FileInfo& info) {
  file.is_settled = file.size == info.size;
  if (!file.is_settled) file.time.quiet_for = {};
  file.size = info.size;
  file.identity = info.identity;
  file.version = info.version;
  file.modified_at = info.modified_at;
}

class Look {
 public:
  Look(const std::string& pattern, WatchCursor cursor)
      : cursor_(std::move(cursor)), file_system_(file_system_for(pattern)) {
    for (FileInfo& info : match_files(pattern)) {
      if (!info.identity.empty()) matched_identities_.insert(info.identity);
      std::string path = info.path;
      unclaimed_.emplace(std::move(path), Candidate{std::move(info), true});
    }
  }

  WatchCursor run() && {
    keep_files_in_place();
    find_displaced_by_identity();
    find_displaced_by_contents();
    adopt_unseen_rotations();
    admit_new_files();
    check_samples();
    link_rotations();
    remember_missing_files();
    list_what_to_read();
    for (const std::string& warning : warnings_) log(LogLevel::kWarning, warning);
    return std::move(cursor_);
  }

 private:
  struct Candidate {
    FileInfo info;
    bool matches_pattern = false;
    bool is_adopted = false;  ///< It does not match, but holds lines that were written to a file that does.
    TextProbe text{info};
  };

  struct Displaced {
    MissingFile was;
    std::string found_at{};
  };

  void keep_files_in_place() {
    for (MissingFile& missing : std::exchange(cursor_.missing, {})) displaced_.push_back({std::move(missing)});
    for (auto& [path, file] : std::exchange(cursor_.files, {})) {
      const auto matched = unclaimed_.find(path);
      const bool matches = matched != unclaimed_.end();
      const std::optional<FileInfo> info = matches ? matched->second.info : file_system_->stat(path);
      if (file.id == 0) upgrade(path, file, info);

      // A copy is judged again in step 3, since its original may turn out to have moved into it.
      if (file.copy_of != 0) {
        former_copies_.emplace(path, std::move(file));
        continue;
      }
      const bool matches_by_another_name = !matches && info && matched_identities_.contains(info->identity);
      if (!info || matches_by_another_name || !is_same_file(file, *info)) {
        if (matches) sample(matched->second);
        displaced_.push_back({{path, std::move(file), 0, wall_time()}});
        continue;
      }
      file.is_watched = matches || (file.is_watched && file.rotation != Rotation::kNone);
      if (matches) unclaimed_.erase(matched);
      take_in(file, *info);
      cursor_.files.emplace(path, std::move(file));
    }
    note_vacant_paths();
    for (Displaced& each : displaced_) {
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
      const std::optional<FileInfo> now = file_system_->stat(before.path);
      if (!now || now->identity != before.identity || now->size < before.size ||
          !TextProbe(*now).head().starts_with(head))
        throw FileChanged();
    }
  }

  /// The last look may have fallen between a log's renaming and the making of its successor. Whatever has had the
  /// name since then came after the renamed file, just as if that had moved only now.
  void note_vacant_paths() {
    std::set<std::string> accounted_for;
    for (const Displaced& each : displaced_) accounted_for.insert(each.was.path);
    for (const auto& [path, file] : cursor_.files) {
      if (file.rotation != Rotation::kMoved || cursor_.files.contains(file.first_path)) continue;
      const auto successor = unclaimed_.find(file.first_path);
      if (successor == unclaimed_.end() || !accounted_for.insert(file.first_path).second) continue;
      sample(successor->second);
      displaced_.push_back({{file.first_path, file}, path});
    }
  }

  /// Format version 1 knew a file by its path alone, as long as it had not shrunk.
  void upgrade(const std::string& path, WatchedFile& file, const std::optional<FileInfo>& info) {
    file.id = ++cursor_.last_id;
    file.first_path = path;
    file.can_grow = file_system_->shows_unfinished_files();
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
      return !cursor_.files.contains(folder + name) && !unclaimed_.contains(folder + name);
    };
    // A listing misses a file that is renamed or compressed meanwhile under both its names, and a second finds it.
    for (int listing = 0; listing < 2; ++listing) {
      for (const FileInfo& info : file_system_->find(folder, "", is_unknown)) {
        if (info.kind == FileInfo::Kind::kFile) unclaimed_.emplace(info.path, Candidate{info});
      }
    }
  }

  void find_displaced_by_identity() {
    std::multimap<std::string, std::string> paths_by_identity;
    for (const auto& [path, candidate] : unclaimed_) {
      if (!displaced_.empty() && !candidate.info.identity.empty())
        paths_by_identity.emplace(candidate.info.identity, path);
    }
    for (Displaced& each : displaced_) {
      const WatchedFile& file = each.was.file;
      const auto [first, last] = paths_by_identity.equal_range(file.identity);
      for (const auto& [identity, path] : std::ranges::subrange(first, last)) {
        const auto candidate = unclaimed_.find(path);
        if (candidate == unclaimed_.end() || !each.found_at.empty()) continue;
        const bool is_alias = !candidate->second.matches_pattern && matched_identities_.contains(identity);
        if (is_alias) continue;
        // A file that was empty may have become a copy of another, which step 3 tells.
        const bool is_it = file.known_start().head_size == 0
                               ? path != each.was.path
                               : is_untouched(file, candidate->second.info) || candidate->second.text.starts_as(file);
        if (is_it) move_to(each, candidate);
      }
    }
  }

  void find_displaced_by_contents() {
    for (Displaced& each : displaced_) {
      const auto candidate = unclaimed_.find(each.was.path);
      if (!each.found_at.empty() || candidate == unclaimed_.end()) continue;
      const bool may_be_it = each.was.is_expected_back() || is_untouched(each.was.file, candidate->second.info);
      if (may_be_it && candidate->second.text.starts_as(each.was.file)) move_to(each, candidate);
    }
    for (Displaced& each : displaced_) {
      if (!each.was.is_expected_back()) continue;
      find_among_rotated_names(each, each.was.path);
      find_among_rotated_names(each, each.was.file.first_path);
    }
    find_among_new_files();
    find_among_former_copies();
  }

  void find_among_rotated_names(Displaced& displaced, const std::string& original) {
    const WatchedFile& file = displaced.was.file;
    if (!displaced.found_at.empty()) return;
    // Several rotations may start with the same banner, and the file is then the first since it was seen.
    auto oldest = unclaimed_.end();
    for (auto each = unclaimed_.upper_bound(original); each != unclaimed_.end(); ++each) {
      if (!each->first.starts_with(original)) break;
      const Timestamp modified_at = each->second.info.modified_at;
      const bool is_from_before = modified_at < file.modified_at && modified_at <= file.followed_since;
      if (is_from_before || !is_rotated_name(each->first, original)) continue;
      if (oldest != unclaimed_.end() && oldest->second.info.modified_at <= modified_at) continue;
      if (each->second.text.starts_as(file)) oldest = each;
    }
    if (oldest != unclaimed_.end()) move_to(displaced, oldest);
  }

  /// Thousands of files may have gone and thousands come, so they meet through an index of their first bytes.
  void find_among_new_files() {
    std::map<std::int64_t, std::multimap<std::uint64_t, Displaced*>> by_head;
    for (Displaced& each : displaced_) {
      const Fingerprint& fingerprint = each.was.file.fingerprint;
      if (each.found_at.empty() && each.was.is_expected_back() && fingerprint.head_size > 0)
        by_head[fingerprint.head_size].emplace(fingerprint.head, &each);
    }
    for (auto next = unclaimed_.begin(); next != unclaimed_.end() && !by_head.empty();) {
      const auto candidate = next++;
      if (!candidate->second.matches_pattern) continue;
      if (Displaced* displaced = find_start_of(candidate->second.text, by_head)) move_to(*displaced, candidate);
    }
  }

  static Displaced* find_start_of(TextProbe& text,
                                  const std::map<std::int64_t, std::multimap<std::uint64_t, Displaced*>>& by_head) {
    for (const auto& [size, files] : by_head | std::views::reverse) {
      const std::string_view head = std::string_view(text.head()).substr(0, static_cast<std::size_t>(size));
      const auto [first, last] = files.equal_range(hash_bytes(head));
      for (const auto& [hash, displaced] : std::ranges::subrange(first, last)) {
        if (displaced->found_at.empty() && text.starts_as(displaced->was.file)) return displaced;
      }
    }
    return nullptr;
  }

  /// Lines that were written between a copy and a truncation may have been read, and then the copy has nothing new.
  void find_among_former_copies() {
    for (const auto& [path, copy] : former_copies_) {
      const auto original = std::ranges::find_if(displaced_, [&copy](const Displaced& each) {
        return each.found_at.empty() && each.was.file.id == copy.copy_of && each.was.file.offset > 0;
      });
      const auto candidate = unclaimed_.find(path);
      if (original == displaced_.end() || candidate == unclaimed_.end() ||
          candidate->second.text.fingerprint_at(original->was.file.offset))
        continue;
      const std::int64_t end = candidate->second.text.length();
      const Fingerprint fingerprint = candidate->second.text.fingerprint_at(end).value_or(Fingerprint());
      move_to(*original, candidate);
      WatchedFile& file = cursor_.files.at(path);
      file.offset = end;
      file.fingerprint = fingerprint;
    }
  }

  void move_to(Displaced& displaced, std::map<std::string, Candidate>::iterator candidate) {
    const FileInfo info = candidate->second.info;
    WatchedFile file = displaced.was.file;
    const bool is_in_place = info.path == displaced.was.path;
    if (is_in_place && info.size > file.size) file.can_grow = true;
    if (compression_of(info.path) != compression_of(displaced.was.path)) file.size_read = -1;

    const auto left_behind = unclaimed_.find(displaced.was.path);
    const bool is_respelt =
        left_behind != unclaimed_.end() && !info.identity.empty() && left_behind->second.info.identity == info.identity;
    if (is_respelt) {
      if (file.first_path == displaced.was.path) file.first_path = info.path;
    } else if (!is_in_place && file.rotation == Rotation::kNone) {
      // One that is moved out of the pattern under another kind of name, such as x.done, gets no successor.
      const bool is_put_away = !candidate->second.matches_pattern && !is_rotated_name(info.path, displaced.was.path);
      file.rotation = is_put_away ? Rotation::kSucceeded : Rotation::kMoved;
    }
    file.is_watched = file.is_watched || candidate->second.matches_pattern;
    take_in(file, info);
    if (file.offset == 0) note_unread_start(file, candidate->second);
    cursor_.files.emplace(info.path, std::move(file));
    displaced.found_at = info.path;
    unclaimed_.erase(candidate);
  }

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
    for (const Displaced& displaced : displaced_) {
      const std::string& original = displaced.was.path;
      for (auto each = unclaimed_.upper_bound(original); each != unclaimed_.end(); ++each) {
        if (!each->first.starts_with(original)) break;
        if (!came_after(each->second.info, displaced)) continue;
        each->second.is_adopted = true;
        unseen_rotations_[displaced.was.file.id].push_back(each->first);
      }
    }
  }

  void admit_new_files() {
    if (unclaimed_.empty()) return;
    std::set<std::string> identities;
    std::set<std::uint64_t> ids;  // These are the files whose text is known to start as it did.
    for (const auto& [path, file] : cursor_.files) {
      identities.insert(file.identity);
      ids.insert(file.id);
    }
    std::map<std::string, Displaced*> unread;
    for (Displaced& each : displaced_) {
      if (each.found_at.empty() && each.was.file.known_start().head_size == 0 && each.was.file.offset == 0)
        unread[each.was.path] = &each;
    }

    // In the order of their paths, so an original is admitted before its copies.
    for (auto& [path, candidate] : unclaimed_) {
      const FileInfo& info = candidate.info;
      const auto before = unread.find(path);
      const bool was_here = before != unread.end() && before->second->was.file.identity == info.identity;
      const bool is_followed = was_here && before->second->was.file.rotation != Rotation::kNone;
      if (!candidate.matches_pattern && !candidate.is_adopted && !is_followed) continue;
      const bool is_link_to_known_file = !info.identity.empty() && !identities.insert(info.identity).second;
      if (is_link_to_known_file) continue;

      WatchedFile file{
          .first_path = path, .followed_since = info.modified_at, .can_grow = file_system_->shows_unfinished_files()};
      const auto copy = former_copies_.find(path);
      if (was_here) {
        file = before->second->was.file;
        file.is_sampled = false;
        before->second->found_at = path;
      } else {
        file.id = ++cursor_.last_id;
        presume_rotation(info, file);
      }
      const bool is_still_a_copy =
          copy != former_copies_.end() && is_untouched(copy->second, info) && ids.contains(copy->second.copy_of);
      file.copy_of = is_still_a_copy ? copy->second.copy_of : find_original(candidate);
      take_in(file, info);
      note_unread_start(file, candidate);
      cursor_.files.emplace(path, std::move(file));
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
      const auto file = cursor_.files.find(path.substr(0, end));
      if (file != cursor_.files.end() && file->second.is_watched) found.emplace_back(file->first, &file->second);
    }
    return found;
  }

  /// A file may be rotated before its turn comes. Objects are not sampled, since that would take a request for each.
  static void note_unread_start(WatchedFile& file, Candidate& candidate) {
    file.unread_start = {};
    if (candidate.info.identity.empty() || compression_of(candidate.info.path) != Compression::kNone) return;
    const std::string& head = candidate.text.head();
    file.unread_start = {std::ssize(head), hash_bytes(head)};
    // With nothing to check it by, it must not be read before the next look.
    if (head.empty()) file.size = 0;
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
    for (const Displaced& displaced : displaced_) {
      if (displaced.was.looks != 0) continue;
      std::vector<std::pair<std::string, WatchedFile*>> series;
      for (const std::string& path : unseen_rotations_[displaced.was.file.id]) {
        const auto unseen = cursor_.files.find(path);
        if (unseen != cursor_.files.end() && unseen->second.copy_of == 0) series.emplace_back(path, &unseen->second);
      }
      // Of files that were written in the same instant, the higher number is the older.
      std::ranges::sort(series, [](const auto& a, const auto& b) {
        return std::tie(a.second->modified_at, b.first) < std::tie(b.second->modified_at, a.first);
      });
      for (const auto& [path, file] : series) {
        file->first_path = displaced.was.path;
        file->rotation = Rotation::kMoved;
      }
      const auto successor = cursor_.files.find(displaced.was.path);
      if (successor != cursor_.files.end()) {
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
      if (!displaced.found_at.empty() && &cursor_.files.at(displaced.found_at) != &truncated)
        series.emplace(series.begin(), displaced.found_at, &cursor_.files.at(displaced.found_at));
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

  void remember_missing_files() {
    constexpr std::chrono::hours kLongestAbsence{1};
    for (Displaced& each : displaced_) {
      if (!each.found_at.empty()) continue;
      MissingFile& missing = each.was;
      const auto successor = cursor_.files.find(missing.path);
      const bool was_truncated = successor != cursor_.files.end() && !missing.file.identity.empty() &&
                                 successor->second.identity == missing.file.identity;
      const bool was_expected_back = missing.is_expected_back();
      ++missing.looks;
      if (was_truncated || (was_expected_back && !missing.is_expected_back())) warn_if_unread(missing, was_truncated);
      if (!was_truncated && wall_time() - missing.since < kLongestAbsence)
        cursor_.missing.push_back(std::move(missing));
    }
  }

  void warn_if_unread(const MissingFile& missing, bool was_truncated) {
    const WatchedFile& file = missing.file;
    if (!file.is_watched || file.size <= 0 || (!file.has_unread_text() && !file.has_fragment)) return;
    warnings_.push_back(fmt::format(
        "{} was {} when only its first {} bytes had been read, and no copy of it is in its folder. The rest is lost",
        missing.path, was_truncated ? "truncated" : "removed or replaced", file.offset));
  }

  void list_what_to_read() {
    std::set<std::uint64_t> awaiting;
    std::vector<std::pair<std::uint64_t, const std::string*>> open;
    for (auto& [path, file] : cursor_.files) {
      advance_rotation(path, file);
      if (!file.is_watched || file.copy_of != 0) continue;
      const bool has_text_left = file.has_unread_text() || file.has_fragment;
      if (has_text_left) awaiting.insert(file.continued_in);
      if (has_text_left || file.may_grow(path)) open.emplace_back(file.id, &path);
    }
    for (auto& [path, file] : cursor_.files) file.awaits_copy = awaiting.contains(file.id);
    std::ranges::sort(open);
    cursor_.to_read.clear();
    for (const auto& [id, path] : open) cursor_.to_read.push_back(*path);
  }

  // A look is no snapshot, so a rotated file is final only at the look after the one that finds its successor in use.
  void advance_rotation(const std::string& path, WatchedFile& file) const {
    if (file.rotation == Rotation::kSucceeded) file.rotation = Rotation::kFinal;
    if (file.rotation != Rotation::kMoved) return;
    const auto successor = cursor_.files.find(file.first_path);
    if (path == file.first_path) {
      file.rotation = Rotation::kNone;
    } else if (successor != cursor_.files.end() && successor->second.size > 0) {
      file.rotation = Rotation::kSucceeded;
    }
  }

  WatchCursor cursor_;
  std::shared_ptr<FileSystem> file_system_;
  std::map<std::string, Candidate> unclaimed_;
  std::set<std::string> matched_identities_;
  std::set<std::string> listed_folders_;
  std::vector<Displaced> displaced_;
  std::map<std::string, WatchedFile> former_copies_;
  std::map<std::uint64_t, std::vector<std::string>> unseen_rotations_;  // By the id of the file that they came after.
  std::vector<std::pair<FileInfo, std::string>> samples_;
  std::vector<std::string> warnings_;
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
