#include "inspect/entry_reader.h"

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "millrace/coders/window_coder.h"
#include "state/entry_slot.h"

namespace millrace::inspect {
namespace {

/// The byte before each cell of a window, and before each of its timers.
enum class MemberMark : std::uint8_t { kEnd, kWhole, kPaged };

/// The byte before each list of a time-keyed entry.
enum class TimeListForm : std::uint8_t { kEmpty, kArray, kCell, kPages };

class EntryReader {
 public:
  EntryReader(const KeyedLayout& layout, KeyGroup& group, EntryVisitor& visitor)
      : layout_(layout), group_(group), visitor_(visitor) {}

  void read(Decoder& in) {
    state::RegisteredTimes::decode(in);
    if (layout_.form == KeyedLayout::Form::kTimeKeyed) {
      visitor_.enter_window({});
      for (const Cell& cell : layout_.cells) read_time_keyed_part(cell, in);
    } else {
      if (Decoder(in).get_byte() == stage::kPagedWindowsMark) read_paged_windows(in);
      in.get_each([&] { read_window(decode<Window>(in), in); });
    }
    in.expect_end();
  }

 private:
  void read_paged_windows(Decoder& in) {
    PageOwner owner(group_.pages());
    const std::unique_ptr<stage::ScheduledPages> windows = stage::decode_paged_windows(owner, in);
    visitor_.visit_schedule(*windows);
    windows->for_each([this](const stage::ScheduledPages::Item& item) {
      Decoder contents(item.contents);
      read_window(stage::window_named(item.name), contents);
      contents.expect_end();
    });
  }

  void read_window(const Window& window, Decoder& in) {
    visitor_.enter_window(window);
    if (layout_.form == KeyedLayout::Form::kPanes) {
      read_pane(in);
    } else {
      read_cells(in);
      read_timers(in);
    }
  }

  void read_pane(Decoder& in) {
    constexpr std::uint64_t kHasPagedValues = std::numeric_limits<std::uint64_t>::max();
    const Cell& values = layout_.cells.front();
    visitor_.visit_trigger(decode<stage::OpenWindow::Progress>(in));
    std::uint64_t count = in.get_varint();
    if (count == kHasPagedValues) {
      visitor_.visit_list(values, stage::PagedList(group_.pages(), in));
      count = in.get_varint();
    }
    for (; count > 0; --count) visitor_.visit_item(values, in);
  }

  static MemberMark read_mark(Decoder& in) {
    const auto mark = decode<MemberMark>(in);
    if (mark > MemberMark::kPaged) Decoder::fail("an entry has a member in an unknown form");
    return mark;
  }

  void read_cells(Decoder& in) {
    for (MemberMark mark = read_mark(in); mark != MemberMark::kEnd; mark = read_mark(in)) {
      const Cell& cell = layout_.cell_named(in.get_sized());
      if (mark == MemberMark::kPaged) {
        read_paged_cell(cell, in);
      } else {
        read_whole_cell(cell, in);
      }
    }
  }

  void read_whole_cell(const Cell& cell, Decoder& in) {
    if (cell.shape == Cell::Shape::kSingle) return visitor_.visit_item(cell, in);
    in.get_each([&] { visitor_.visit_item(cell, in); });
  }

  void read_paged_cell(const Cell& cell, Decoder& in) {
    if (cell.shape == Cell::Shape::kSingle) Decoder::fail("an entry has pages for a single value");
    if (cell.shape == Cell::Shape::kList) {
      visitor_.visit_list(cell, stage::PagedList(group_.pages(), in));
      return read_whole_cell(cell, in);
    }
    visitor_.visit_map(cell, PagedMap(group_.pages(), in));
    // This is the list's next sequence number.
    if (cell.shape == Cell::Shape::kOrderedList) in.get_varint();
  }

  void read_timers(Decoder& in) {
    for (MemberMark mark = read_mark(in); mark != MemberMark::kEnd; mark = read_mark(in)) {
      if (mark == MemberMark::kPaged) {
        read_paged_timers(in);
        continue;
      }
      const std::string_view name = in.get_sized();
      const auto time = decode<Timestamp>(in);
      const std::string_view tag = in.get_sized();
      visitor_.visit_timer({layout_.kind_of_timer(name), name, tag, time, decode<Timestamp>(in)});
    }
  }

  void read_paged_timers(Decoder& in) {
    constexpr std::size_t kFamilyBytes = 2;
    PageOwner owner(group_.pages());
    const stage::ScheduledPages timers(owner, in);
    [[maybe_unused]] const auto counts_by_domain = decode<std::array<std::size_t, 2>>(in);
    const auto families = decode<std::vector<std::string>>(in);
    visitor_.visit_schedule(timers);
    timers.for_each([&](const stage::ScheduledPages::Item& item) {
      Decoder name(item.name);
      const std::uint64_t family = name.get_big_endian(kFamilyBytes);
      if (family >= families.size()) Decoder::fail("a timer in pages has no family");
      // A timer has a time in only one domain, and `kNoTime` in the other.
      const Timestamp time = std::min(item.schedule.event_time, item.schedule.processing_time);
      visitor_.visit_timer({layout_.kind_of_timer(families[family]), families[family], name.get_raw(name.remaining()),
                            time, item.schedule.hold});
    });
  }

  void read_time_keyed_part(const Cell& cell, Decoder& in) {
    if (cell.shape != Cell::Shape::kOrderedList) return read_whole_cell(cell, in);
    switch (decode<TimeListForm>(in)) {
      case TimeListForm::kEmpty:
        return;
      case TimeListForm::kArray:
      case TimeListForm::kCell:
        return read_whole_cell(cell, in);
      case TimeListForm::kPages:
        return read_paged_cell(cell, in);
    }
    Decoder::fail("an entry has a list in an unknown form");
  }

  const KeyedLayout& layout_;
  KeyGroup& group_;
  EntryVisitor& visitor_;
};

}  // namespace

void read_entry(const KeyedLayout& layout, KeyGroup& group, EntryVisitor& visitor) {
  Decoder in(group.record().values());
  EntryReader(layout, group, visitor).read(in);
}

}  // namespace millrace::inspect
