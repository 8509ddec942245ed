#include "connectors/formats/json_plain_rows.h"

#include <simdutf.h>

#include <algorithm>
#include <bit>
#include <bitset>
#include <utility>

#include "connectors/formats/json_layout.h"

namespace millrace::formats {
namespace {

constexpr int kDeepestPlainNesting = 16;

/// The first byte from `at` on for which `matches` holds. The padding must have one.
template <class Matches>
const char* find_in_lanes(const char* at, const Matches& matches) {
  for (;; at += kLaneBytes) {
    if (const std::uint64_t bits = bits_of(matches(load_lane(at))); bits != 0) return at + std::countr_zero(bits);
  }
}

/// Finds a quote, a backslash or a control character.
const char* find_stop_in_string(const char* at) {
  return find_in_lanes(at, [](ByteLane lane) { return (lane == '"') | (lane == '\\') | ((lane & ~0x1F) == 0); });
}

/// Finds the end of a number or a word: a comma, or anything else that none of them has.
const char* find_end_of_token(const char* at) {
  return find_in_lanes(at, [](ByteLane lane) {
    const ByteLane lower = lane | 0x20;
    return (lane < '+') | (lane == ',') | (lane == ':') | (lower > 'z');
  });
}

const char* past_space(const char* at) { return *at == ' ' ? at + 1 : at; }

bool is_null_at(const char* at) { return std::string_view(at, 4) == "null"; }

/// Appends what the escape at `at` stands for, and returns its end. Returns null for half of a surrogate pair.
[[gnu::noinline]] const char* append_unescaped(const char* at, std::string& text) {
  if (const std::size_t index = std::string_view(R"("\/bfnrt)").find(at[1]); index != std::string_view::npos) {
    text.push_back("\"\\/\b\f\n\r\t"[index]);
    return at + 2;
  }
  const char* const end = at + 6;
  std::uint16_t unit = 0;
  if (at[1] != 'u' || std::from_chars(at + 2, end, unit, 16).ptr != end) return nullptr;
  const auto character = static_cast<char16_t>(unit);
  std::array<char, 4> bytes{};
  const std::size_t size = simdutf::convert_utf16_to_utf8(&character, 1, bytes.data());
  text.append(bytes.data(), size);
  return size == 0 ? nullptr : end;
}

// These return the end of what they pass over, or null if that is not plain.

const char* skip_string(const char* at) {
  if (*at != '"') return nullptr;
  at = find_stop_in_string(at + 1);
  while (*at == '\\' && at[1] >= ' ') at = find_stop_in_string(at + 2);
  return *at == '"' ? at + 1 : nullptr;
}

const char* skip_key(const char* at) {
  at = skip_string(at);
  return at != nullptr && *at == ':' ? past_space(at + 1) : nullptr;
}

/// Passes over a list or an object, from its opening bracket. `take` passes over each of its parts.
template <class Take>
const char* for_each_part(const char* at, char closing, const Take& take) {
  if (at[1] == closing) return at + 2;
  do {
    at = take(past_space(at + 1));
    if (at == nullptr) return nullptr;
  } while (*at == ',');
  return *at == closing ? at + 1 : nullptr;
}

const char* skip_value(const char* at, int depth);

[[gnu::noinline]] const char* skip_parts(const char* at, int depth) {
  if (depth > kDeepestPlainNesting) return nullptr;
  const bool has_keys = *at == '{';
  return for_each_part(at, has_keys ? '}' : ']', [=](const char* part) {
    if (has_keys) part = skip_key(part);
    return part == nullptr ? nullptr : skip_value(part, depth + 1);
  });
}

const char* skip_value(const char* at, int depth) {
  if (*at == '"') return skip_string(at);
  if (*at == '{' || *at == '[') return skip_parts(at, depth);
  const char* const end = find_end_of_token(at);
  return end != at ? end : nullptr;
}

}  // namespace

JsonPlainRows::JsonPlainRows(const ValueType& row, const FileConventions& conventions)
    : row_(plan_object(row, conventions)),
      // A struct within the row may have members besides its fields.
      resets_rows_(
          std::ranges::any_of(row.fields, [](const Field& field) { return field.type().kind == Kind::kStruct; })) {}

JsonPlainRows::Object* JsonPlainRows::plan_object(const ValueType& type, const FileConventions& conventions) {
  const auto [entry, is_new] = objects_.try_emplace(&type, Object{&type});
  Object& object = entry->second;
  if (is_new) {
    for (const Field& field : type.fields) object.values.push_back(plan_value(field, field.type(), conventions));
  }
  return &object;
}

JsonPlainRows::Value JsonPlainRows::plan_value(const Field& field, const ValueType& declared,
                                               const FileConventions& conventions) {
  const ValueType& type = declared.kind == Kind::kOptional ? declared.element() : declared;
  Value value{&declared, &type, {field, type, {DecimalMark::kPoint}}, {field, type, conventions.of(field).numbers}};
  if (type.kind == Kind::kStruct) value.object = plan_object(type, conventions);
  if (type.kind == Kind::kList || type.kind == Kind::kMap)
    value.element.push_back(plan_value(field, type.element(), conventions));
  return value;
}

std::size_t JsonPlainRows::read(std::string_view lines, const detail::RowSlots& slots, void* row) {
  if (!resets_rows_ && !slots.must_reset) {
    const std::size_t size = read_without_reset(lines, row);
    const bool has_set_every_field = !resets_rows_;
    if (has_set_every_field) return size;
  }
  slots.reset(row);
  return read_without_reset(lines, row);
}

std::size_t JsonPlainRows::read_without_reset(std::string_view lines, void* row) {
  end_ = lines.data() + lines.size();
  const char* at = read_object(lines.data(), *row_, row, 0);
  if (at == nullptr) return 0;
  if (*at == '\r') ++at;
  return *at == '\n' ? std::min(static_cast<std::size_t>(at + 1 - lines.data()), lines.size()) : 0;
}

inline bool JsonPlainRows::comes_next(const Key& key, const char* at) const {
  const std::size_t size = key.text.size();
  if (size <= kLaneBytes) {
    const auto same = static_cast<std::size_t>(std::countr_one(bits_of(load_lane(at) == load_lane(key.text.data()))));
    return same >= size && at[size] != ' ';
  }
  return std::string_view(at, end_).starts_with(key.text) && at[size] != ' ';
}

[[gnu::noinline]] std::size_t JsonPlainRows::find_key(const char* at, Object& object) {
  constexpr std::size_t kMostKeys = 512;
  constexpr std::size_t kLongestKey = 256;
  std::vector<Key>& keys = object.keys;
  const char* const quote = past_space(at + 1);
  const char* const end = skip_key(quote);
  if (end == nullptr) return keys.size();
  const std::string_view text(at, end);
  const auto index = static_cast<std::size_t>(std::ranges::find(keys, text, &Key::text) - keys.begin());
  if (index < keys.size() || index == kMostKeys || text.size() > kLongestKey ||
      text.find('\\') != std::string_view::npos)
    return index;
  Key& key = keys.emplace_back(std::string(text),
                               find_field(object.type->fields, {quote + 1, find_stop_in_string(quote + 1)}));
  key.text.reserve(kLaneBytes);  // So that a whole lane of it can be loaded.
  return index;
}

inline const char* JsonPlainRows::read_string(const char* at, const Value& plan, void* value) {
  const char* stop = find_stop_in_string(at + 1);
  if (!plan.quoted.read({at + 1, stop}, value)) return nullptr;
  while (*stop == '\\' && plan.type->kind == Kind::kText) {
    at = append_unescaped(stop, as<std::string>(value));
    if (at == nullptr) return nullptr;
    stop = find_stop_in_string(at);
    as<std::string>(value).append(std::string_view(at, stop));
  }
  return *stop == '"' ? stop + 1 : nullptr;
}

inline const char* JsonPlainRows::read_value(const char* at, const Value& plan, void* value, int depth) {
  if (is_null_at(at)) {
    if (plan.declared->clear == nullptr) return nullptr;
    plan.declared->clear(value);
    return at + 4;
  }
  if (plan.declared != plan.type) value = plan.declared->emplace(value);
  if (*at == '"') return read_string(at, plan, value);
  if (plan.object != nullptr) return read_object(at, *plan.object, value, depth + 1);
  if (!plan.element.empty()) return read_container(at, plan, value, depth + 1);
  const char* const end = find_end_of_token(at);
  return plan.type->kind != Kind::kText && plan.bare.read({at, end}, value) ? end : nullptr;
}

[[gnu::noinline]] const char* JsonPlainRows::read_container(const char* at, const Value& plan, void* value, int depth) {
  const bool has_keys = plan.type->kind == Kind::kMap;
  if (*at != (has_keys ? '{' : '[') || depth > kDeepestPlainNesting) return nullptr;
  plan.type->clear(value);
  return for_each_part(at, has_keys ? '}' : ']', [&](const char* part) -> const char* {
    std::string_view key;
    if (has_keys) {
      const char* const quote = std::exchange(part, skip_key(part));
      if (part == nullptr) return nullptr;
      key = {quote + 1, find_stop_in_string(quote + 1)};
      if (quote[key.size() + 1] != '"') return nullptr;
    }
    const auto fill = [&](void* element) { part = read_value(part, plan.element.front(), element, depth); };
    plan.type->add(value, key, std::cref(fill));
    return part;
  });
}

[[gnu::flatten]] const char* JsonPlainRows::read_object(const char* at, Object& object, void* value, int depth) {
  if (*at != '{' || depth > kDeepestPlainNesting) return nullptr;
  const std::vector<Field>& fields = object.type->fields;
  std::bitset<detail::kMaxStructFields> seen;
  std::size_t fields_set = 0;
  std::size_t expected = object.first_key;
  std::size_t previous = SIZE_MAX;
  do {
    std::size_t index = expected;
    if (index >= object.keys.size() || !comes_next(object.keys[index], at)) {
      index = find_key(at, object);
      if (index == object.keys.size()) return nullptr;
      (previous == SIZE_MAX ? object.first_key : object.keys[previous].next) = index;
    }
    // A struct may contain itself, so reading the value may move the keys.
    const Key& key = object.keys[index];
    const std::size_t field = key.field;
    at += key.text.size();
    expected = key.next;
    previous = index;
    if (field == fields.size()) {
      at = skip_value(at, depth);
    } else {
      if (seen[field]) return nullptr;
      seen[field] = true;
      const bool keeps_default = fields[field].has_default && is_null_at(at);
      at = keeps_default ? at + 4 : read_value(at, object.values[field], member(value, fields[field]), depth);
      if (!keeps_default) ++fields_set;
    }
    if (at == nullptr) return nullptr;
  } while (*at == ',');
  if (*at != '}') return nullptr;
  if (fields_set == fields.size()) return at + 1;
  resets_rows_ = true;
  for (std::size_t field = 0; field < fields.size(); ++field) {
    if (!seen[field] && is_required(fields[field])) return nullptr;
  }
  return at + 1;
}

}  // namespace millrace::formats
