#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "connectors/formats/binary_bytes.h"
#include "connectors/protobuf/proto_file.h"

// A message is a run of values, each after a tag that gives its field's number and how it is encoded. Here a value's
// "bytes" are what follows the tag, without any length or any end of a group.
namespace millrace::protobuf {

using formats::BadValue;
using formats::BinaryInput;
using formats::Field;
using formats::Kind;
using formats::ValueType;
using formats::Wide;

/// libprotobuf reads no deeper than this either.
inline constexpr int kDeepestMessage = 100;

enum class WireType : std::uint8_t { kVarint, kFixed64, kSized, kGroup, kEndOfGroup, kFixed32 };

struct Tag {
  static Tag of(const FieldDescriptor& field);

  int number;
  WireType type;
};

// These throw `BadValue` for bytes that are not protobuf.
Tag take_tag(BinaryInput& in);
std::string_view take_value(BinaryInput& in, Tag tag, int depth = 0);

/// Throws `BadValue`. libprotobuf would pass over such a value, and so give the field's default in its place.
[[noreturn]] void throw_wrong_wire_type(WireType found, WireType wanted);

/// Returns the bytes of one field of a small message, such as an entry of a map, or else those of the field's zero.
/// `joined` is given if the field is itself a message.
std::string_view find_value(std::string_view message, Tag wanted, std::string* joined = nullptr);

/// Of a field that comes twice, the last counts, but a message is merged, which is the same as joining its bytes. The
/// result may be a view of `joined`, and may be passed again as `earlier`.
std::string_view join_parts(std::string_view earlier, std::string_view later, std::string& joined);

/// The bytes of zero, of false, or of an empty string or message.
std::string_view zero_of(WireType type);

inline void put_tag(Tag tag, std::string& out) {
  formats::put_varint((static_cast<std::uint64_t>(tag.number) << 3U) | static_cast<std::uint64_t>(tag.type), out);
}

/// Appends a tag and the bytes that `write` appends. With `omits_zero`, it appends nothing if those are a zero.
template <class Write>
void put_value(Tag tag, bool omits_zero, std::string& out, const Write& write) {
  const std::size_t start = out.size();
  put_tag(tag, out);
  // Most lengths take one byte, so the value seldom has to move.
  if (tag.type == WireType::kSized) out.push_back(0);
  const std::size_t first = out.size();
  write();
  if (omits_zero && std::string_view(out).substr(first) == zero_of(tag.type)) return out.resize(start);
  if (tag.type == WireType::kGroup) put_tag({tag.number, WireType::kEndOfGroup}, out);
  if (tag.type != WireType::kSized) return;
  std::string length;
  formats::put_varint(out.size() - first, length);
  out.replace(first - 1, 1, length);
}

}  // namespace millrace::protobuf
