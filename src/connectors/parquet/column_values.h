#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>

#include "connectors/formats/fields.h"
#include "millrace/formats/read_rows.h"

namespace millrace::formats {

/// Columns are decoded for at most this many rows at a time, so that the rows stay in the processor's cache.
inline constexpr std::size_t kRowsAtOnce = 1024;

inline constexpr auto kInOrder = [] {
  std::array<std::uint32_t, kRowsAtOnce> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0U);
  return numbers;
}();

/// What one column has for a few rows. Row `present[i]` has the value `cells[indexes[i]]`.
struct ColumnValues {
  std::span<const std::uint32_t> present{};
  std::span<const std::uint32_t> absent{};  ///< The rows that are null.
  const void* cells = nullptr;              ///< They need not be aligned.
  const std::uint32_t* indexes = kInOrder.data();

  /// The bytes from any text up to here may be read.
  const char* end_of_text = nullptr;
};

/// Sets one field of the rows. A field that has a default is left as it is where its value is null.
using FillField = void (*)(const ColumnValues& values, const Field& field, const detail::RowSlots& rows);

/// Returns null unless the field is a scalar or an optional of one, and so takes cells.
FillField find_filler(const Field& field);

}  // namespace millrace::formats
