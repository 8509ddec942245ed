// Takes apart one key's entry, whose layout is under "Runs" and "Pages" in docs/checkpoint-format.md.
#pragma once

#include <string_view>

#include "inspect/key_groups.h"
#include "inspect/keyed_layout.h"
#include "inspect/paged_map.h"
#include "millrace/stage/paged_list.h"
#include "stage/pane_entry.h"
#include "stage/scheduled_pages.h"

namespace millrace::inspect {

struct StoredTimer {
  std::string_view kind;
  std::string_view name;
  std::string_view tag;
  Timestamp time;
  Timestamp output_time;
};

/// Is shown an entry's contents one piece at a time, so that no key need fit in memory.
class EntryVisitor {
 public:
  virtual ~EntryVisitor() = default;

  /// All that follows is in this window, until the next call.
  virtual void enter_window(const Window& window) = 0;

  virtual void visit_trigger(const stage::OpenWindow::Progress& progress) = 0;
  virtual void visit_timer(const StoredTimer& timer) = 0;

  /// It must read one `cell.item()` from `in`.
  virtual void visit_item(const Cell& cell, Decoder& in) = 0;

  // The items of these two are in pages, and are not passed to `visit_item`.
  virtual void visit_list(const Cell& cell, const stage::PagedList& list) = 0;
  virtual void visit_map(const Cell& cell, const PagedMap& map) = 0;

  /// The windows or timers in these pages are visited next, like any others.
  virtual void visit_schedule(const stage::ScheduledPages& schedule) = 0;
};

/// Reads the entry that `group` is at. Throws `DecodeError` if that is not as its layout says.
void read_entry(const KeyedLayout& layout, KeyGroup& group, EntryVisitor& visitor);

}  // namespace millrace::inspect
