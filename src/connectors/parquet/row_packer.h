#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "connectors/formats/fields.h"

namespace millrace::formats {

/// Packs rows exactly as `pack` does. For a struct of scalars and optionals of them, it has worked out beforehand what
/// each field needs, and leaves to `pack` only the rows that are large or may be refused.
class RowPacker {
 public:
  explicit RowPacker(const ValueType& row);

  /// Appends the row. Throws `std::invalid_argument` for one that Parquet cannot hold.
  void operator()(const void* row, std::string& out) const;

 private:
  struct Step {
    enum class Action : std::uint8_t { kCopyWord, kCopyFour, kCopyBytes, kCheckText, kCopyText, kScaleDecimal };

    Action action = Action::kCopyWord;
    std::size_t offset = 0;
    std::size_t size = 0;
    const void* (*value_or_null)(const void* optional) = nullptr;
    int places = 0;

    // A word is copied only if it lies in this range, which matters for times.
    std::int64_t least = std::numeric_limits<std::int64_t>::min();
    std::int64_t most = std::numeric_limits<std::int64_t>::max();
  };

  static Step step_for(const Field& field, const ValueType& type);

  /// Returns where the packed value ends, or null if it is for `pack`. A value that is not text must fit.
  static char* put(const Step& step, const void* value, char* at, const char* end);

  bool pack_flat(const void* row, std::string& out) const;

  const ValueType& row_;
  std::vector<Step> steps_;  // It is empty unless the row is flat.
};

}  // namespace millrace::formats
