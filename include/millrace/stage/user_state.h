#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "millrace/graph/windowing.h"
#include "millrace/stage/keyed.h"
#include "millrace/stage/timer_set.h"

// The untyped side of a stateful DoFn: its cells and timers, for each key and window.
namespace millrace::stage {

class ScheduledPages;

/// What one member of a `State` holds for one key and window.
class StateCell {
 public:
  virtual ~StateCell() = default;

  /// Writes its value or, if it `is_paged`, what `StateLayout::Cell::decode_paged` reads.
  virtual void encode(Encoder& out) const = 0;
  virtual std::size_t bytes() const = 0;

  // See `KeyEntry`. Only collections have pages.
  virtual bool is_paged() const { return false; }
  virtual void page_out(PageOut) {}
  virtual void visit_pages(const PageVisitor&) const {}
};

/// What a DoFn's `State` declares.
struct StateLayout {
  struct Cell {
    std::string name;
    std::string kind;  ///< Such as "bag", so that one kind's bytes are never read as another's.
    CoderTree coder;
    std::unique_ptr<StateCell> (*decode)(KeyEntry& entry, Decoder& in) = nullptr;

    /// `evolution` is null if the type has not changed. The function is null unless the cell is a collection.
    std::unique_ptr<StateCell> (*decode_paged)(KeyEntry& entry, Decoder& in,
                                               const detail::Evolution* evolution) = nullptr;
  };
  using Timer = DeclaredTimer;

  Schemas schemas() const;
  bool has_processing_timers() const;

  std::vector<Cell> cells{};
  std::vector<Timer> timers{};
  graph::Windowing windowing{};
  bool has_expiry_callback = false;
};

/// The cells and timers of one key and window.
class WindowState {
 public:
  explicit WindowState(std::size_t cells) : more_cells_(cells - std::min(cells, first_cells_.size())) {}

  /// As in the layout. A cell that holds nothing is null.
  std::unique_ptr<StateCell>& cell(std::size_t index) {
    return index < first_cells_.size() ? first_cells_[index] : more_cells_[index - first_cells_.size()];
  }
  const StateCell* find_cell(std::size_t index) const { return const_cast<WindowState&>(*this).cell(index).get(); }

  bool empty() const;
  std::size_t bytes(const StateLayout& layout) const;
  void encode(const StateLayout& layout, Encoder& out) const;

  /// Fills an empty state, which is part of `entry`.
  void decode(const StateLayout& layout, KeyEntry& entry, Decoder& in, const Evolutions& evolutions);

  void page_out(PageOut reason, KeyEntry& entry);
  void visit_pages(const PageVisitor& visit) const;

  std::unique_ptr<TimerSet> timers;

 private:
  std::size_t cell_count() const { return first_cells_.size() + more_cells_.size(); }

  std::array<std::unique_ptr<StateCell>, 2> first_cells_;
  std::vector<std::unique_ptr<StateCell>> more_cells_;
};

/// Most elements are for their key's latest window, so that one and its first cells lie within the entry: each pointer
/// followed is a cache miss. If there are very many earlier windows they go to pages, and each comes back by itself
/// when an element is for it or it is due.
class UserStateEntry final : public KeyEntry {
 public:
  /// Returns whether the window is to be forgotten.
  using Wake = std::function<bool(const Window&, WindowState&)>;

  UserStateEntry(const StateLayout& layout, PageStore* pages);
  UserStateEntry(const StateLayout& layout, PageStore* pages, Decoder& in, const Evolutions& evolutions);
  ~UserStateEntry() override;

  /// The result lasts until the next call.
  WindowState& open(const Window& window, Timestamp watermark) {
    if (latest_ && latest_->first == window) return latest_->second;
    return open_other(window, watermark);
  }

  /// Calls `wake` in order for each window that is in memory, and for each other one that is due.
  void wake_windows(Timestamp watermark, Timestamp now, const Wake& wake);

  /// Forgets a window whose state is empty.
  void erase(const Window& window);

  bool empty() const override { return !latest_ && earlier_.empty() && !paged_; }
  Schedule schedule() const override;
  std::size_t bytes() const override;
  void encode(Encoder& out) const override;
  void prefetch() const override;
  void page_out(PageOut reason) override;
  void visit_pages(const PageVisitor& visit) const override;

 private:
  using Windows = std::vector<std::pair<Window, WindowState>>;

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const auto& [window, state] : earlier_) visit(window, state);
    if (latest_) visit(latest_->first, latest_->second);
  }

  WindowState& open_other(const Window& window, Timestamp watermark);
  WindowState& place(const Window& window, Timestamp watermark);
  void free_pages_of(const WindowState& state) const;

  void move_to_pages(const Window& window, WindowState& state);
  void move_earlier_to_pages();
  void take_from_pages(const Window& window, WindowState& into);

  /// Wakes the paged windows that are due and, unless it is null, come before `limit`. Those that are due even then are
  /// moved to `still_due`, so that each is woken only once.
  void wake_paged(const Window* limit, Timestamp watermark, Timestamp now, const Wake& wake, Windows& still_due);

  const StateLayout& layout_;
  std::optional<std::pair<Window, WindowState>> latest_;
  std::map<Window, WindowState> earlier_;
  std::unique_ptr<ScheduledPages> paged_;  // It is null while no window is in pages.
  Timestamp earliest_expiry_ = kNoTime;    // No window in memory expires sooner. `wake_windows` makes it exact.
};

}  // namespace millrace::stage
