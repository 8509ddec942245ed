#include "connectors/formats/row_layout.h"

#include <algorithm>
#include <array>

namespace millrace::formats {
namespace {

/// A kind's code in a checkpoint is its place here, so new ones go at the end.
constexpr std::array kStoredKinds{Kind::kBool,  Kind::kSigned,  Kind::kUnsigned, Kind::kFloat,   Kind::kText,
                                  Kind::kBytes, Kind::kRawJson, Kind::kTime,     Kind::kDate,    Kind::kOptional,
                                  Kind::kList,  Kind::kMap,     Kind::kStruct,   Kind::kDecimal, Kind::kDuration};

/// This is added to the code of a time that keeps its nanoseconds.
constexpr std::uint64_t kKeepsNanoseconds = 64;

/// Spark gives this many places to a decimal whose places it is not told.
constexpr int kDefaultPlaces = 18;

/// `owner` is the field whose options apply, which may hold the type in an optional, a list or a map.
Layout layout_at_depth(const ValueType& type, const Field& owner, const std::string& name, int depth) {
  if (depth > kDeepestNesting) throw std::invalid_argument("this format cannot hold a struct that contains itself");
  Layout layout{.kind = type.kind, .name = name, .unit = type.tick.count()};
  const bool is_text = type.kind >= Kind::kText && type.kind <= Kind::kRawJson;
  if (is_scalar(type) && !is_text) layout.size = type.size;
  if (type.kind == Kind::kTime) layout.keeps_nanoseconds = owner.keeps_nanoseconds;
  if (type.kind == Kind::kDecimal) {
    layout.size = sizeof(Decimal::Units);
    layout.unit = stored_places(owner);
  }
  if (type.element != nullptr) layout.parts.push_back(layout_at_depth(type.element(), owner, "", depth + 1));
  for (const Field& field : type.fields)
    layout.parts.push_back(layout_at_depth(field.type(), field, field.name, depth + 1));
  return layout;
}

}  // namespace

int stored_places(const Field& field) {
  const int places = field.decimals.value_or(kDefaultPlaces);
  if (places < 0 || places > Decimal::kMaxDigits)
    throw std::invalid_argument(
        fmt::format("the field {:?} may have from 0 to {} decimals, not {}", field.name, Decimal::kMaxDigits, places));
  return places;
}

Layout Layout::of(const ValueType& type) { return layout_at_depth(type, Field(), "", 0); }

Layout Layout::decode(Decoder& in) {
  Layout layout;
  layout.name = in.get_sized();
  const std::uint64_t code = in.get_varint();
  if ((code & ~kKeepsNanoseconds) >= kStoredKinds.size()) Decoder::fail("a row has a field of an unknown kind");
  layout.kind = kStoredKinds[code & ~kKeepsNanoseconds];
  layout.keeps_nanoseconds = (code & kKeepsNanoseconds) != 0;
  layout.size = in.get_varint();
  layout.unit = static_cast<std::int64_t>(in.get_varint());
  for (std::uint64_t left = in.get_varint(); left > 0; --left) layout.parts.push_back(decode(in));
  return layout;
}

void Layout::encode(Encoder& out) const {
  out.put_sized(name);
  const auto code = static_cast<std::uint64_t>(std::ranges::find(kStoredKinds, kind) - kStoredKinds.begin());
  out.put_varint(keeps_nanoseconds ? code | kKeepsNanoseconds : code);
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
