#include "millrace/coders/coder_tree.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace millrace {
namespace {

struct KindNames {
  std::string_view urn;
  std::string_view word;
};

// These are in the order of `CoderTree::Kind`.
constexpr auto kKinds = std::to_array<KindNames>({
    {"beam:coder:bytes:v1", "bytes"},
    {"beam:coder:string_utf8:v1", "string"},
    {"beam:coder:varint:v1", "varint"},
    {"beam:coder:bool:v1", "bool"},
    {"beam:coder:double:v1", "double"},
    {"beam:coder:kv:v1", "kv"},
    {"beam:coder:iterable:v1", "iterable"},
    {"beam:coder:nullable:v1", "nullable"},
    {"beam:coder:length_prefix:v1", "length_prefix"},
    {"beam:coder:global_window:v1", "global_window"},
    {"beam:coder:interval_window:v1", "interval_window"},
    {"beam:coder:windowed_value:v1", "windowed_value"},
    {"beam:coder:timer:v1", "timer"},
    {"millrace:coder:native:v1", "native"},
});

const KindNames& names_of(CoderTree::Kind kind) { return kKinds.at(static_cast<std::size_t>(kind)); }

/// `enclosing` has the types that contain this one, the outermost first.
CoderTree tree_within(const detail::TypeOutline& outline, std::vector<const detail::TypeOutline*>& enclosing) {
  if (const auto itself = std::ranges::find(enclosing, &outline); itself != enclosing.end())
    return {.label = "recursive", .levels_up = static_cast<std::uint32_t>(enclosing.end() - itself)};
  CoderTree tree{.kind = outline.kind,
                 .label = outline.label != nullptr ? outline.label() : std::string(outline.fixed_label),
                 .skip = outline.skip,
                 .field_defaults = outline.field_defaults,
                 .field_names = outline.field_names};
  enclosing.push_back(&outline);
  tree.components.reserve(outline.parts.size());
  for (const auto part : outline.parts) tree.components.push_back(tree_within(part(), enclosing));
  enclosing.pop_back();
  if (outline.is_map) tree.components.front().is_map_entry = true;
  return tree;
}

}  // namespace

CoderTree detail::tree_of(const TypeOutline& outline) {
  std::vector<const TypeOutline*> enclosing;
  return tree_within(outline, enclosing);
}

CoderTree::Kind CoderTree::kind_of_urn(std::string_view urn) {
  const auto* const found = std::ranges::find(kKinds, urn, &KindNames::urn);
  if (found == kKinds.end()) throw DecodeError(fmt::format("no coder has the URN \"{}\"", urn));
  return static_cast<Kind>(found - kKinds.begin());
}

std::string CoderTree::fingerprint() const {
  std::string text = label.empty() ? std::string(names_of(kind).word) : label;
  for (std::size_t i = 0; i < components.size(); ++i)
    text.append(i == 0 ? "<" : ",").append(components[i].fingerprint());
  if (!components.empty()) text += '>';
  return text;
}

std::string detail::integer_label(bool is_signed, std::size_t bytes) {
  return fmt::format("{}{}", is_signed ? 'i' : 'u', bytes * 8);
}

std::string detail::period_label(std::string_view kind, std::intmax_t numerator, std::intmax_t denominator) {
  return fmt::format("{}[{}/{}s]", kind, numerator, denominator);
}

}  // namespace millrace
