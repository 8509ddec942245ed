#pragma once

#include <cstddef>

#include "millrace/stage/host.h"

namespace millrace::stage {

/// Judges whether a partial combine gains by its tables, from how many new keys its rows bring.
///
/// Tables that have outgrown the cache, and still get new keys as often as they did at first, gain nothing by their
/// size: either keys seldom come again, or they come again only soon. They are then emitted. If most rows had a key of
/// their own, a look-up here only adds to the one after the exchange, and rows pass through for a while.
class CombiningGain {
 public:
  bool passes_through() const { return rows_to_pass_through_ > 0; }

  /// Notes a batch, after which the tables have so many keys and bytes. Returns whether they must be emitted.
  bool note_batch(std::size_t rows, std::size_t keys, std::size_t bytes, const Limits& limits);

 private:
  std::size_t rows_to_pass_through_ = 0;

  // These count from when the tables were last empty. The gain is judged each time that the rows have doubled.
  std::size_t rows_ = 0;
  std::size_t rows_when_judged_ = 0;
  std::size_t keys_when_judged_ = 0;
};

}  // namespace millrace::stage
