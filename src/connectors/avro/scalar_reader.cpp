#include <fmt/format.h>

#include <algorithm>

#include "connectors/avro/scalars.h"
#include "connectors/formats/decimal_units.h"

namespace millrace::avro {
namespace {

using formats::as;
using formats::ScalarSetter;

std::int64_t take_count(const Node& node, Input& in) {
  return node.type == Node::Type::kInt ? in.int32() : in.zigzag();
}

std::string_view take_bytes(const Node& node, Input& in) {
  return node.type == Node::Type::kFixed ? in.take(node.size) : in.sized();
}

ReadValue time_reader(const Node& node, const ValueType& type, const ScalarSetter& setter) {
  const bool has_zone = node.logical == Node::Logical::kTimestamp;
  const auto convert = [&node, setter, has_zone](std::int64_t count, void* value) {
    setter.set_time(Wide{count} * node.tick, value, has_zone);
  };
  if (type.kind == Kind::kText || type.tick.count() % node.tick != 0)
    return [&node, convert](Input& in, void* value) { convert(take_count(node, in), value); };

  // The field is no finer than the data, so the usual times need no division in 128 bits, which is slow.
  const Wide last = std::min<Wide>(Wide{formats::kLastSecond} * 1'000'000'000 / node.tick, INT64_MAX);
  const std::int64_t ratio = type.tick.count() / node.tick;
  return [&node, convert, last = static_cast<std::int64_t>(last), ratio](Input& in, void* value) {
    const std::int64_t count = take_count(node, in);
    if (count < 0 || count > last) return convert(count, value);
    as<std::int64_t>(value) = ratio == 1 ? count : count / ratio;
  };
}

ReadValue span_reader(const Node& node, const ScalarSetter& setter) {
  if (node.logical == Node::Logical::kSpan)
    return [&node, setter](Input& in, void* value) { setter.set_span(Wide{take_count(node, in)} * node.tick, value); };
  return [setter](Input& in, void* value) {
    const auto months = in.fixed<std::uint32_t>();
    const auto days = in.fixed<std::uint32_t>();
    const auto milliseconds = in.fixed<std::uint32_t>();
    if (months != 0) throw BadValue(fmt::format("a duration of {} months has no fixed length", months));
    setter.set_span((days * kDay) + (milliseconds * kMillisecond), value);
  };
}

ReadValue text_reader(const Node& node, const ValueType& type, const ScalarSetter& setter) {
  if (node.type == Node::Type::kEnum) {
    // A symbol's number changes as a schema does, so no field takes it.
    if (type.kind != Kind::kText) formats::throw_misfit(node.description(), type, "make that a std::string");
    return [&node](Input& in, void* value) {
      const std::string& symbol = node.symbols[in.choice(node.symbols.size())];
      in.memory.add(symbol.size());
      as<std::string>(value) = symbol;
    };
  }
  if (node.type == Node::Type::kString && type.kind == Kind::kText) {
    return [](Input& in, void* value) {
      const std::string_view text = in.sized();
      formats::require_utf8(text);
      as<std::string>(value) = text;
    };
  }
  if (node.type == Node::Type::kFixed && node.logical == Node::Logical::kUuid && type.kind != Kind::kBytes) {
    return [&node, setter](Input& in, void* value) { setter.set_text(formats::uuid_text(in.take(node.size)), value); };
  }
  return [&node, setter](Input& in, void* value) { setter.set_text(take_bytes(node, in), value); };
}

}  // namespace

ReadValue scalar_reader(const Node& node, const Field& field, const ValueType& type,
                        const formats::Conventions& conventions) {
  const ScalarSetter setter(node.stored(), node.description(), field, type, conventions);
  if (counts_alike(node, type)) return [](Input& in, void* value) { as<std::int64_t>(value) = in.zigzag(); };
  using enum formats::Stored;
  switch (node.stored()) {
    case kFlag:
      return [setter](Input& in, void* value) { setter.set_flag(in.boolean(), value); };
    case kInteger:
      return [&node, setter](Input& in, void* value) { setter.set_integer(take_count(node, in), value); };
    case kFloat:
      return [setter](Input& in, void* value) { setter.set_float(in.fixed<float>(), value); };
    case kDouble:
      return [setter](Input& in, void* value) { setter.set_double(in.fixed<double>(), value); };
    case kDecimal:
      return [&node, setter](Input& in, void* value) {
        setter.set_decimal(formats::units_in(take_bytes(node, in)), node.scale, value);
      };
    case kTime:
    case kDate:
      return time_reader(node, type, setter);
    case kSpan:
      return span_reader(node, setter);
    default:
      return text_reader(node, type, setter);
  }
}

}  // namespace millrace::avro
