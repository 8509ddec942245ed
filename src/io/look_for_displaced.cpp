#include <algorithm>
#include <ranges>

#include "io/look_state.h"
#include "millrace/base/hash.h"

namespace millrace::detail {
namespace {

/// Gives each displaced file the first place that it is found in. The surest evidence is tried first.
class DisplacedSearch {
 public:
  explicit DisplacedSearch(LookState& state) : state_(state) {}

  void run() {
    find_displaced_by_identity();
    find_displaced_by_contents();
  }

 private:
  using Rotation = WatchedFile::Rotation;

  void find_displaced_by_identity() {
    std::multimap<std::string, std::string> paths_by_identity;
    for (const auto& [path, candidate] : state_.unclaimed) {
      if (!state_.displaced.empty() && !candidate.info.identity.empty())
        paths_by_identity.emplace(candidate.info.identity, path);
    }
    for (Displaced& each : state_.displaced) {
      const WatchedFile& file = each.was.file;
      const auto [first, last] = paths_by_identity.equal_range(file.identity);
      for (const auto& [identity, path] : std::ranges::subrange(first, last)) {
        const auto candidate = state_.unclaimed.find(path);
        if (candidate == state_.unclaimed.end() || !each.found_at.empty()) continue;
        const bool is_alias = !candidate->second.matches_pattern && state_.matched_identities.contains(identity);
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
    for (Displaced& each : state_.displaced) {
      const auto candidate = state_.unclaimed.find(each.was.path);
      if (!each.found_at.empty() || candidate == state_.unclaimed.end()) continue;
      const bool may_be_it = each.was.is_expected_back() || is_untouched(each.was.file, candidate->second.info);
      if (may_be_it && candidate->second.text.starts_as(each.was.file)) move_to(each, candidate);
    }
    for (Displaced& each : state_.displaced) {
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
    auto oldest = state_.unclaimed.end();
    for (auto each = state_.unclaimed.upper_bound(original); each != state_.unclaimed.end(); ++each) {
      if (!each->first.starts_with(original)) break;
      const Timestamp modified_at = each->second.info.modified_at;
      const bool is_from_before = modified_at < file.modified_at && modified_at <= file.followed_since;
      if (is_from_before || !is_rotated_name(each->first, original)) continue;
      if (oldest != state_.unclaimed.end() && oldest->second.info.modified_at <= modified_at) continue;
      if (each->second.text.starts_as(file)) oldest = each;
    }
    if (oldest != state_.unclaimed.end()) move_to(displaced, oldest);
  }

  /// Thousands of files may have gone and thousands come, so they meet through an index of their first bytes.
  void find_among_new_files() {
    std::map<std::int64_t, std::multimap<std::uint64_t, Displaced*>> by_head;
    for (Displaced& each : state_.displaced) {
      const Fingerprint& fingerprint = each.was.file.fingerprint;
      if (each.found_at.empty() && each.was.is_expected_back() && fingerprint.head_size > 0)
        by_head[fingerprint.head_size].emplace(fingerprint.head, &each);
    }
    for (auto next = state_.unclaimed.begin(); next != state_.unclaimed.end() && !by_head.empty();) {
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
    for (const auto& [path, copy] : state_.former_copies) {
      const auto original = std::ranges::find_if(state_.displaced, [&copy](const Displaced& each) {
        return each.found_at.empty() && each.was.file.id == copy.copy_of && each.was.file.offset > 0;
      });
      const auto candidate = state_.unclaimed.find(path);
      if (original == state_.displaced.end() || candidate == state_.unclaimed.end() ||
          candidate->second.text.fingerprint_at(original->was.file.offset))
        continue;
      const std::int64_t end = candidate->second.text.length();
      const Fingerprint fingerprint = candidate->second.text.fingerprint_at(end).value_or(Fingerprint());
      move_to(*original, candidate);
      WatchedFile& file = state_.cursor.files.at(path);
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

    const auto left_behind = state_.unclaimed.find(displaced.was.path);
    const bool is_respelt = left_behind != state_.unclaimed.end() && !info.identity.empty() &&
                            left_behind->second.info.identity == info.identity;
    if (is_respelt) {
      if (file.first_path == displaced.was.path) file.first_path = info.path;
    } else if (!is_in_place && file.rotation == Rotation::kNone) {
      // A file that is moved out of the pattern under another kind of name, such as x.done, gets no successor.
      const bool is_put_away = !candidate->second.matches_pattern && !is_rotated_name(info.path, displaced.was.path);
      file.rotation = is_put_away ? Rotation::kSucceeded : Rotation::kMoved;
    }
    file.is_watched = file.is_watched || candidate->second.matches_pattern;
    take_in(file, info);
    if (file.offset == 0) note_unread_start(file, candidate->second);
    state_.cursor.files.emplace(info.path, std::move(file));
    displaced.found_at = info.path;
    state_.unclaimed.erase(candidate);
  }

  LookState& state_;
};

}  // namespace

void find_displaced_files(LookState& state) { DisplacedSearch(state).run(); }

}  // namespace millrace::detail
