#include "millrace/stage/stamps.h"

#include <algorithm>

namespace millrace::stage {

std::size_t Stamps::run_end(std::size_t row) const {
  const Timestamp time = times_[row];
  if (windows_.is_shared() && panes_.is_shared()) return time_run_end(row, time, time + Duration(1));
  const Window& window = windows_[row];
  const Pane& pane = panes_[row];
  while (row < size_ && times_[row] == time && windows_[row] == window && panes_[row] == pane) ++row;
  return row;
}

std::size_t Stamps::time_run_end(std::size_t row, Timestamp begin, Timestamp end) const {
  if (times_.is_shared()) return size_;
  while (row < size_ && times_[row] >= begin && times_[row] < end) ++row;
  return row;
}

std::size_t Stamps::window_run_end(std::size_t row) const {
  if (windows_.is_shared()) return size_;
  const Window& window = windows_[row];
  while (row < size_ && windows_[row] == window) ++row;
  return row;
}

Timestamp Stamps::earliest_time() const {
  Timestamp earliest = kMaxTimestamp;
  for (std::size_t row = 0; row < size_; ++row) earliest = std::min(earliest, times_[row]);
  return earliest;
}

void Stamps::extend(std::size_t size, const Stamp& stamp) {
  if (size == size_) return;
  times_.extend(size_, size, stamp.time);
  windows_.extend(size_, size, stamp.window);
  panes_.extend(size_, size, stamp.pane);
  size_ = size;
}

void Stamps::set_weight(std::size_t row, std::int64_t weight) {
  if (row >= weights_.size()) weights_.resize(row + 1, 1);
  weights_[row] = weight;
}

template <class RowOf>
void Stamps::append_rows(const Stamps& from, std::size_t count, const RowOf& row_of) {
  if (count == 0) return;
  times_.append(size_, from.times_, count, row_of);
  windows_.append(size_, from.windows_, count, row_of);
  panes_.append(size_, from.panes_, count, row_of);
  if (from.has_weights()) {
    weights_.resize(size_ + count, 1);
    for (std::size_t i = 0; i < count; ++i) weights_[size_ + i] = from.weight(row_of(i));
  }
  size_ += count;
}

void Stamps::append(const Stamps& from, std::size_t first, std::size_t count) {
  append_rows(from, count, [first](std::size_t i) { return first + i; });
}

void Stamps::append(const Stamps& from, std::span<const std::uint32_t> rows) {
  append_rows(from, rows.size(), [rows](std::size_t i) { return rows[i]; });
}

void Stamps::truncate(std::size_t size) {
  size_ = std::min(size_, size);
  times_.truncate(size);
  windows_.truncate(size);
  panes_.truncate(size);
  if (size < weights_.size()) weights_.resize(size);
}

}  // namespace millrace::stage
