#pragma once

#include <cstddef>
#include <memory>

#include "millrace/stage/operator.h"

namespace millrace::stage {

/// One worker's accumulators for one window.
class PartialTable {
 public:
  virtual ~PartialTable() = default;

  /// Adds the rows from `row` up to `end`. After an exception, `row` is the one that threw.
  virtual void add(Values& inputs, std::size_t& row, std::size_t end) = 0;

  virtual std::size_t size() const = 0;
  virtual std::size_t bytes() const = 0;

  /// Emits pairs of key and accumulator. The table is not used afterwards.
  virtual void emit(Outlet& out) = 0;
};

/// Used by one thread, and outlives its tables.
class PartialCombiner {
 public:
  virtual ~PartialCombiner() = default;
  virtual std::unique_ptr<PartialTable> make_table(const Host& host) = 0;

  /// As `PartialTable::add`, but emits an accumulator for each row.
  virtual void pass_through(Values& inputs, std::size_t& row, std::size_t end, Outlet& out) = 0;
};

/// Combines each key's inputs within a bundle, so that few elements cross the exchange that follows. Where the
/// windowing forbids that, it makes an accumulator of each.
std::unique_ptr<Operator> make_partial_combine(StepContext context, std::unique_ptr<PartialCombiner> combiner,
                                               graph::Windowing windowing);

}  // namespace millrace::stage
