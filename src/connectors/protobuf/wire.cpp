#include "connectors/protobuf/wire.h"

#include <fmt/format.h>

#include <array>

namespace millrace::protobuf {

Tag Tag::of(const FieldDescriptor& field) {
  switch (field.type()) {
    case FieldDescriptor::TYPE_DOUBLE:
    case FieldDescriptor::TYPE_FIXED64:
    case FieldDescriptor::TYPE_SFIXED64:
      return {field.number(), WireType::kFixed64};
    case FieldDescriptor::TYPE_FLOAT:
    case FieldDescriptor::TYPE_FIXED32:
    case FieldDescriptor::TYPE_SFIXED32:
      return {field.number(), WireType::kFixed32};
    case FieldDescriptor::TYPE_STRING:
    case FieldDescriptor::TYPE_BYTES:
    case FieldDescriptor::TYPE_MESSAGE:
      return {field.number(), WireType::kSized};
    case FieldDescriptor::TYPE_GROUP:
      return {field.number(), WireType::kGroup};
    default:
      return {field.number(), WireType::kVarint};
  }
}

Tag take_tag(BinaryInput& in) {
  const std::uint64_t bits = in.varint();
  const std::uint64_t number = bits >> 3U;
  const auto type = static_cast<WireType>(bits & 7U);
  if (number == 0 || number > FieldDescriptor::kMaxNumber || type > WireType::kFixed32)
    BinaryInput::fail("it is not protobuf: a field's tag is not valid");
  return {static_cast<int>(number), type};
}

std::string_view take_value(BinaryInput& in, Tag tag, int depth) {
  const BinaryInput start = in;
  switch (tag.type) {
    case WireType::kVarint:
      in.varint();
      return in.read_since(start);
    case WireType::kFixed64:
      return in.take(sizeof(std::uint64_t));
    case WireType::kFixed32:
      return in.take(sizeof(std::uint32_t));
    case WireType::kSized:
      return in.take(in.varint());
    case WireType::kEndOfGroup:
      BinaryInput::fail("it is not protobuf: a group ends that has not begun");
    case WireType::kGroup:
      break;
  }
  if (depth > kDeepestMessage) BinaryInput::fail("it is nested more than 100 deep");
  while (true) {
    const std::string_view bytes = in.read_since(start);
    const Tag inner = take_tag(in);
    if (inner.type == WireType::kEndOfGroup && inner.number == tag.number) return bytes;
    take_value(in, inner, depth + 1);
  }
}

void throw_wrong_wire_type(WireType found, WireType wanted) {
  constexpr std::array<std::string_view, 6> kNames{"a varint", "8 bytes", "a string or a message",
                                                   "a group",  "",        "4 bytes"};
  throw BadValue(fmt::format("it is encoded as {}, and its type in the .proto as {}; was it written with another?",
                             kNames.at(static_cast<std::size_t>(found)), kNames.at(static_cast<std::size_t>(wanted))));
}

std::string_view find_value(std::string_view message, Tag wanted, std::string* joined) {
  std::string_view found = zero_of(wanted.type);
  for (BinaryInput in(message); in.remaining() > 0;) {
    const Tag tag = take_tag(in);
    const std::string_view bytes = take_value(in, tag);
    if (tag.number != wanted.number) continue;
    if (tag.type != wanted.type) throw_wrong_wire_type(tag.type, wanted.type);
    found = joined != nullptr ? join_parts(found, bytes, *joined) : bytes;
  }
  return found;
}

std::string_view join_parts(std::string_view earlier, std::string_view later, std::string& joined) {
  if (earlier.empty()) return later;
  if (earlier.data() != joined.data()) joined = earlier;
  return joined.append(later);
}

std::string_view zero_of(WireType type) {
  static constexpr std::array<char, sizeof(std::uint64_t)> kZeros{};
  constexpr std::array<std::size_t, 6> kSizes{1, sizeof(std::uint64_t), 0, 0, 0, sizeof(std::uint32_t)};
  return {kZeros.data(), kSizes[static_cast<std::size_t>(type)]};
}

}  // namespace millrace::protobuf
