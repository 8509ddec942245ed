#include "inspect/key_text.h"

#include <fmt/format.h>

#include <boost/algorithm/hex.hpp>
#include <charconv>
#include <chrono>
#include <nlohmann/json.hpp>
#include <stdexcept>

#include "millrace/coders/compare.h"
#include "millrace/coders/decimal.h"
#include "millrace/coders/window_coder.h"

namespace millrace::inspect {
namespace {

[[noreturn]] void refuse_value(const Json& value, std::string_view expected) {
  throw std::invalid_argument(fmt::format("{} is not {}", to_json_text(value), expected));
}

const Json& member_of(const Json& value, const std::string& name) {
  if (!value.contains(name)) refuse_value(value, fmt::format("an object with the field \"{}\"", name));
  return value[name];
}

/// Reads all of `text` as a number, or else refuses `value`, which it is a part of.
template <class Number>
Number number_in(std::string_view text, const Json& value, std::string_view expected) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) refuse_value(value, expected);
  return number;
}

/// A number may be in quotes, as a dump writes a large one.
std::string digits_of(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

template <class Number>
Number number_of(const Json& value) {
  if (std::is_floating_point_v<Number>) return number_in<Number>(digits_of(value), value, "a number");
  return number_in<Number>(digits_of(value), value, std::is_signed_v<Number> ? "an integer" : "an unsigned integer");
}

std::string bytes_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.contains("hex") || !value["hex"].is_string()) refuse_value(value, "a string");
  try {
    return boost::algorithm::unhex(value["hex"].get<std::string>());
  } catch (const boost::algorithm::hex_decode_error&) {
    refuse_value(value["hex"], "pairs of hexadecimal digits");
  }
}

/// The inverse of `time_text`.
Timestamp time_of(const Json& value) {
  constexpr std::string_view kExpected = "a time such as 2026-01-31T12:00:00.000Z";
  const std::string text = digits_of(value);
  for (const Timestamp named : {kMinTimestamp, kMaxTimestamp, kNoTime}) {
    if (text == time_text(named)) return named;
  }
  if (text.ends_with("ms"))
    return Timestamp(Duration(number_in<std::int64_t>(text.substr(0, text.size() - 2), value, kExpected)));

  if (text.size() != format_time(Timestamp()).size()) refuse_value(value, kExpected);
  const auto field = [&](std::size_t at, std::size_t digits) {
    return number_in<std::uint16_t>(text.substr(at, digits), value, kExpected);
  };
  const std::chrono::sys_days day(std::chrono::year(field(0, 4)) / field(5, 2) / field(8, 2));
  const Timestamp time = day + std::chrono::hours(field(11, 2)) + std::chrono::minutes(field(14, 2)) +
                         std::chrono::seconds(field(17, 2)) + Duration(field(20, 3));
  // This checks the punctuation, and that each field is in its range.
  if (format_time(time) != text) refuse_value(value, kExpected);
  return time;
}

Window window_of(const Json& value) {
  if (value == "global") return {};
  Window window{time_of(member_of(value, "start")), time_of(member_of(value, "end"))};
  if (value.contains("extra")) window.extra = std::make_shared<std::string>(bytes_of(value["extra"]));
  return window;
}

/// Encodes a key from its JSON. Each method returns the hash that `detail::hash_value` gives for what it has added.
class KeyEncoder {
 public:
  std::string_view bytes() const { return out_.bytes(); }

  std::uint64_t add(const ValueType& type, const Json& value) {
    using enum ValueType::Kind;
    switch (type.kind) {
      case kBool:
        if (!value.is_boolean()) refuse_value(value, "true or false");
        return add_native(value.get<bool>());
      case kSigned:
        return add_native(number_of<std::int64_t>(value));
      case kUnsigned:
        return add_native(number_of<std::uint64_t>(value));
      case kFloat:
        return add_native(number_of<float>(value));
      case kDouble:
        return add_native(number_of<double>(value));
      case kText:
        return add_native(bytes_of(value));
      case kTimestamp:
        return add_native(time_of(value));
      case kTicks:
        return add_native(Timestamp(Duration(number_of<std::int64_t>(value))));
      case kDecimal:
        return add_native(Decimal(digits_of(value)));
      case kWindow:
        return add_native(window_of(value));
      case kNullable:
        return add_nullable(*type.parts.front(), value);
      case kVariant:
        return add_variant(type, value);
      case kIterable:
      case kArray:
        return add_list(type, value);
      case kFields:
        return add_fields(type, value);
      case kRaw:
        if (bytes_of(value).size() != type.length) refuse_value(value, fmt::format("{} bytes", type.length));
        out_.put_raw(bytes_of(value));
        return 0;  // It is always within a user's coder, whose bytes are hashed as a whole.
      case kUserCoder: {
        const std::size_t start = out_.size();
        add(*type.parts.front(), value);
        return detail::hash_bytes(bytes().substr(start));
      }
      case kEnclosing:
        return add(*type.enclosing, value);
      case kJson:
        throw std::invalid_argument("JSON with no schema cannot be a key");
      case kUnknown:
        break;
    }
    throw UnknownEncoding(type.why_unknown);
  }

 private:
  template <class T>
  std::uint64_t add_native(const T& value) {
    encode(value, out_);
    return detail::hash_value(value);
  }

  std::uint64_t add_nullable(const ValueType& present, const Json& value) {
    encode(!value.is_null(), out_);
    if (value.is_null()) return 0;
    if (!present.may_be_null()) return detail::hash_combine(1, add(present, value));
    if (!value.is_array() || value.size() != 1) refuse_value(value, "null, or an array of one value");
    return detail::hash_combine(1, add(present, value.front()));
  }

  std::uint64_t add_variant(const ValueType& type, const Json& value) {
    const auto index = number_of<std::uint64_t>(member_of(value, "index"));
    if (index >= type.parts.size()) refuse_value(value["index"], "the index of an alternative");
    out_.put_varint(index);
    return detail::hash_combine(index, add(type.alternative(index), member_of(value, "value")));
  }

  std::uint64_t add_list(const ValueType& type, const Json& value) {
    if (!value.is_array()) refuse_value(value, "an array");
    if (type.kind == ValueType::Kind::kIterable) {
      out_.put_count(value.size());
    } else if (value.size() != type.length) {
      refuse_value(value, fmt::format("an array of {} values", type.length));
    }
    std::uint64_t hash = value.size();
    for (const Json& element : value) hash = detail::hash_combine(hash, add(*type.parts.front(), element));
    return hash;
  }

  /// The fields may be given by position even if they have names.
  std::uint64_t add_fields(const ValueType& type, const Json& value) {
    const bool is_by_name = value.is_object() && type.names.size() == type.parts.size();
    if ((!is_by_name && !value.is_array()) || value.size() != type.parts.size())
      refuse_value(value,
                   fmt::format("{} of {} fields", type.names.empty() ? "an array" : "an object", type.parts.size()));
    std::uint64_t hash = 0;
    for (std::size_t i = 0; i < type.parts.size(); ++i)
      hash = detail::hash_combine(hash, add(*type.parts[i], is_by_name ? member_of(value, type.names[i]) : value[i]));
    return hash;
  }

  Encoder out_;
};

/// Whether a text such as `12` or `true` means those characters, and not the JSON that they spell.
bool is_written_as_string(const ValueType& type) {
  using enum ValueType::Kind;
  if (type.kind == kUserCoder) return is_written_as_string(*type.parts.front());
  return type.kind == kText || type.kind == kDecimal || type.kind == kRaw;
}

}  // namespace

void write_key(const ValueType& type, std::string_view bytes, JsonWriter& out) {
  if (!type.is_known) {
    out.put_raw(R"({"encoded":)");
    out.put_hex(bytes);
    out.put_raw('}');
    return;
  }
  Decoder in(bytes);
  type.write_json(in, out);
  in.expect_end();
}

EncodedKey parse_key(const ValueType& type, const std::string& text) {
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  const bool is_text_json = value.is_string() || value.contains("hex");
  if (value.is_discarded() || (is_written_as_string(type) && !is_text_json)) value = text;
  KeyEncoder key;
  const std::uint64_t hash = key.add(type, value);
  return {std::string(key.bytes()), static_cast<std::uint32_t>(detail::key_group_of(hash))};
}

}  // namespace millrace::inspect
