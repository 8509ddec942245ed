#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "millrace/graph/windowing.h"
#include "millrace/stage/grouping.h"
#include "millrace/stage/keyed.h"
#include "stage/scheduled_pages.h"
#include "stage/trigger_machine.h"

namespace millrace::stage {

/// One window of one key, in a grouping with triggers.
struct OpenWindow {
  struct Progress {
    TriggerState trigger{};
    std::int64_t panes = 0;
    std::int64_t panes_since_end = 0;
    bool has_new_elements = false;
    bool ended = false;                          ///< The watermark has passed it, and the trigger has been told.
    std::optional<Timestamp> hold{};             ///< The next pane's time, if it has an element that was on time.
    std::optional<Timestamp> processing_time{};  ///< When to ask the trigger again.
  };

  Progress progress;
  std::unique_ptr<PaneContents> contents;  ///< Null while there are none.
};

using OpenWindows = std::map<Window, OpenWindow, std::less<>>;

/// The state of one key in a grouping with triggers. If it has very many windows they go to pages, and each comes back
/// by itself when an element is for it or it is due.
class PaneEntry final : public KeyEntry {
 public:
  static constexpr std::string_view kSchema = "values";

  /// What the entries of one step have in common.
  struct Step {
    std::shared_ptr<const GroupingLogic> grouping;
    graph::Windowing windowing;
  };

  PaneEntry(const Step& step, PageStore* pages) : KeyEntry(pages), step_(step) {}
  PaneEntry(const Step& step, PageStore* pages, Decoder& in, const Evolutions& evolutions);

  bool empty() const override { return windows.empty() && !paged_; }
  Schedule schedule() const override;
  std::size_t bytes() const override;
  void encode(Encoder& out) const override;
  void prefetch() const override;
  void page_out(PageOut reason) override;
  void visit_pages(const PageVisitor& visit) const override;

  bool has_paged_windows() const { return paged_ != nullptr; }

  /// Brings into memory the paged windows that an element in `window` could be added to, or merge.
  void load_windows_for(const Window& window);

  /// A paged window that is due.
  std::optional<Window> first_due(Timestamp watermark, Timestamp now) const;
  OpenWindow take_from_pages(const Window& window);
  void move_to_pages(const Window& window, OpenWindow& open);

  /// Moves windows to pages if there are too many. The trigger must have been asked about each since its last element.
  void limit_windows() {
    if (has_too_many_windows(*this, windows.size())) move_earlier_to_pages();
  }

  /// Those that are in memory.
  OpenWindows windows;

 private:
  Schedule schedule_of(const Window& window, const OpenWindow& open) const;
  OpenWindow decode_open_window(Decoder& in, const detail::Evolution* evolution) const;
  void move_earlier_to_pages();

  const Step& step_;
  std::unique_ptr<ScheduledPages> paged_;  // It is null while no window is in pages.
};

}  // namespace millrace::stage
