#include "stage/pane_entry.h"

#include <limits>
#include <utility>

namespace millrace::stage {
namespace {

/// This takes the place of a window's count of values if some are in pages. Their list and then the count follow it.
constexpr std::uint64_t kPagedValuesMark = std::numeric_limits<std::uint64_t>::max();

const PagedList* paged_values_of(const OpenWindow& open) { return open.contents ? open.contents->paged() : nullptr; }

void encode_open_window(const OpenWindow& open, Encoder& out) {
  millrace::encode(open.progress, out);
  if (const PagedList* paged = paged_values_of(open)) {
    out.put_varint(kPagedValuesMark);
    paged->encode(out);
  }
  out.put_varint(open.contents ? open.contents->count() : 0);
  if (open.contents) open.contents->encode(out);
}

std::size_t bytes_of_window(const OpenWindow& open) {
  return sizeof(OpenWindows::value_type) + detail::kNodeOverhead + detail::heap_size(open.progress) +
         (open.contents ? open.contents->bytes() : 0);
}

}  // namespace

PaneEntry::PaneEntry(const Step& step, PageStore* pages, Decoder& in, const Evolutions& evolutions)
    : KeyEntry(pages), step_(step), paged_(decode_paged_windows(*this, in)) {
  const auto found = evolutions.find(kSchema);
  const detail::Evolution* evolution = found == evolutions.end() ? nullptr : &found->second;
  in.get_each([&] {
    const auto window = decode<Window>(in);
    windows.emplace_hint(windows.end(), window, decode_open_window(in, evolution));
  });
  if (!paged_ || evolution == nullptr) return;
  const std::unique_ptr<ScheduledPages> stored = std::move(paged_);
  stored->for_each([&](const ScheduledPages::Item& item) {
    Decoder contents(item.contents);
    OpenWindow open = decode_open_window(contents, evolution);
    move_to_pages(window_named(item.name), open);
  });
}

OpenWindow PaneEntry::decode_open_window(Decoder& in, const detail::Evolution* evolution) const {
  OpenWindow open{decode<OpenWindow::Progress>(in), nullptr};
  std::size_t count = in.get_varint();
  if (count == 0) return open;
  std::unique_ptr<PagedList> paged;
  if (count == kPagedValuesMark) {
    paged = std::make_unique<PagedList>(pages_of(*this), in);
    count = in.get_varint();
  }
  if (evolution == nullptr) {
    open.contents = step_.grouping->decode_contents(in, count, std::move(paged));
    return open;
  }

  const auto convert = [evolution](Decoder& values, std::size_t left, Encoder& out) {
    for (; left > 0; --left) evolution->convert(values, out);
  };
  Encoder converted;
  convert(in, count, converted);
  Decoder current(converted.bytes());
  if (paged) paged = std::make_unique<PagedList>(paged->converted(convert));
  open.contents = step_.grouping->decode_contents(current, count, std::move(paged));
  return open;
}

Schedule PaneEntry::schedule_of(const Window& window, const OpenWindow& open) const {
  const OpenWindow::Progress& progress = open.progress;
  return {progress.ended ? step_.windowing.expiry(window) : std::min(window.max_timestamp(), kEndOfGlobalWindow),
          progress.processing_time.value_or(kNoTime), progress.hold.value_or(kMaxTimestamp)};
}

Schedule PaneEntry::schedule() const {
  // With the plainest settings, no window after the first open one can need anything sooner.
  const bool needs_all =
      step_.windowing.trigger.may_fire_early() || step_.windowing.timestamp_combiner != TimestampCombiner::kEndOfWindow;
  Schedule schedule = paged_ ? paged_->schedule() : Schedule{};
  for (const auto& [window, open] : windows) {
    schedule.include(schedule_of(window, open));
    if (!open.progress.ended && !needs_all) break;
  }
  return schedule;
}

void PaneEntry::prefetch() const {
  if (windows.empty()) return;
  __builtin_prefetch(&windows.begin()->first);
  __builtin_prefetch(&windows.begin()->second.contents);
}

std::size_t PaneEntry::bytes() const {
  std::size_t total = sizeof *this + (paged_ ? paged_->bytes() : 0);
  for (const auto& [window, open] : windows) total += bytes_of_window(open);
  return total;
}

void PaneEntry::encode(Encoder& out) const {
  encode_paged_windows(paged_.get(), out);
  out.put_count(windows.size());
  for (const auto& [window, open] : windows) {
    millrace::encode(window, out);
    encode_open_window(open, out);
  }
}

void PaneEntry::page_out(PageOut reason) {
  std::size_t resident = 0;
  for (auto& [window, open] : windows) {
    if (open.contents) open.contents->page_out(reason, *this);
    resident += bytes_of_window(open);
  }
  if (is_worth_paging(*this, reason, Paging::kScheduled, resident)) move_earlier_to_pages();
  if (paged_) paged_->page_out(reason);
}

void PaneEntry::visit_pages(const PageVisitor& visit) const {
  const auto visit_values = [&visit](const OpenWindow& open) {
    if (const PagedList* paged = paged_values_of(open)) paged->visit_pages(visit);
  };
  for (const auto& [window, open] : windows) visit_values(open);
  if (!paged_) return;
  paged_->visit_pages(visit);
  paged_->for_each([&](const ScheduledPages::Item& item) {
    Decoder in(item.contents);
    visit_values(decode_open_window(in, nullptr));
  });
}

void PaneEntry::load_windows_for(const Window& window) {
  if (windows.contains(window)) return;
  // Windows that merge by overlapping are disjoint, so those that overlap this one are next to each other.
  const bool merges = step_.windowing.is_merging();
  const std::string from = name_of_window(merges ? Window{kMaxTimestamp, window.start} : window);
  while (const std::optional<std::string> name = paged_ ? paged_->next_name(from) : std::nullopt) {
    const Window next = window_named(*name);
    if (merges ? next.start >= window.end : next != window) return;
    const auto loaded = windows.emplace(next, take_from_pages(next)).first;
    // The host cannot tell this growth from the element that caused it.
    note_growth(bytes_of_window(loaded->second), 0);
  }
}

std::optional<Window> PaneEntry::first_due(Timestamp watermark, Timestamp now) const {
  const ScheduledPages::Item* due = paged_ ? paged_->first_due(watermark, now) : nullptr;
  if (due == nullptr) return std::nullopt;
  return window_named(due->name);
}

OpenWindow PaneEntry::take_from_pages(const Window& window) {
  const std::optional<ScheduledPages::Item> item = paged_->take(name_of_window(window));
  if (!item) Decoder::fail("a window is listed in pages that do not have it");
  if (paged_->size() == 0) paged_.reset();
  Decoder in(item->contents);
  return decode_open_window(in, nullptr);
}

void PaneEntry::move_to_pages(const Window& window, OpenWindow& open) {
  if (!paged_) paged_ = std::make_unique<ScheduledPages>(*this);
  if (open.contents) open.contents->page_out(PageOut::kEviction, *this);
  Encoder contents;
  encode_open_window(open, contents);
  paged_->put({name_of_window(window), schedule_of(window, open), std::string(contents.bytes())});
}

/// The latest window stays, since the next element is most likely for it.
void PaneEntry::move_earlier_to_pages() {
  // A user's `merge` is handed all of a key's windows for each new one.
  if (step_.windowing.merging() == graph::WindowFn::Merging::kCustom) return;
  for (; windows.size() > 1; windows.erase(windows.begin()))
    move_to_pages(windows.begin()->first, windows.begin()->second);
}

}  // namespace millrace::stage
