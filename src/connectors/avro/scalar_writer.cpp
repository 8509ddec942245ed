#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <map>

#include "connectors/avro/scalars.h"
#include "connectors/formats/decimal_units.h"

namespace millrace::avro {
namespace {

using formats::put_zigzag;
using formats::ScalarGetter;

void put_bytes(const Node& node, std::string_view bytes, std::string& out) {
  if (node.type != Node::Type::kFixed) return put_sized(bytes, out);
  if (bytes.size() != node.size)
    throw BadValue(
        fmt::format("it has {} bytes, and its type, {}, has {}", bytes.size(), node.description(), node.size));
  out.append(bytes);
}

WriteScalar count_writer(const Node& node, const ScalarGetter& getter) {
  const Wide most = node.type == Node::Type::kInt ? INT32_MAX : INT64_MAX;
  if (node.tick == 0) {
    return [getter, most](const void* value, std::string& out) {
      put_zigzag(static_cast<std::int64_t>(getter.integer(value, -most - 1, most)), out);
    };
  }
  const bool is_time_of_day = node.logical_name.starts_with("time-");
  const Wide first = is_time_of_day ? 0 : -most - 1;
  const Wide last = is_time_of_day ? (kDay / node.tick) - 1 : most;
  return [getter, tick = node.tick, first, last](const void* value, std::string& out) {
    put_zigzag(static_cast<std::int64_t>(getter.ticks(value, tick, first, last)), out);
  };
}

WriteScalar interval_writer(const ScalarGetter& getter) {
  return [getter](const void* value, std::string& out) {
    constexpr Wide kPerDay = kDay / kMillisecond;
    const Wide milliseconds = getter.ticks(value, kMillisecond, 0, kPerDay * UINT32_MAX);
    for (const Wide part : {Wide{0}, milliseconds / kPerDay, milliseconds % kPerDay})
      formats::put_fixed(static_cast<std::uint32_t>(part), out);
  };
}

/// Writes the units big-endian, in two's complement: in as few bytes as hold them, unless the size is fixed.
void put_units(const Node& node, Wide units, std::string& out) {
  std::size_t size = node.size;
  if (node.type != Node::Type::kFixed) {
    size = formats::size_of_units(units);
    put_zigzag(static_cast<std::int64_t>(size), out);
  }
  formats::append_units(units, size, out);
}

WriteScalar decimal_writer(const Node& node, const ScalarGetter& getter) {
  Wide limit = 1;
  for (int digits = 0; digits < std::min(node.precision, Decimal::kMaxDigits); ++digits) limit *= 10;
  return [&node, getter, limit](const void* value, std::string& out) {
    const Decimal number = getter.decimal(value);
    formats::require_places(number, node.scale);
    Wide units = 0;
    try {
      units = number.to_units(node.scale);
    } catch (const std::overflow_error& error) {
      throw BadValue(error.what());
    }
    if (units >= limit || units <= -limit) {
      throw BadValue(fmt::format("{} does not fit the schema's decimal of {} digits and {} places", number,
                                 node.precision, node.scale));
    }
    put_units(node, units, out);
  };
}

WriteScalar symbol_writer(const Node& node, const ValueType& type) {
  if (type.kind != Kind::kText) formats::throw_misfit(node.description(), type, "make that a std::string");
  std::map<std::string_view, std::int64_t> indexes;
  for (std::int64_t index = 0; const std::string& symbol : node.symbols) indexes.emplace(symbol, index++);
  return [&node, indexes = std::move(indexes)](const void* value, std::string& out) {
    const auto& symbol = formats::as<std::string>(value);
    const auto found = indexes.find(symbol);
    if (found == indexes.end()) throw BadValue::of(symbol, fmt::format("is no symbol of {}", node.description()));
    put_zigzag(found->second, out);
  };
}

/// Returns the 16 bytes that the text spells.
std::string parse_uuid(std::string_view text) {
  constexpr std::string_view kForm = "00000000-0000-0000-0000-000000000000";
  const auto is_alike = [](char c, char form) { return form == '-' ? c == '-' : c != '-'; };
  std::string digits(text);
  std::erase(digits, '-');
  std::string bytes;
  if (!std::ranges::equal(text, kForm, is_alike) || !absl::HexStringToBytes(digits, &bytes))
    throw BadValue::of(text, "is not a UUID");
  return bytes;
}

WriteScalar text_writer(const Node& node, const Field& field, const ValueType& type) {
  const bool is_uuid = node.logical == Node::Logical::kUuid;
  const bool is_binary_uuid = is_uuid && node.type == Node::Type::kFixed && type.kind == Kind::kBytes;
  const ScalarGetter getter(is_binary_uuid ? formats::Stored::kBytes : node.stored(), node.description(), field, type);
  return [&node, getter, spells_uuid = is_uuid && !is_binary_uuid](const void* value, std::string& out) {
    std::string scratch;
    const std::string_view text = getter.text(value, scratch);
    if (!spells_uuid) return put_bytes(node, text, out);
    const std::string bytes = parse_uuid(text);
    put_bytes(node, node.type == Node::Type::kFixed ? bytes : text, out);
  };
}

}  // namespace

WriteScalar scalar_writer(const Node& node, const Field& field, const ValueType& type) {
  const ScalarGetter getter(node.stored(), node.description(), field, type);
  if (node.logical == Node::Logical::kDecimal) return decimal_writer(node, getter);
  if (node.logical == Node::Logical::kInterval) return interval_writer(getter);
  using enum Node::Type;
  switch (node.type) {
    case kBoolean:
      return [](const void* value, std::string& out) { out.push_back(formats::as<bool>(value) ? 1 : 0); };
    case kInt:
    case kLong:
      return count_writer(node, getter);
    case kFloat:
      return [](const void* value, std::string& out) { formats::put_fixed(formats::as<float>(value), out); };
    case kDouble:
      return [getter](const void* value, std::string& out) { formats::put_fixed(getter.floating(value), out); };
    case kEnum:
      return symbol_writer(node, type);
    default:
      return text_writer(node, field, type);
  }
}

}  // namespace millrace::avro
