#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "millrace/stage/operator.h"

namespace millrace::stage {

/// One worker's accumulators for one window, or for one slice of time.
class PartialTable {
 public:
  virtual ~PartialTable() = default;

  /// Adds the rows from `row` up to `end`. After an exception, `row` is the one that threw. Unless `entries` is null,
  /// it gets the number of each row's key: keys are numbered from 0 as they come.
  virtual void add(Values& inputs, std::size_t& row, std::size_t end, std::uint32_t* entries) = 0;

  /// Keeps its memory.
  virtual void clear() = 0;

  virtual void reserve(std::size_t keys) = 0;
  virtual std::size_t size() const = 0;
  virtual std::size_t bytes() const = 0;

  /// Moves out the pairs of key and accumulator with these numbers.
  virtual void emit(std::size_t first, std::size_t end, Outlet& out) = 0;

  // Only for pairs that can be copied.
  virtual void emit_copies(Outlet& out) const = 0;
  virtual void merge_copies(const PartialTable& other) = 0;
};

/// Used by one thread, and outlives its tables.
class PartialCombiner {
 public:
  virtual ~PartialCombiner() = default;
  virtual std::unique_ptr<PartialTable> make_table(const Host& host) = 0;

  /// As `PartialTable::add`, but emits an accumulator for each row.
  virtual void pass_through(Values& inputs, std::size_t& row, std::size_t end, Outlet& out) = 0;
};

/// Whether a partial combine gains by taking rows that are not yet in their windows.
bool combines_by_slices(const graph::Windowing& windowing, bool can_copy, const Limits& limits);

/// Combines each key's inputs within a bundle, so that few elements cross the exchange that follows. Where the
/// windowing forbids that, it makes an accumulator of each.
std::unique_ptr<Operator> make_partial_combine(StepContext context, std::unique_ptr<PartialCombiner> combiner,
                                               graph::Windowing windowing);

}  // namespace millrace::stage
