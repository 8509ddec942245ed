#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "millrace/stage/sorted_pages.h"

namespace millrace::stage {

/// Named items in pages, each with a schedule: the timers or the windows of a key that has too many for memory. They
/// can be found by name, and in the order in which they come due.
///
/// It is one sorted map, whose keys start with a byte that says what they list. An item is listed under its name, and
/// under its name after each time in its schedule.
class ScheduledPages {
 public:
  enum class Time : std::uint8_t { kEvent, kProcessing, kHold };

  struct Item {
    std::string name{};
    Schedule schedule{};
    std::string contents{};
  };

  explicit ScheduledPages(KeyEntry& entry) : map_(entry, KeyOrder::bytewise()) {}
  ScheduledPages(KeyEntry& entry, Decoder& in);

  std::size_t size() const { return size_; }

  /// A hold is left out if its item is due by then, since the watermark waits for that anyway.
  Schedule schedule() const;

  /// The item with the earliest such time, without its contents. It is null if no item has one.
  const Item* first(Time time) const;

  /// An item that is due, without its contents, or null.
  const Item* first_due(Timestamp watermark, Timestamp now) const;

  /// The first name that is not before `from`.
  std::optional<std::string> next_name(std::string_view from);

  /// No item may have its name.
  void put(const Item& item);

  /// Removes an item. All pages are freed with the last.
  std::optional<Item> take(std::string_view name);

  void for_each(const std::function<void(const Item&)>& visit) const;

  void page_out(PageOut reason) { map_.page_out(reason); }
  std::size_t bytes() const { return sizeof *this + map_.bytes(); }
  void encode(Encoder& out) const;
  void visit_pages(const PageVisitor& visit) const { map_.visit_pages(visit); }

 private:
  std::optional<Item>& first_of(Time time) { return firsts_[static_cast<std::size_t>(time)]; }
  void find_first(Time time);

  SortedPages map_;
  std::size_t size_ = 0;

  // These are kept, and encoded, so that a schedule can be given without reading a page.
  std::array<std::optional<Item>, 3> firsts_;
};

/// A window as the name of an item. Names sort as their windows do.
std::string name_of_window(const Window& window);
Window window_named(std::string_view name);

/// An entry starts with its count of windows, which is never negative. This byte comes first if it has others in pages.
inline constexpr std::uint8_t kPagedWindowsMark = 0x80;

/// Reads that mark and the windows, or returns null if the entry has none in pages.
std::unique_ptr<ScheduledPages> decode_paged_windows(KeyEntry& entry, Decoder& in);
void encode_paged_windows(const ScheduledPages* windows, Encoder& out);

/// Whether a key has so many windows in memory that they must go to pages now. Some work for each batch is linear in
/// their number, so there is a limit however much memory there is.
inline bool has_too_many_windows(const KeyEntry& entry, std::size_t windows) {
  constexpr std::size_t kFewest = 8;
  constexpr std::size_t kMost = std::size_t{1} << 17U;
  constexpr std::size_t kBytesEach = 512;
  return windows >= kFewest && entry.pages() != nullptr &&
         (windows >= kMost || windows * kBytesEach >= entry.pages()->limits().cell_bytes);
}

}  // namespace millrace::stage
