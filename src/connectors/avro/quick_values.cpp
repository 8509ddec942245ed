#include "connectors/avro/quick_values.h"

namespace millrace::avro {
namespace {

QuickForm quick_form_of(const Node& node, const ValueType& type) {
  using enum Node::Type;
  const bool is_integer = node.logical == Node::Logical::kNone && type.kind == Kind::kSigned;
  const bool is_wide = type.size == sizeof(std::int64_t);
  if (node.type == kLong && ((is_integer && is_wide) || counts_alike(node, type))) return QuickForm::kLong;
  if (node.type == kInt && is_integer && is_wide) return QuickForm::kIntAsLong;
  if (node.type == kInt && is_integer && type.size == sizeof(std::int32_t)) return QuickForm::kInt;
  if (node.type == kDouble && type.kind == Kind::kFloat && is_wide) return QuickForm::kDouble;
  if (node.type == kFloat && type.kind == Kind::kFloat && !is_wide) return QuickForm::kFloat;
  if (node.type == kBoolean && type.kind == Kind::kBool) return QuickForm::kBoolean;
  if (node.type == kString && type.kind == Kind::kText) return QuickForm::kString;
  if (node.type == kEnum && type.kind == Kind::kText) return QuickForm::kSymbol;
  return QuickForm::kNone;
}

}  // namespace

const char* read_longer_ascii(const char* at, const char* end, void* value) {
  const auto first = static_cast<std::uint8_t>(*at++);
  const std::size_t size = first >> 1U;
  if ((first & 0x81U) != 0 || size > static_cast<std::size_t>(end - at)) return nullptr;
  formats::ByteLane all = formats::load_lane(at + size - formats::kLaneBytes);
  for (std::size_t done = 0; done + formats::kLaneBytes < size; done += formats::kLaneBytes)
    all |= formats::load_lane(at + done);
  if (formats::bits_of(all < 0) != 0) return nullptr;
  formats::assign_text(formats::as<std::string>(value), {at, size}, end);
  return at + size;
}

QuickValue QuickValue::plan(const Node& node, const Field& field, const ValueType& type) {
  QuickValue quick{.node = &node};
  if (node.type == Node::Type::kUnion) {
    if (node.parts.size() != 2) return {};
    const bool is_null_first = node.parts[0]->type == Node::Type::kNull;
    if (!is_null_first && node.parts[1]->type != Node::Type::kNull) return {};
    // The indexes 0 and 1 are encoded as 0 and 2. A field with a default is not cleared by a null.
    quick.node = node.parts[is_null_first ? 1 : 0];
    quick.present_byte = is_null_first ? 2 : 0;
    if (!field.has_default) quick.null_byte = is_null_first ? 0 : 2;
  }
  if (type.kind == Kind::kOptional) quick.optional = &type;
  quick.form = quick_form_of(*quick.node, quick.optional != nullptr ? type.element() : type);
  return quick.form == QuickForm::kNone ? QuickValue() : quick;
}

}  // namespace millrace::avro
