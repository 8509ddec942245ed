#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/fields.h"
#include "millrace/coders/byte_stream.h"

namespace millrace::formats {

/// The names and types within a row. Unlike a `ValueType`, it is plain data, so a checkpoint can hold it with the rows
/// that wait in a sink, and a later program can read them without the struct that they came from.
struct Layout {
  /// Throws `std::invalid_argument` for a struct that contains itself.
  static Layout of(const ValueType& type);

  // Each node is its sized name, the code of its kind, its size and its unit as varints, and the count of its parts,
  // which follow.
  static Layout decode(Decoder& in);
  void encode(Encoder& out) const;

  /// Returns null if this struct has no such field.
  const Layout* find(std::string_view field) const;

  Kind kind = Kind::kText;
  std::string name{};     ///< The name of the field that has this type.
  std::size_t size = 0;   ///< It is set only for a scalar that is not text.
  std::int64_t unit = 0;  ///< The nanoseconds in a tick of a time or a duration, or the places of a decimal.
  bool keeps_nanoseconds = false;
  std::vector<Layout> parts{};  ///< A struct's fields, or the one type within an optional, a list or a map.
};

/// The places of a decimal field in a format whose columns have a fixed number. Throws `std::invalid_argument`.
int stored_places(const Field& field);

/// Whether a value of one layout can be given the other with nothing misplaced. Fields go by name, and may have been
/// reordered, added, removed or made optional. A struct that both lost and gained a field of one type does not qualify,
/// since that may be a new name for values that would otherwise be dropped.
bool can_convert(const Layout& from, const Layout& to);

}  // namespace millrace::formats
