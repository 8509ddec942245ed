#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "connectors/formats/byte_lane.h"
#include "connectors/formats/fields.h"
#include "millrace/io/encoding.h"

namespace millrace::formats {

/// Writes the usual values of one field that is not text, exactly as `write_scalar` would. They have only letters,
/// digits and the signs `+-.:`.
class PlainWriter {
 public:
  static constexpr std::size_t kMostBytes = 48;

  /// The type is that of the value, which the field may hold in an optional.
  PlainWriter(const Field& field, const ValueType& type);

  /// Returns the end of the text, or null if the value is left to `write_scalar`. It may use all of `kMostBytes`.
  char* write(const void* value, char* to) const { return write_(*this, value, to); }

 private:
  static char* write_rounded(const PlainWriter& writer, const void* value, char* to);
  static char* write_time(const PlainWriter& writer, const void* value, char* to);
  static char* write_epoch_count(const PlainWriter& writer, const void* value, char* to);

  char* (*write_)(const PlainWriter&, const void*, char*);
  const ValueType* type_;
  int places_ = 0;                  ///< How many digits follow the point of a rounded number, or of a time's seconds.
  std::int64_t ticks_in_unit_ = 0;  ///< The unit is a time's epoch unit, or else a second.
};

/// Gathers the pieces of a row on the stack, so that the string which takes them grows once.
class RowBuffer {
 public:
  static constexpr std::size_t kLongestPiece = 1'024;

  /// Clearing all the bytes would take longer than writing a row.
  explicit RowBuffer(std::string& out) : out_(out) { bytes_.front() = '\0'; }
  RowBuffer(const RowBuffer&) = delete;
  RowBuffer& operator=(const RowBuffer&) = delete;

  char* begin() { return bytes_.data(); }

  /// Returns where to go on writing after `at`. There is room for the longest piece, with padding after it.
  char* with_room(char* at) { return at > begin() + kLongestPiece ? flush(at) : at; }

  /// Moves all before `at` to the string, and returns where to go on writing.
  char* flush(const char* at) {
    out_.append(std::string_view(begin(), at));
    return begin();
  }

 private:
  std::string& out_;
  std::array<char, (2 * kLongestPiece) + (2 * kPaddingBytes)> bytes_;
};

/// Copies text into a row's buffer, and returns whether it is UTF-8 and has no byte for which `is_special` holds.
template <class IsSpecial>
bool copy_plain_text(const std::string& text, char* to, const IsSpecial& is_special) {
  if (text.size() > RowBuffer::kLongestPiece) return false;
  std::uint64_t special = 0;
  std::uint64_t beyond_ascii = 0;
  const auto copy = [&](ByteLane lane, std::size_t at, std::uint64_t wanted) {
    std::memcpy(to + at, &lane, sizeof(lane));
    special |= bits_of(is_special(lane)) & wanted;
    beyond_ascii |= bits_of(lane < 0) & wanted;
  };
  if (text.size() < kLaneBytes) {
    // In the common standard libraries, even an empty string has room for a lane.
    if (text.capacity() + 1 < kLaneBytes) return false;
    copy(load_lane(text.data()), 0, (1U << text.size()) - 1);
  } else {
    // The last lane overlaps the one before, rather than reach past the end.
    const std::size_t last = text.size() - kLaneBytes;
    for (std::size_t at = 0; at < last; at += kLaneBytes) copy(load_lane(&text[at]), at, UINT64_MAX);
    copy(load_lane(&text[last]), last, UINT64_MAX);
  }
  return special == 0 && (beyond_ascii == 0 || is_utf8(text));
}

}  // namespace millrace::formats
