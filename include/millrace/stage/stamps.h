#pragma once

#include <cstddef>
#include <vector>

#include "millrace/base/time.h"

namespace millrace::stage {

/// One value for each row of a batch, stored once for as long as all rows share it.
template <class T>
class Column {
 public:
  const T& operator[](std::size_t row) const { return each_.empty() ? shared_ : each_[row]; }
  bool is_shared() const { return each_.empty(); }

  /// Gives `value` to the rows from `rows`, which is the present count, up to `new_rows`.
  void extend(std::size_t rows, std::size_t new_rows, const T& value) {
    if (rows == 0) shared_ = value;
    if (is_shared() && shared_ == value) return;
    each_.resize(rows, shared_);
    each_.resize(new_rows, value);
  }

  void truncate(std::size_t rows) {
    if (rows < each_.size()) each_.resize(rows);
  }

  std::size_t bytes() const { return each_.capacity() * sizeof(T); }

 private:
  T shared_{};
  std::vector<T> each_;
};

/// The timestamp, window and pane columns of a batch.
class Stamps {
 public:
  std::size_t size() const { return size_; }
  Stamp operator[](std::size_t row) const { return {times_[row], windows_[row], panes_[row]}; }
  const Column<Timestamp>& times() const { return times_; }
  const Column<Window>& windows() const { return windows_; }
  bool is_shared() const { return times_.is_shared() && windows_.is_shared() && panes_.is_shared(); }

  /// The end of the run of rows that are stamped as `row` is.
  std::size_t run_end(std::size_t row) const;
  std::size_t window_run_end(std::size_t row) const;

  /// `kMaxTimestamp` if there are no rows.
  Timestamp earliest_time() const;

  /// Gives `stamp` to new rows until there are `size`.
  void extend(std::size_t size, const Stamp& stamp);
  void append(const Stamps& from, std::size_t first, std::size_t count);
  void truncate(std::size_t size);

  std::size_t bytes() const { return times_.bytes() + windows_.bytes() + panes_.bytes(); }

 private:
  std::size_t size_ = 0;
  Column<Timestamp> times_;
  Column<Window> windows_;
  Column<Pane> panes_;
};

}  // namespace millrace::stage
