#include "millrace/stage/user_state.h"

#include <algorithm>
#include <utility>

#include "stage/scheduled_pages.h"

// Cells are stored under their names, so that a `State` may gain or reorder members.
namespace millrace::stage {
namespace {

/// The byte before each cell in the encoding of a window's state.
enum class CellMark : std::uint8_t { kEnd, kWhole, kPaged };

std::string schema_name(const StateLayout::Cell& cell) { return cell.kind + " state " + cell.name; }

std::size_t cell_named(const StateLayout& layout, std::string_view name) {
  const auto found = std::ranges::find(layout.cells, name, &StateLayout::Cell::name);
  if (found == layout.cells.end()) Decoder::fail("the stored state has a member that is not declared");
  return static_cast<std::size_t>(found - layout.cells.begin());
}

}  // namespace

Schemas StateLayout::schemas() const {
  Schemas all;
  for (const Cell& cell : cells) all[schema_name(cell)] = cell.coder;
  for (const Timer& timer : timers) {
    all[(timer.domain == TimeDomain::kEventTime ? "event timer " : "processing timer ") + timer.name] =
        coder_tree<Unit>();
  }
  return all;
}

bool StateLayout::has_processing_timers() const {
  return std::ranges::count(timers, TimeDomain::kProcessingTime, &Timer::domain) != 0;
}

bool WindowState::empty() const {
  const auto is_null = [](const auto& cell) { return cell == nullptr; };
  return std::ranges::all_of(first_cells_, is_null) && std::ranges::all_of(more_cells_, is_null) &&
         (!timers || timers->empty());
}

std::size_t WindowState::bytes(const StateLayout& layout) const {
  std::size_t total = timers ? timers->bytes() : 0;
  for (std::size_t i = 0; i < layout.cells.size(); ++i)
    total += sizeof(void*) + (find_cell(i) != nullptr ? find_cell(i)->bytes() : 0);
  return total;
}

void WindowState::encode(const StateLayout& layout, Encoder& out) const {
  for (std::size_t i = 0; i < layout.cells.size(); ++i) {
    const StateCell* stored = find_cell(i);
    if (stored == nullptr) continue;
    millrace::encode(stored->is_paged() ? CellMark::kPaged : CellMark::kWhole, out);
    out.put_sized(layout.cells[i].name);
    stored->encode(out);
  }
  millrace::encode(CellMark::kEnd, out);
  TimerSet::encode(timers.get(), layout.timers, out);
}

void WindowState::decode(const StateLayout& layout, KeyEntry& entry, Decoder& in, const Evolutions& evolutions) {
  for (auto mark = millrace::decode<CellMark>(in); mark != CellMark::kEnd; mark = millrace::decode<CellMark>(in)) {
    const std::size_t index = cell_named(layout, in.get_sized());
    const StateLayout::Cell& declared = layout.cells[index];
    const auto found = evolutions.empty() ? evolutions.end() : evolutions.find(schema_name(declared));
    const detail::Evolution* evolution = found == evolutions.end() ? nullptr : &found->second;
    if (mark == CellMark::kPaged) {
      if (declared.decode_paged == nullptr) Decoder::fail("the stored state has pages for a single value");
      cell(index) = declared.decode_paged(entry, in, evolution);
    } else if (evolution != nullptr) {
      Encoder converted;
      evolution->convert(in, converted);
      Decoder current(converted.bytes());
      cell(index) = declared.decode(entry, current);
    } else {
      cell(index) = declared.decode(entry, in);
    }
  }
  timers = TimerSet::decode(layout.timers, entry, in);
}

void WindowState::page_out(PageOut reason, KeyEntry& entry) {
  for (std::size_t i = 0; i < cell_count(); ++i) {
    if (cell(i)) cell(i)->page_out(reason);
  }
  if (timers) timers->page_out(reason, entry);
}

void WindowState::visit_pages(const PageVisitor& visit) const {
  for (std::size_t i = 0; i < cell_count(); ++i) {
    if (find_cell(i) != nullptr) find_cell(i)->visit_pages(visit);
  }
  if (timers) timers->visit_pages(visit);
}

UserStateEntry::UserStateEntry(const StateLayout& layout, PageStore* pages) : KeyEntry(pages), layout_(layout) {}

UserStateEntry::UserStateEntry(const StateLayout& layout, PageStore* pages, Decoder& in, const Evolutions& evolutions)
    : KeyEntry(pages), layout_(layout), paged_(decode_paged_windows(*this, in)) {
  in.get_each([&] { place(decode<Window>(in), kMinTimestamp).decode(layout, *this, in, evolutions); });
  if (!paged_ || evolutions.empty()) return;
  const std::unique_ptr<ScheduledPages> stored = std::move(paged_);
  stored->for_each([&](const ScheduledPages::Item& item) {
    WindowState state(layout.cells.size());
    Decoder contents(item.contents);
    state.decode(layout, *this, contents, evolutions);
    move_to_pages(window_named(item.name), state);
  });
}

UserStateEntry::~UserStateEntry() = default;

WindowState& UserStateEntry::open_other(const Window& window, Timestamp watermark) {
  if (has_too_many_windows(*this, earlier_.size())) move_earlier_to_pages();
  WindowState& state = place(window, watermark);
  if (paged_ && state.empty()) take_from_pages(window, state);
  return state;
}

/// The window's state in memory, which is empty if it had none there. It is not the latest window.
WindowState& UserStateEntry::place(const Window& window, Timestamp watermark) {
  earliest_expiry_ = std::min(earliest_expiry_, layout_.windowing.expiry(window));
  if (latest_ ? window < latest_->first : !earlier_.empty() && window <= earlier_.rbegin()->first) {
    return earlier_.try_emplace(window, layout_.cells.size()).first->second;
  }
  if (latest_) {
    // Every busy key comes here as a window ends, so one that would only wait to be freed is not kept.
    const bool is_spent = !latest_->second.timers && !layout_.has_expiry_callback &&
                          layout_.windowing.has_expired(latest_->first, watermark);
    if (is_spent) {
      free_pages_of(latest_->second);
    } else {
      earlier_.emplace_hint(earlier_.end(), std::move(*latest_));
    }
  }
  return latest_.emplace(window, WindowState(layout_.cells.size())).second;
}

void UserStateEntry::free_pages_of(const WindowState& state) const {
  if (pages() != nullptr) free_pages(state, *pages());
}

void UserStateEntry::erase(const Window& window) {
  if (latest_ && latest_->first == window) {
    latest_.reset();
  } else {
    earlier_.erase(window);
  }
}

void UserStateEntry::wake_windows(Timestamp watermark, Timestamp now, const Wake& wake) {
  Windows still_due;
  const auto is_forgotten = [&](const Window& window, WindowState& state) {
    if (paged_) wake_paged(&window, watermark, now, wake, still_due);
    if (!wake(window, state)) return false;
    free_pages_of(state);
    return true;
  };
  for (auto each = earlier_.begin(); each != earlier_.end();)
    each = is_forgotten(each->first, each->second) ? earlier_.erase(each) : std::next(each);
  if (latest_ && is_forgotten(latest_->first, latest_->second)) latest_.reset();
  if (paged_) wake_paged(nullptr, watermark, now, wake, still_due);
  for (auto& [window, state] : still_due) move_to_pages(window, state);

  earliest_expiry_ = kNoTime;
  if (latest_) earliest_expiry_ = layout_.windowing.expiry(latest_->first);
  if (!earlier_.empty()) earliest_expiry_ = layout_.windowing.expiry(earlier_.begin()->first);
}

void UserStateEntry::wake_paged(const Window* limit, Timestamp watermark, Timestamp now, const Wake& wake,
                                Windows& still_due) {
  while (const ScheduledPages::Item* due = paged_ ? paged_->first_due(watermark, now) : nullptr) {
    const Window window = window_named(due->name);
    if (limit != nullptr && *limit < window) return;
    WindowState state(layout_.cells.size());
    take_from_pages(window, state);
    if (wake(window, state)) {
      free_pages_of(state);
    } else if (state.timers && state.timers->schedule().is_due(watermark, now)) {
      still_due.emplace_back(window, std::move(state));
    } else {
      move_to_pages(window, state);
    }
  }
}

void UserStateEntry::move_to_pages(const Window& window, WindowState& state) {
  if (!paged_) paged_ = std::make_unique<ScheduledPages>(*this);
  state.page_out(PageOut::kEviction, *this);
  Schedule needs{.event_time = layout_.windowing.expiry(window)};
  if (state.timers) needs.include(state.timers->schedule());
  Encoder contents;
  state.encode(layout_, contents);
  paged_->put({name_of_window(window), needs, std::string(contents.bytes())});
}

void UserStateEntry::move_earlier_to_pages() {
  for (; !earlier_.empty(); earlier_.erase(earlier_.begin()))
    move_to_pages(earlier_.begin()->first, earlier_.begin()->second);
}

void UserStateEntry::take_from_pages(const Window& window, WindowState& into) {
  const std::optional<ScheduledPages::Item> item = paged_->take(name_of_window(window));
  if (!item) return;
  if (paged_->size() == 0) paged_.reset();
  Decoder in(item->contents);
  into.decode(layout_, *this, in, {});
  // The host cannot tell this growth from the element that caused it.
  note_growth(into.bytes(layout_), 0);
}

Schedule UserStateEntry::schedule() const {
  Schedule schedule{.event_time = empty() ? kNoTime : earliest_expiry_};
  if (paged_) schedule.include(paged_->schedule());
  if (layout_.timers.empty()) return schedule;
  for_each([&schedule](const Window&, const WindowState& state) {
    if (state.timers) schedule.include(state.timers->schedule());
  });
  return schedule;
}

void UserStateEntry::prefetch() const {
  if (!latest_) return;
  __builtin_prefetch(latest_->second.find_cell(0));
  if (layout_.cells.size() > 1) __builtin_prefetch(latest_->second.find_cell(1));
  if (const TimerSet* timers = latest_->second.timers.get()) {
    __builtin_prefetch(timers);
    __builtin_prefetch(reinterpret_cast<const char*>(timers + 1) - 1);
  }
}

std::size_t UserStateEntry::bytes() const {
  std::size_t total = detail::block_size(sizeof *this) + (earlier_.size() * (sizeof *latest_ + detail::kNodeOverhead));
  if (paged_) total += paged_->bytes();
  for_each([&](const Window&, const WindowState& state) { total += state.bytes(layout_); });
  return total;
}

void UserStateEntry::encode(Encoder& out) const {
  encode_paged_windows(paged_.get(), out);
  out.put_count(earlier_.size() + (latest_ ? 1 : 0));
  for_each([&](const Window& window, const WindowState& state) {
    millrace::encode(window, out);
    state.encode(layout_, out);
  });
}

void UserStateEntry::page_out(PageOut reason) {
  if (latest_) latest_->second.page_out(reason, *this);
  std::size_t earlier_bytes = 0;
  for (auto& [window, state] : earlier_) {
    state.page_out(reason, *this);
    earlier_bytes += sizeof *latest_ + detail::kNodeOverhead + state.bytes(layout_);
  }
  if (is_worth_paging(*this, reason, Paging::kScheduled, earlier_bytes)) move_earlier_to_pages();
  if (paged_) paged_->page_out(reason);
}

void UserStateEntry::visit_pages(const PageVisitor& visit) const {
  for_each([&visit](const Window&, const WindowState& state) { state.visit_pages(visit); });
  if (!paged_) return;
  paged_->visit_pages(visit);
  UserStateEntry owner(layout_, pages());
  paged_->for_each([&](const ScheduledPages::Item& item) {
    WindowState state(layout_.cells.size());
    Decoder in(item.contents);
    state.decode(layout_, owner, in, {});
    state.visit_pages(visit);
  });
}

}  // namespace millrace::stage
