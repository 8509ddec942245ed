#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "millrace/stage/keyed.h"

// When a part of a key's state goes to pages. It stays native for as long as it can, since that is fastest: until it
// is too large for memory, or until its entry is about to be encoded and it would make that slow.
namespace millrace::stage {

/// The size in memory of a part of an entry, kept up to date as values come and go.
class ResidentSize {
 public:
  std::size_t bytes() const { return bytes_; }

  /// Returns whether the part must now be paged out. The entry hears of growth only every few kilobytes, so a small
  /// part pays for no more than the sum.
  bool add(std::size_t bytes, KeyEntry& entry) {
    bytes_ += bytes;
    if (bytes_ < reported_ + kReportedStep) return false;
    return entry.note_growth(bytes_ - std::exchange(reported_, bytes_), bytes_);
  }

  void remove(std::size_t bytes) { bytes_ -= std::min(bytes, bytes_); }

  /// For values that were decoded, which the host measures by itself.
  void start_at(std::size_t bytes) { bytes_ = reported_ = bytes; }

  /// All of the part has gone to pages.
  void clear(KeyEntry& entry) {
    entry.note_release(reported_);
    start_at(0);
  }

 private:
  static constexpr std::size_t kReportedStep = 4096;

  std::size_t bytes_ = 0;
  std::size_t reported_ = 0;
};

/// What kind of part it is, which decides how much slower it is in pages than in memory.
enum class Paging : std::uint8_t { kList, kSorted, kScheduled };

/// Whether a part of this size should go to pages, rather than be encoded with its entry.
inline bool is_worth_paging(const KeyEntry& entry, PageOut reason, Paging kind, std::size_t bytes) {
  if (entry.pages() == nullptr) return false;
  const std::size_t page_bytes = entry.pages()->limits().page_bytes;
  if (kind == Paging::kScheduled) return bytes >= 8 * page_bytes;
  const std::size_t least = reason == PageOut::kEviction ? std::min<std::size_t>(page_bytes, 4096) : page_bytes / 2;
  return bytes >= (kind == Paging::kSorted ? 4 * least : least);
}

/// The store of an entry whose encoding refers to pages. Throws `DecodeError` if it has none.
inline PageStore& pages_of(const KeyEntry& entry) {
  if (entry.pages() == nullptr) Decoder::fail("the stored state refers to pages, which this runner does not keep");
  return *entry.pages();
}

/// Frees every page that `part.visit_pages` shows. They are listed first, since some are found by reading others.
template <class Part>
void free_pages(const Part& part, PageStore& store) {
  std::vector<PageId> pages;
  part.visit_pages([&pages](PageId page) { pages.push_back(page); });
  for (const PageId page : pages) store.free(page);
}

}  // namespace millrace::stage
