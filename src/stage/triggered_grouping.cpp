#include "millrace/stage/triggered_grouping.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "stage/pane_entry.h"

namespace millrace::stage {
namespace {

using Merging = graph::WindowFn::Merging;

/// It takes the output watermark to be the input watermark, which it never exceeds. That makes panes depend only on
/// the input, and not on what other keys hold.
class TriggeredGrouping final : public KeyedOperator {
 public:
  TriggeredGrouping(StepContext context, const GroupingLogic& grouping, const graph::Windowing& windowing)
      : KeyedOperator(std::move(context)),
        grouper_(grouping.make_grouper()),
        windowing_(windowing),
        trigger_(windowing.trigger, windowing.is_merging()),
        fires_by_element_(windowing.trigger.counts_elements()),
        fires_early_(windowing.trigger.may_fire_early()) {}

  bool wants_ownership() const override { return true; }

  void process(Batch& batch) override {
    stamps_ = &batch.stamps;
    KeyedOperator::process(batch);
  }

  void wake(KeyState state) override { evaluate_all(state); }
  void after_batch(KeyState state) override { evaluate_all(state); }

 private:
  static PaneEntry& entry_of(KeyState state) { return *static_cast<PaneEntry*>(state.entry); }

  bool keeps_failed_element() const override { return false; }
  bool has_ended(const Window& window) const { return has_passed(host().key_watermark(), window); }

  void process_rows(Values& pairs, std::size_t& row, std::size_t end) override {
    const Stamp& element = stamp();
    if (windowing_.has_expired(element.window, host().key_watermark())) {
      host().count_late(step().id, end - row);
      row = end;
    }
    for (; row < end; ++row) {
      const KeyState state = host().key_state(row);
      const auto open = open_window(entry_of(state), element.window);
      OpenWindow::Progress& progress = open->second.progress;
      grouper_->add_to_pane(open->second.contents, pairs, row, *state.entry);
      progress.has_new_elements = true;
      // An element behind the watermark cannot hold it; the pane then gets the window's end.
      if (element.time >= host().key_watermark() && !has_ended(open->first))
        combine_hold(open->first, element.time, progress);
      trigger_.on_elements(stamps_->weight(row), progress.trigger, host().processing_time());
      if (fires_by_element_) evaluate(state.key, open->first, open->second);
    }
  }

  /// The window that an element assigned to `window` belongs in, after any merging.
  OpenWindows::iterator open_window(PaneEntry& entry, const Window& window) {
    if (entry.has_paged_windows()) entry.load_windows_for(window);
    OpenWindows& windows = entry.windows;
    const auto [open, is_new] = windows.try_emplace(window);
    if (!is_new) return open;
    open->second.progress = {.trigger = trigger_.initial_state(), .ended = has_ended(window)};
    if (windowing_.merging() == Merging::kNone) return open;
    if (windowing_.merging() == Merging::kOverlapping) return merge_overlapping(entry, window);

    std::vector<Window> all;
    all.reserve(windows.size());
    for (const auto& each : windows) all.push_back(each.first);
    Window result = window;
    for (const WindowMerge& merge : windowing_.window_fn->merge(all)) {
      if (std::ranges::count(merge.from, result) != 0) result = merge.into;
      merge_windows(entry, merge, window);
    }
    return windows.find(result);
  }

  /// The other windows are disjoint, so those that overlap `added` are next to each other.
  OpenWindows::iterator merge_overlapping(PaneEntry& entry, const Window& added) {
    OpenWindows& windows = entry.windows;
    WindowMerge& merge = overlap_;
    merge.from.clear();
    merge.into = added;
    for (auto each = windows.upper_bound({kMaxTimestamp, added.start}); each != windows.end(); ++each) {
      const Window& window = each->first;
      if (window.start >= added.end) break;
      merge.from.push_back(window);
      merge.into = {std::min(merge.into.start, window.start), std::max(merge.into.end, window.end)};
    }
    if (merge.from.size() > 1) merge_windows(entry, merge, added);
    return windows.find(merge.into);
  }

  void merge_windows(PaneEntry& entry, const WindowMerge& merge, const Window& added) {
    OpenWindows& windows = entry.windows;
    for (const Window& window : merge.from) {
      if (sources_.emplace_back(windows.extract(window)).empty()) {
        throw std::invalid_argument("merge named a window twice, or one that it was not given");
      }
    }
    if (auto target = windows.extract(merge.into)) sources_.push_back(std::move(target));

    OpenWindow merged{.progress = {.ended = has_ended(merge.into)}, .contents = nullptr};
    triggers_.clear();
    bool owes_on_time_pane = false;
    for (OpenWindows::node_type& source : sources_) {
      const OpenWindow::Progress& progress = source.mapped().progress;
      if (source.key() != added) triggers_.push_back(&progress.trigger);
      // Panes are numbered afresh in a new window.
      if (source.key() == merge.into) {
        merged.progress.panes = progress.panes;
        merged.progress.panes_since_end = progress.panes_since_end;
      }
      merged.progress.has_new_elements = merged.progress.has_new_elements || progress.has_new_elements;
      // A hold at the end of a window that has ended is no element's time, and moves to the new end.
      if (progress.ended && progress.hold == source.key().max_timestamp()) {
        owes_on_time_pane = true;
      } else if (progress.hold) {
        combine_hold(merge.into, *progress.hold, merged.progress);
      }
      grouper_->merge_panes(merged.contents, std::move(source.mapped().contents), entry);
    }
    if (owes_on_time_pane && merged.progress.ended && !merged.progress.hold)
      merged.progress.hold = merge.into.max_timestamp();
    merged.progress.trigger = trigger_.merge(triggers_, merged.progress.ended);
    windows.emplace(merge.into, std::move(merged));
    sources_.clear();
  }

  void combine_hold(const Window& window, Timestamp time, OpenWindow::Progress& progress) const {
    time = std::min(time, window.max_timestamp());
    if (windowing_.timestamp_combiner == TimestampCombiner::kEndOfWindow) time = window.max_timestamp();
    if (progress.hold && windowing_.timestamp_combiner == TimestampCombiner::kEarliest)
      time = std::min(time, *progress.hold);
    if (progress.hold && windowing_.timestamp_combiner == TimestampCombiner::kLatest)
      time = std::max(time, *progress.hold);
    progress.hold = time;
  }

  void evaluate_all(KeyState state) {
    PaneEntry& entry = entry_of(state);
    OpenWindows& windows = entry.windows;
    for (auto each = windows.begin(); each != windows.end() && (fires_early_ || has_ended(each->first));) {
      if (entry.has_paged_windows()) evaluate_paged(state, &each->first);
      each = evaluate_or_close(state.key, each->first, each->second) ? windows.erase(each) : std::next(each);
    }
    if (entry.has_paged_windows()) evaluate_paged(state, nullptr);
    entry.limit_windows();
  }

  /// Evaluates the paged windows that are due and, unless it is null, come before `limit`.
  void evaluate_paged(KeyState state, const Window* limit) {
    PaneEntry& entry = entry_of(state);
    while (const std::optional<Window> window = entry.first_due(host().key_watermark(), host().processing_time())) {
      if (limit != nullptr && *limit < *window) return;
      OpenWindow open = entry.take_from_pages(*window);
      if (!evaluate_or_close(state.key, *window, open)) entry.move_to_pages(*window, open);
    }
  }

  /// Returns whether the window has expired, and so is to be forgotten.
  bool evaluate_or_close(std::string_view key, const Window& window, OpenWindow& open) {
    if (!windowing_.has_expired(window, host().key_watermark())) {
      evaluate(key, window, open);
      return false;
    }
    emit_pane(key, window, open, true);
    // An accumulating window still has its contents if they were all in its earlier panes.
    if (const PagedList* paged = open.contents ? open.contents->paged() : nullptr) free_pages(*paged, paged->store());
    return true;
  }

  void evaluate(std::string_view key, const Window& window, OpenWindow& open) {
    OpenWindow::Progress& progress = open.progress;
    const TriggerMachine::Moment moment{has_ended(window), host().processing_time()};
    const bool just_ended = moment.window_ended && !progress.ended;
    const bool has_news =
        progress.has_new_elements || just_ended || moment.now >= progress.processing_time.value_or(kNoTime);
    if (has_news && trigger_.should_fire(progress.trigger, moment)) {
      trigger_.on_fire(progress.trigger, moment);
      emit_pane(key, window, open, progress.trigger.front().finished);
    } else if (just_ended && progress.has_new_elements && !progress.hold) {
      progress.hold = window.max_timestamp();
    }
    progress.ended = moment.window_ended;
    const Timestamp next = trigger_.next_processing_time(progress.trigger, moment.now);
    progress.processing_time = next == kNoTime ? std::nullopt : std::optional(next);
  }

  void emit_pane(std::string_view key, const Window& window, OpenWindow& open, bool is_last) {
    OpenWindow::Progress& progress = open.progress;
    Pane::Timing timing = Pane::Timing::kEarly;
    if (has_ended(window)) {
      // Elements that were on time keep the watermark at the window until they are emitted.
      const bool is_on_time = progress.panes_since_end == 0 && (!progress.ended || progress.hold);
      timing = is_on_time ? Pane::Timing::kOnTime : Pane::Timing::kLate;
    }
    if (!progress.has_new_elements && timing != Pane::Timing::kOnTime) return;

    const bool is_early = timing == Pane::Timing::kEarly;
    const Pane pane{progress.panes == 0, is_last, timing, progress.panes, is_early ? -1 : progress.panes_since_end};
    Outlet& out = *outputs().front();
    out.set_stamp({progress.hold.value_or(window.max_timestamp()), window, pane});
    const bool accumulates = windowing_.accumulating == true || windowing_.keeps_earlier_panes;
    grouper_->emit_pane(key, open.contents, accumulates && !is_last, out);
    ++progress.panes;
    if (!is_early) ++progress.panes_since_end;
    progress.has_new_elements = false;
    progress.hold.reset();
  }

  std::unique_ptr<Grouper> grouper_;
  const graph::Windowing& windowing_;
  TriggerMachine trigger_;
  const Stamps* stamps_ = nullptr;  // Those of the present batch.

  // A count is checked after each row, so that it is met exactly. Anything else waits for the end of the batch,
  // which puts late elements that came together in one pane.
  bool fires_by_element_;
  bool fires_early_;

  // These are reused from merge to merge.
  WindowMerge overlap_;
  std::vector<OpenWindows::node_type> sources_;
  std::vector<const TriggerState*> triggers_;
};

class TriggeredGroupingLogic final : public KeyedLogic {
 public:
  TriggeredGroupingLogic(std::shared_ptr<const GroupingLogic> grouping, graph::Windowing windowing)
      : step_{std::move(grouping), std::move(windowing)} {}

  std::unique_ptr<Operator> create(StepContext context) const override {
    return std::make_unique<TriggeredGrouping>(std::move(context), *step_.grouping, step_.windowing);
  }

  const KeyCodec& keys() const override { return step_.grouping->keys(); }
  Schemas schemas() const override { return {{std::string(PaneEntry::kSchema), step_.grouping->value_coder()}}; }
  bool has_timers() const override { return true; }

  std::unique_ptr<KeyEntry> create_entry(PageStore* pages) const override {
    return std::make_unique<PaneEntry>(step_, pages);
  }
  std::unique_ptr<KeyEntry> decode_entry(Decoder& in, const Evolutions& evolutions, PageStore* pages) const override {
    return std::make_unique<PaneEntry>(step_, pages, in, evolutions);
  }

 private:
  PaneEntry::Step step_;
};

}  // namespace

std::shared_ptr<const KeyedLogic> make_triggered_grouping(std::shared_ptr<const GroupingLogic> grouping,
                                                          graph::Windowing windowing) {
  return std::make_shared<TriggeredGroupingLogic>(std::move(grouping), std::move(windowing));
}

}  // namespace millrace::stage
