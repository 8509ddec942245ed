#include "millrace/stage/outlet.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "millrace/stage/operator.h"
#include "stage/pacing.h"
#include "stage/step_guard.h"

namespace millrace::stage {
namespace {

void check_range(Timestamp time) {
  if (time >= kMinTimestamp && time <= kEndOfGlobalWindow) return;
  throw std::invalid_argument(
      fmt::format("the timestamp {} ms is out of range; is it in another unit?", time.time_since_epoch().count()));
}

}  // namespace

Outlet::Outlet(Host& host, graph::CollectionId id, const graph::Collection& collection, bool is_origin)
    : batch_(*collection.type),
      byte_limit_(host.limits().batch_bytes),
      most_rows_(std::clamp<std::size_t>(byte_limit_ / collection.type->size, 1, host.limits().batch_rows)),
      row_limit_(host.limits().batch_time ? 1 : most_rows_),
      is_windowed_(!collection.windowing.is_global()),
      id_(id),
      host_(host),
      meter_(is_origin ? host.meter() : nullptr) {
  make_room();
}

void Outlet::check_time(Timestamp time) const {
  check_range(time);
  if (stamp_.time - time > allowed_skew_) {
    throw std::invalid_argument(fmt::format("an output's timestamp, {} ms, cannot be earlier than its input's, {} ms",
                                            time.time_since_epoch().count(), stamp_.time.time_since_epoch().count()));
  }
}

Stamp Outlet::stamp_in(const Window& window, Timestamp time) const {
  if (window.is_global() == is_windowed_) throw std::invalid_argument("emit_in: this collection has no such window");
  check_range(time);
  return {time, window, stamp_.pane};
}

void Outlet::emit_rows(Batch& from, std::span<const std::uint32_t> rows, bool may_move) {
  seal();
  while (!rows.empty()) {
    const std::size_t first = batch_.size();
    const std::span<const std::uint32_t> some = rows.first(std::min(rows.size(), row_stop_ - first));
    if (may_move) {
      batch_.values.append_moved(from.values, some);
    } else {
      for (const std::uint32_t row : some) batch_.values.append_copied(from.values, row, 1);
    }
    batch_.stamps.append(from.stamps, some);
    only_time_differs_ = false;
    heap_bytes_ += type().heap_size(batch_.values.at(first), some.size());
    rows = rows.subspan(some.size());
    if (heap_bytes_ >= byte_limit_ || batch_.size() >= row_stop_) overflow();
  }
}

void Outlet::follow(const Stamps& input) {
  seal();
  followed_ = &input;
  next_followed_ = 0;
  only_time_differs_ = false;
}

void Outlet::stop_following() {
  seal();
  followed_ = nullptr;
}

void Outlet::stamp_new_rows() {
  if (followed_ != nullptr) {
    const std::size_t count = batch_.size() - batch_.stamps.size();
    return batch_.stamps.append(*followed_, std::exchange(next_followed_, next_followed_ + count), count);
  }
  if (is_windowed_ && stamp_.window.is_global()) {
    batch_.values.truncate(batch_.stamps.size());
    throw FatalError("this collection is windowed, so finish_bundle must name each output's window with emit_in");
  }
  batch_.stamps.extend(batch_.size(), stamp_);
  only_time_differs_ = batch_.stamps.windows().is_shared() && batch_.stamps.panes().is_shared();
}

void Outlet::make_room() {
  constexpr std::size_t kFirstCapacity = 16;
  const std::size_t size = batch_.size();
  if (size == batch_.values.capacity()) {
    const std::size_t wanted = std::max({kFirstCapacity, 2 * size, row_stop_});
    batch_.values.reserve(size < row_limit_ ? std::min(wanted, row_limit_) : wanted);
  }
  row_stop_ = size < row_limit_ ? std::min(row_limit_, batch_.values.capacity()) : batch_.values.capacity();
}

void Outlet::take_spare_values() {
  std::optional<Values> spare = host_.spare_values(type());
  if (!spare) return;
  batch_.values = std::move(*spare);
  batch_.values.recycle();
}

void Outlet::overflow() {
  if (is_full() && !holding_) return flush();
  make_room();
  host_.throw_if_stopped();
}

void Outlet::hold() {
  holding_ = true;
  held_from_ = batch_.size();
}

void Outlet::release() {
  holding_ = false;
  if (is_full()) flush();
}

void Outlet::discard() {
  batch_.values.truncate(held_from_);
  batch_.stamps.truncate(held_from_);
  holding_ = false;
}

void Outlet::flush() {
  if (batch_.empty()) return;
  flushed_ += batch_.size();
  // Also after an exception, which the emitting function may catch before it emits again.
  const auto reset = [this] {
    // Buffers are kept if most rows need one. A batch at its limit bounds what they hold: it keeps only its own, and
    // none if they have crowded out the rows.
    constexpr std::size_t kFewestRows = 64;
    if (heap_bytes_ >= byte_limit_) batch_.values.truncate(batch_.size());
    const bool keeps_buffers =
        heap_bytes_ >= kShortStringBytes * batch_.size() &&
        (heap_bytes_ < byte_limit_ || (heap_bytes_ < 2 * byte_limit_ && batch_.size() >= kFewestRows));
    // Values that own nothing hold no memory, and filling them again spares making new ones.
    if (keeps_buffers || (heap_bytes_ == 0 && batch_.values.is_refilled())) {
      batch_.values.recycle();
    } else {
      batch_.values.truncate(0);
    }
    batch_.stamps.truncate(0);
    heap_bytes_ = 0;
    if (batch_.values.is_refilled() && batch_.values.capacity() == 0) take_spare_values();
    make_room();
  };
  try {
    seal();
    host_.intercept(id_, batch_);
    deliver_paced();
  } catch (...) {
    reset();
    throw;
  }
  reset();
}

/// Nothing can interrupt a batch, so a checkpoint or a stop would wait long for a full one in a slow step.
void Outlet::deliver_paced() {
  const std::optional<std::chrono::nanoseconds>& goal = host_.limits().batch_time;
  const std::size_t rows = batch_.size();
  if (!goal || rows == 0) return deliver(batch_);
  const auto start = host_.clock().now();
  deliver(batch_);
  limit_rows(paced_rows(row_limit_, rows, host_.clock().now() - start, *goal));
}

void Outlet::emit_traced(const PlaceFinder& find_place, const std::function<void()>& emit) {
  flush();
  place_finder_ = host_.reorders_rows() ? nullptr : &find_place;
  try {
    emit();
    flush();
  } catch (...) {
    place_finder_ = nullptr;
    throw;
  }
  place_finder_ = nullptr;
}

void Outlet::deliver(Batch& batch) {
  host_.throw_if_stopped();
  if (batch.empty()) return;
  if (meter_ != nullptr) meter_->count(id_, batch.size());
  for (Operator* consumer : consumers_) {
    consumer->note_input(*this);
    run_as(consumer->step(), host_, [&] { consumer->process(batch); });
  }
}

}  // namespace millrace::stage
