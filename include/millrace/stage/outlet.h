#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "millrace/stage/batch.h"
#include "millrace/stage/host.h"

namespace millrace::stage {

class Operator;

/// Where an element that was emitted came from, such as "sales.csv, line 12"; empty if that is not known. It is told
/// how many elements have been emitted since. It is called only when the job fails, so it may take its time.
using PlaceFinder = std::function<std::string(std::size_t emitted_since)>;

/// Where a step emits one collection. It fills a batch and hands that to each consumer in turn. Emitting touches no
/// stamp: rows are stamped in bulk, whenever the current stamp changes.
class Outlet {
 public:
  /// `is_origin` is false where the elements only arrive from another stage, which has counted them.
  Outlet(Host& host, graph::CollectionId id, const graph::Collection& collection, bool is_origin);

  const ElementType& type() const { return batch_.values.type(); }

  /// How many elements have been emitted here so far.
  std::size_t emitted() const { return flushed_ + batch_.size(); }

  template <class T, class... Args>
  void emplace(Args&&... args) {
    count(batch_.values.emplace<T>(std::forward<Args>(args)...));
  }

  /// `make` must not emit here itself.
  template <class T, class Make>
  void emplace_made(const Make& make) {
    count(batch_.values.emplace_made<T>(make));
  }

  /// Emits these rows of another batch with their own stamps. Unless `may_move`, they are copied.
  void emit_rows(Batch& from, std::span<const std::uint32_t> rows, bool may_move);

  template <class T, class Fill>
  void refill(const Fill& fill) {
    count(batch_.values.refill<T>(fill));
  }

  /// As `refill`, for as many values as the batch has room for. `fill` takes a span of them, and returns how many it
  /// has set. `make` gives a new value where there is none to recycle.
  template <class T, class Make, class Fill>
  void refill_many(const Make& make, const Fill& fill) {
    const std::size_t room = std::min(row_stop_ - batch_.size(), (byte_limit_ / (heap_bytes_per_row_ + 1)) + 1);
    const std::span<T> spare = batch_.values.spare<T>(room, make);
    const std::span<T> filled = spare.first(fill(spare));
    if (filled.empty()) return;
    batch_.values.adopt(filled.size());
    std::size_t bytes = 0;
    for (const T& value : filled) bytes += detail::heap_size(value);
    heap_bytes_per_row_ = bytes / filled.size();
    heap_bytes_ += bytes;
    if (heap_bytes_ >= byte_limit_ || batch_.size() >= row_stop_) overflow();
  }

  /// What elements emitted from now on carry.
  const Stamp& stamp() const { return stamp_; }
  void set_stamp(const Stamp& stamp) {
    if (stamp == stamp_) return;
    seal();
    stamp_ = stamp;
    only_time_differs_ = false;
  }

  void set_time(Timestamp time) {
    seal();
    stamp_.time = time;
  }

  /// Until `stop_following`, the elements emitted take the stamps of `input`'s rows in turn.
  void follow(const Stamps& input);
  void stop_following();

  /// Runs `emit` with the current stamp at a later time. Throws if the model forbids that time.
  template <class Emit>
  void emit_at(Timestamp time, const Emit& emit) {
    const Timestamp current = stamp_.time;
    if (time < current || time > kEndOfGlobalWindow) check_time(time);
    latest_time_ = std::max(latest_time_, time);
    set_time(time);
    try {
      emit();
    } catch (...) {
      set_time(current);
      throw;
    }
    set_time(current);
  }

  /// The current stamp in a named window. Throws if the model forbids it.
  Stamp stamp_in(const Window& window, Timestamp time) const;

  /// How much earlier than the current stamp `emit_at` may go.
  void allow_skew(Duration skew) { allowed_skew_ = skew; }

  /// The latest time that `emit_at` has given since the last call.
  Timestamp take_latest_time() { return std::exchange(latest_time_, kMinTimestamp); }

  /// Keeps back all that is emitted until `release`, which passes it on, or `discard`, which drops it.
  void hold();
  void release();
  void discard();

  void flush();

  /// Batches from the next on have at most this many rows, until their times call for another limit.
  void limit_rows(std::size_t rows) { row_limit_ = std::min(rows, most_rows_); }

  /// Runs `emit`, and passes on all that it emits before returning. An error about any of that can then give its place.
  void emit_traced(const PlaceFinder& find_place, const std::function<void()>& emit);

  /// Null outside `emit_traced`.
  const PlaceFinder* place_finder() const { return place_finder_; }

  /// Hands a whole batch to the consumers, who may move from it.
  void deliver(Batch& batch);

  /// Consumers are served in the order in which they were added.
  void add_consumer(Operator& consumer) { consumers_.push_back(&consumer); }

 private:
  template <class T>
  void count(const T& added) {
    if constexpr (!detail::kFacts<T>.heap_free) {
      heap_bytes_ += detail::heap_size(added);
      if (heap_bytes_ >= byte_limit_) return overflow();
    }
    if (batch_.size() >= row_stop_) overflow();
  }

  void seal() {
    if (batch_.stamps.size() == batch_.size()) return;
    if (!only_time_differs_ || batch_.stamps.size() == 0) return stamp_new_rows();
    batch_.stamps.extend_in_time(batch_.size(), stamp_.time);
  }

  void check_time(Timestamp time) const;
  void stamp_new_rows();
  void deliver_paced();
  void overflow();
  void make_room();
  void take_spare_values();
  bool is_full() const { return batch_.size() >= row_limit_ || heap_bytes_ >= byte_limit_; }

  Batch batch_;  // Always has room for one more value.
  std::size_t row_stop_ = 0;
  std::size_t heap_bytes_ = 0;
  std::size_t heap_bytes_per_row_ = 0;  // It is the mean of the last `refill_many`.
  std::size_t byte_limit_;
  std::size_t most_rows_;
  std::size_t row_limit_;  // It is below `most_rows_` while the steps after this one are slow, or may be.
  Stamp stamp_;
  bool only_time_differs_ = false;  // Between `stamp_` and the stamp of every row so far.
  const Stamps* followed_ = nullptr;
  std::size_t next_followed_ = 0;
  Duration allowed_skew_{};
  Timestamp latest_time_ = kMinTimestamp;
  bool holding_ = false;
  std::size_t held_from_ = 0;
  std::size_t flushed_ = 0;
  bool is_windowed_;
  graph::CollectionId id_;
  Host& host_;
  Meter* meter_;
  std::vector<Operator*> consumers_;
  const PlaceFinder* place_finder_ = nullptr;
};

}  // namespace millrace::stage
