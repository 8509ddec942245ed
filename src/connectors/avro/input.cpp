#include "connectors/avro/input.h"

namespace millrace::avro {

std::uint64_t Input::checked_item_count(const Node& container, std::int64_t stored) {
  auto count = static_cast<std::uint64_t>(stored);
  if (stored < 0) {
    // A negative count is followed by the size of its items.
    count = -count;
    if (static_cast<std::uint64_t>(zigzag()) > remaining()) fail("an array or a map is longer than the data");
  }
  require_room_for(count, container.items_take_no_bytes);
  return count;
}

void Input::require_room_for(std::uint64_t count, bool take_no_bytes) {
  constexpr std::uint64_t kMostEmptyValues = std::uint64_t{1} << 20U;
  if (!take_no_bytes) {
    if (count > remaining()) fail("it counts more values than the data has room for");
    return;
  }
  if (count > kMostEmptyValues - empty_values_) fail("it has more than 1,048,576 values that take no bytes");
  empty_values_ += count;
}

void Input::skip(const Node& node, int nesting) {
  using enum Node::Type;
  // A level of a struct can be a record, an array and a union of each.
  if (nesting > 5 * formats::kDeepestNesting) fail("it is nested too deeply");
  switch (node.type) {
    case kNull:
      break;
    case kBoolean:
      boolean();
      break;
    case kInt:
      int32();
      break;
    case kLong:
      varint();
      break;
    case kFloat:
      take(sizeof(float));
      break;
    case kDouble:
      take(sizeof(double));
      break;
    case kBytes:
    case kString:
      sized();
      break;
    case kEnum:
      choice(node.symbols.size());
      break;
    case kFixed:
      take(node.size);
      break;
    case kArray:
    case kMap:
      while (std::uint64_t count = item_count(node)) {
        for (; count > 0; --count) {
          if (node.type == kMap) sized();
          skip(*node.parts.front(), nesting + 1);
        }
      }
      break;
    case kUnion:
      skip(*node.parts[choice(node.parts.size())], nesting + 1);
      break;
    case kRecord:
      for (const Node* member : node.members_with_bytes) skip(*member, nesting + 1);
      break;
  }
}

}  // namespace millrace::avro
