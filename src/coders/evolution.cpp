#include "millrace/coders/evolution.h"

#include <algorithm>
#include <utility>

namespace millrace::detail {
namespace {

constexpr std::string_view kArrayLabel = "array";

bool is_recursive(const CoderTree& tree) {
  return tree.label == "recursive" || std::ranges::any_of(tree.components, is_recursive);
}

}  // namespace

StoredCoder StoredCoder::of(const CoderTree& tree) {
  StoredCoder stored{CoderTree{tree.kind, tree.label}.fingerprint(), {}};
  for (const CoderTree& component : tree.components) stored.components.push_back(of(component));
  return stored;
}

std::string StoredCoder::fingerprint() const {
  CoderTree tree{.label = name};
  for (const StoredCoder& component : components) tree.components.push_back({.label = component.fingerprint()});
  return tree.fingerprint();
}

Evolution::Evolution(StoredCoder before, CoderTree now)
    : old_parts_(before.components.size()),
      same_kind_(before.name == StoredCoder::of(now).name),
      is_unchanged_(before.fingerprint() == now.fingerprint()),
      now_(std::move(now)) {
  if (is_unchanged_) return;
  for (std::size_t i = 0; i < std::min(old_parts_, now_.components.size()); ++i) {
    parts_.emplace_back(std::move(before.components[i]), now_.components[i]);
  }
  if (now_.field_defaults != nullptr) defaults_ = now_.field_defaults();
}

bool Evolution::is_possible() const {
  if (is_unchanged_) return true;
  const std::size_t new_parts = now_.components.size();
  const bool parts_fit = old_parts_ == new_parts || (old_parts_ < new_parts && defaults_.size() == new_parts);
  return same_kind_ && parts_fit && !is_recursive(now_) && std::ranges::all_of(parts_, &Evolution::is_possible);
}

void Evolution::convert(Decoder& in, Encoder& out) const {
  if (is_unchanged_) {
    Decoder ahead = in;
    now_.skip(ahead);
    out.put_raw(in.get_raw(in.remaining() - ahead.remaining()));
  } else if (now_.kind == CoderTree::Kind::kIterable) {
    Encoder elements;
    std::size_t count = 0;
    in.get_each([&] { parts_[0].convert(in, elements), ++count; });
    out.put_count(count);
    out.put_raw(elements.bytes());
  } else if (now_.kind == CoderTree::Kind::kNullable) {
    const bool present = in.get_flag();
    encode(present, out);
    if (present) parts_[0].convert(in, out);
  } else if (now_.label == "variant") {
    const std::uint64_t index = in.get_varint();
    out.put_varint(index);
    parts_.at(index).convert(in, out);
  } else if (now_.label.starts_with(kArrayLabel)) {
    for (std::size_t left = std::stoull(now_.label.substr(kArrayLabel.size())); left > 0; --left)
      parts_[0].convert(in, out);
  } else {
    for (const Evolution& part : parts_) part.convert(in, out);
    for (std::size_t field = old_parts_; field < now_.components.size(); ++field) out.put_raw(defaults_[field]);
  }
}

std::string Evolution::convert_all(std::string_view bytes, std::size_t count) const {
  if (is_unchanged_) return std::string(bytes);
  Decoder in(bytes);
  Encoder out;
  for (; count > 0; --count) convert(in, out);
  in.expect_end();
  return std::string(out.bytes());
}

}  // namespace millrace::detail
