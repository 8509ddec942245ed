#pragma once

#include <cstdint>
#include <span>

#include "millrace/stage/record_sorter.h"

namespace millrace::stage {

/// Stands for a record of a block while it is sorted.
struct RecordPlace {
  /// The record was read from its block once, so it is known to end within it.
  SortRecord record() const {
    Decoder rest({start, PTRDIFF_MAX});  // NOLINT(bugprone-string-constructor)
    return SortRecord::take(rest);
  }

  const char* start;
  std::uint64_t digits = 0;  ///< The eight bytes of the key that are being compared.
};

/// Sorts by eight bytes of the keys at a time, so that the records themselves are read once for each eight, and only
/// while they tie.
void sort_by_keys(std::span<RecordPlace> places);

}  // namespace millrace::stage
