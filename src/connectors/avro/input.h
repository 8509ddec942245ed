#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include "connectors/avro/schema.h"
#include "connectors/formats/binary_bytes.h"

namespace millrace::avro {

/// Reads the values of one message, or of one block of a file. Throws `BadValue` for bytes that are not Avro.
class Input : public formats::BinaryInput {
 public:
  using BinaryInput::BinaryInput;

  bool boolean() {
    const auto byte = fixed<std::uint8_t>();
    if (byte > 1) fail("a boolean is neither 0 nor 1");
    return byte == 1;
  }

  std::int32_t int32() {
    const std::int64_t number = zigzag();
    if (!std::in_range<std::int32_t>(number)) fail("an int has more than 32 bits");
    return static_cast<std::int32_t>(number);
  }

  /// Reads a string or bytes. A negative length is taken as a huge one, which no data has room for.
  std::string_view sized() { return take(static_cast<std::uint64_t>(zigzag())); }

  /// Reads which of an enum's symbols or a union's branches is meant.
  std::size_t choice(std::size_t count) {
    const auto index = static_cast<std::size_t>(zigzag());
    if (index >= count) fail("it names a branch or a symbol that the schema does not have");
    return index;
  }

  /// Reads how many items the next block of an array or a map has. It is 0 at the end.
  std::uint64_t item_count(const Node& container) {
    const std::int64_t stored = zigzag();
    const auto count = static_cast<std::uint64_t>(stored);
    return count <= remaining() && !container.items_take_no_bytes ? count : checked_item_count(container, stored);
  }

  /// Throws unless so many values of the type could follow.
  void require_room_for(std::uint64_t count, bool take_no_bytes);

  /// Passes over one value. It refuses the same bytes as reading does, so a row that can be skipped is whole.
  void skip(const Node& node) { skip(node, depth); }

  void start_row() {
    depth = 0;
    memory = {};
  }

  int depth = 0;  ///< It counts the arrays and maps that are being read.
  formats::RowMemory memory{};

 private:
  [[gnu::noinline]] std::uint64_t checked_item_count(const Node& container, std::int64_t stored);
  void skip(const Node& node, int nesting);

  std::uint64_t empty_values_ = 0;
};

}  // namespace millrace::avro
