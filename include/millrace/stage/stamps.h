#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "millrace/base/time.h"

namespace millrace::stage {

/// One value for each row of a batch, stored once for as long as all rows share it.
template <class T>
class Column {
 public:
  Column() = default;
  Column(const Column&) = default;
  Column& operator=(const Column&) = default;
  ~Column() = default;

  // What has been moved from is left shared, since it no longer has a value for each row.
  Column(Column&& other) noexcept { *this = std::move(other); }
  Column& operator=(Column&& other) noexcept {
    is_shared_ = std::exchange(other.is_shared_, true);
    shared_ = std::move(other.shared_);
    each_ = std::move(other.each_);
    return *this;
  }

  const T& operator[](std::size_t row) const { return is_shared_ ? shared_ : each_[row]; }
  bool is_shared() const { return is_shared_; }

  /// Gives `value` to the rows from `rows`, which is the present count, up to `new_rows`.
  void extend(std::size_t rows, std::size_t new_rows, const T& value) {
    if (is_shared_) {
      if (rows == 0) shared_ = value;
      if (shared_ == value) return;
    }
    make_room(rows, new_rows);
    std::fill(each_.data() + rows, each_.data() + new_rows, value);
  }

  /// Adds the values of `count` rows of `from`, whose numbers `row_of` gives.
  template <class RowOf>
  void append(std::size_t rows, const Column& from, std::size_t count, const RowOf& row_of) {
    if (from.is_shared()) return extend(rows, rows + count, from.shared_);
    std::size_t i = 0;
    for (; i < count && is_shared_; ++i) extend(rows + i, rows + i + 1, from.each_[row_of(i)]);
    if (i == count) return;
    make_room(rows + i, rows + count);
    T* const to = each_.data() + rows;
    for (const T* const values = from.each_.data(); i < count; ++i) to[i] = values[row_of(i)];
  }

  void truncate(std::size_t rows) {
    if (rows == 0) is_shared_ = true;
  }

  std::size_t bytes() const { return each_.capacity() * sizeof(T); }

 private:
  /// Afterwards each row has a value of its own.
  void make_room(std::size_t rows, std::size_t new_rows) {
    if (is_shared_ || each_.size() < new_rows) grow(rows, new_rows);
  }

  [[gnu::noinline]] void grow(std::size_t rows, std::size_t new_rows) {
    if (each_.size() < new_rows) each_.resize(std::max(new_rows, each_.size() + (each_.size() / 4) + 8));
    if (std::exchange(is_shared_, false)) std::fill_n(each_.data(), rows, shared_);
  }

  bool is_shared_ = true;
  T shared_{};
  std::vector<T> each_;  // It never shrinks, so that filling a batch again only assigns. Its end may be stale.
};

/// The timestamp, window and pane columns of a batch.
class Stamps {
 public:
  std::size_t size() const { return size_; }
  Stamp operator[](std::size_t row) const { return {times_[row], windows_[row], panes_[row]}; }
  const Column<Timestamp>& times() const { return times_; }
  const Column<Window>& windows() const { return windows_; }
  const Column<Pane>& panes() const { return panes_; }
  bool is_shared() const { return times_.is_shared() && windows_.is_shared() && panes_.is_shared(); }

  /// How many elements a row counts as for a trigger. It is 1, except for an accumulator of a piece of a session.
  std::int64_t weight(std::size_t row) const { return row < weights_.size() ? weights_[row] : 1; }
  bool has_weights() const { return !weights_.empty(); }
  void set_weight(std::size_t row, std::int64_t weight);

  /// The end of the run of rows that are stamped as `row` is.
  std::size_t run_end(std::size_t row) const;
  std::size_t window_run_end(std::size_t row) const;

  /// The end of the run of rows, from `row` on, whose times are from `begin` up to `end`.
  std::size_t time_run_end(std::size_t row, Timestamp begin, Timestamp end) const;

  /// `kMaxTimestamp` if there are no rows.
  Timestamp earliest_time() const;

  /// Gives `stamp` to new rows until there are `size`.
  void extend(std::size_t size, const Stamp& stamp);

  /// The same, if there are rows, and the new ones are in the window and pane that all of those share.
  void extend_in_time(std::size_t size, Timestamp time) { times_.extend(std::exchange(size_, size), size, time); }

  void append(const Stamps& from, std::size_t first, std::size_t count);
  void append(const Stamps& from, std::span<const std::uint32_t> rows);
  void set_windows(Column<Window> windows) { windows_ = std::move(windows); }
  void truncate(std::size_t size);

  std::size_t bytes() const {
    return times_.bytes() + windows_.bytes() + panes_.bytes() + (weights_.capacity() * sizeof(std::int64_t));
  }

 private:
  template <class RowOf>
  void append_rows(const Stamps& from, std::size_t count, const RowOf& row_of);

  std::size_t size_ = 0;
  Column<Timestamp> times_;
  Column<Window> windows_;
  Column<Pane> panes_;
  std::vector<std::int64_t> weights_;  // It ends early if the remaining rows weigh 1, so most batches have none.
};

}  // namespace millrace::stage
