#include "io/look_state.h"

#include <cctype>

#include "millrace/base/hash.h"

namespace millrace::detail {

bool is_letter_or_digit(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool is_rotated_name(std::string_view path, std::string_view original) {
  if (!path.starts_with(original)) return false;
  std::string_view suffix = path.substr(original.size());
  if (suffix.empty()) return false;
  if (compression_of(suffix) != Compression::kNone) suffix = suffix.substr(0, suffix.rfind('.'));
  if (suffix.empty()) return true;
  return !is_letter_or_digit(suffix.front()) && suffix.find_first_not_of("0123456789.-_:TZ") == std::string_view::npos;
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

// Objects are not sampled, since that would take a request for each.
void note_unread_start(WatchedFile& file, Candidate& candidate) {
  file.unread_start = {};
  // A file that was empty a moment ago may be a copy that has just been begun, and must be judged again as a whole.
  if (candidate.info.size == 0) return;
  if (candidate.info.identity.empty() || compression_of(candidate.info.path) != Compression::kNone) return;
  const std::string& head = candidate.text.head();
  file.unread_start = {std::ssize(head), hash_bytes(head)};
  // With nothing to check it by, it must not be read before the next look.
  if (head.empty()) file.size = 0;
}

}  // namespace millrace::detail
