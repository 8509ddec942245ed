#pragma once

#include <cstddef>
#include <cstdint>

namespace millrace::state {

/// The sizes by which keyed state is written out and merged back.
struct SpillLimits {
  std::size_t page_bytes = 0;            ///< The most of a key's values in one record, and the size of a read buffer.
  std::size_t resident_group_bytes = 0;  ///< A spilled key with more than this is handed on as pages.
  std::size_t merge_fan_in = 0;          ///< This many runs of like size are merged into one.

  std::size_t cell_bytes = std::size_t{8} << 20U;         ///< One cell of a key's state keeps at most this in memory.
  std::size_t page_cache_bytes = std::size_t{32} << 20U;  ///< A keyed lane caches at most this much of its pages.

  /// The work in one slice of a snapshot or a merge, in the units of `Slice`.
  std::size_t slice_units = std::size_t{256} << 10U;

  /// Past this, a keyed lane makes the indexes of its runs coarser, so that each look-up reads more.
  std::size_t index_bytes = SIZE_MAX;
};

}  // namespace millrace::state
