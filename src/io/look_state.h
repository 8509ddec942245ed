#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "io/watch_cursor.h"
#include "io/watched_text.h"

// What the steps of one look at watched files share. `watch_look.cpp` describes the steps.
namespace millrace::detail {

/// A file that is there now.
struct Candidate {
  FileInfo info;
  bool matches_pattern = false;
  bool is_adopted = false;  ///< It does not match, but holds lines that were written to a file that does.
  TextProbe text{info};
};

/// A known file that may no longer be at its path.
struct Displaced {
  MissingFile was;
  std::string found_at{};
};

struct LookState {
  WatchCursor cursor;  ///< Its files are those whose place is settled so far.
  std::shared_ptr<FileSystem> file_system;
  std::map<std::string, Candidate> unclaimed{};
  std::set<std::string> matched_identities{};
  std::vector<Displaced> displaced{};
  std::map<std::string, WatchedFile> former_copies{};  ///< The files that the last look took for copies of others.
};

/// Step 2: seeks each displaced file among the unclaimed ones.
void find_displaced_files(LookState& state);

/// Steps 3 and 4: admits the new files, and orders those that one log has passed through.
void admit_new_files(LookState& state);

bool is_letter_or_digit(char c);

/// Whether `path` is what rotation makes of `original`, as app.log.1 and app.log-20260131.gz are of app.log.
bool is_rotated_name(std::string_view path, std::string_view original);

bool is_untouched(const WatchedFile& file, const FileInfo& info);

/// Notes what this look has found of a file.
void take_in(WatchedFile& file, const FileInfo& info);

/// Samples a file that is yet to be read, since it may be rotated before its turn.
void note_unread_start(WatchedFile& file, Candidate& candidate);

}  // namespace millrace::detail
