#include "formats/row_layout.h"

#include <algorithm>

namespace millrace::formats {
namespace {

Layout layout_at_depth(const ValueType& type, const std::string& name, int depth) {
  if (depth > kDeepestNesting) throw std::invalid_argument("this format cannot hold a struct that contains itself");
  Layout layout{.kind = type.kind, .name = name, .unit = type.tick.count()};
  const bool is_text = type.kind >= Kind::kText && type.kind <= Kind::kRawJson;
  if (is_scalar(type) && !is_text) layout.size = type.size;
  if (type.element != nullptr) layout.parts.push_back(layout_at_depth(type.element(), "", depth + 1));
  for (const Field& field : type.fields) layout.parts.push_back(layout_at_depth(field.type(), field.name, depth + 1));
  return layout;
}

}  // namespace

Layout Layout::of(const ValueType& type) { return layout_at_depth(type, "", 0); }

Layout Layout::decode(Decoder& in) {
  Layout layout;
  layout.name = in.get_sized();
  layout.kind = static_cast<Kind>(in.get_varint());
  layout.size = in.get_varint();
  layout.unit = static_cast<std::int64_t>(in.get_varint());
  for (std::uint64_t left = in.get_varint(); left > 0; --left) layout.parts.push_back(decode(in));
  return layout;
}

void Layout::encode(Encoder& out) const {
  out.put_sized(name);
  out.put_varint(static_cast<std::uint64_t>(kind));
  out.put_varint(size);
  out.put_varint(static_cast<std::uint64_t>(unit));
  out.put_varint(parts.size());
  for (const Layout& part : parts) part.encode(out);
}

const Layout* Layout::find(std::string_view field) const {
  const auto found = std::ranges::find(parts, field, &Layout::name);
  return found == parts.end() ? nullptr : &*found;
}

bool can_convert(const Layout& from, const Layout& to) {
  if (to.kind == Kind::kOptional && from.kind != Kind::kOptional) return can_convert(from, to.parts.front());
  if (from.kind != to.kind || from.size != to.size || from.unit != to.unit) return false;
  return std::ranges::all_of(from.parts, [&](const Layout& part) {
    if (const Layout* namesake = to.find(part.name)) return can_convert(part, *namesake);
    const auto may_be_its_new_name = [&](const Layout& other) {
      return from.find(other.name) == nullptr && can_convert(part, other);
    };
    return std::ranges::none_of(to.parts, may_be_its_new_name);
  });
}

}  // namespace millrace::formats
