#include "millrace/stage/stamps.h"

#include <algorithm>

namespace millrace::stage {

std::size_t Stamps::run_end(std::size_t row) const {
  if (is_shared()) return size_;
  const Stamp stamp = (*this)[row];
  while (row < size_ && times_[row] == stamp.time && windows_[row] == stamp.window && panes_[row] == stamp.pane) ++row;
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

void Stamps::append(const Stamps& from, std::size_t first, std::size_t count) {
  if (from.is_shared()) return extend(size_ + count, from[0]);
  for (std::size_t row = first; row < first + count; ++row) extend(size_ + 1, from[row]);
}

void Stamps::truncate(std::size_t size) {
  size_ = std::min(size_, size);
  times_.truncate(size);
  windows_.truncate(size);
  panes_.truncate(size);
}

}  // namespace millrace::stage
