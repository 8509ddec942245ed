#include "inspect/value_type.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "inspect/type_text.h"
#include "millrace/coders/decimal.h"
#include "millrace/coders/sort_key.h"
#include "millrace/coders/window_coder.h"

namespace millrace::inspect {
namespace {

using detail::StoredCoder;
using TypeKind = ValueType::Kind;

constexpr std::string_view kCustomStart = "custom:";

/// Returns the number in a name such as `array3` or `i64`, if the name has that start.
std::optional<std::size_t> number_after(std::string_view start, std::string_view name) {
  if (!name.starts_with(start)) return std::nullopt;
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(name.data() + start.size(), name.data() + name.size(), number);
  if (error != std::errc() || end != name.data() + name.size()) return std::nullopt;
  return number;
}

std::optional<TypeKind> kind_without_parts(const std::string& name) {
  static const std::map<std::string, TypeKind> kinds{{"bool", TypeKind::kBool},
                                                     {"float", TypeKind::kFloat},
                                                     {"double", TypeKind::kDouble},
                                                     {"string", TypeKind::kText},
                                                     {"bytes", TypeKind::kText},
                                                     {"custom:millrace.decimal", TypeKind::kDecimal},
                                                     {"custom:millrace.Window", TypeKind::kWindow},
                                                     {"custom:millrace.json.cbor", TypeKind::kJson}};
  if (number_after("i", name)) return TypeKind::kSigned;
  if (number_after("u", name)) return TypeKind::kUnsigned;
  if (const auto found = kinds.find(name); found != kinds.end()) return found->second;
  return std::nullopt;
}

class TypeCompiler {
 public:
  explicit TypeCompiler(const CoderLayouts& layouts) : layouts_(layouts) {}

  std::unique_ptr<ValueType> compile(const StoredCoder& schema) {
    auto type = std::make_unique<ValueType>();
    const std::string& name = schema.name;
    if (const std::optional<TypeKind> kind = kind_without_parts(name)) {
      require_parts(schema, 0);
      type->kind = *kind;
    } else if (const std::optional<std::size_t> length = number_after("raw", name)) {
      type->kind = TypeKind::kRaw;
      type->length = *length;
    } else if (name.starts_with("time[") || name.starts_with("duration[")) {
      return compile_time(schema);
    } else if (name.starts_with(kCustomStart)) {
      compile_user_coder(schema.fingerprint().substr(kCustomStart.size()), *type);
    } else if (name == "recursive") {
      compile_recursion(schema.levels_up, *type);
    } else {
      compile_container(schema, *type);
    }
    type->is_known = type->kind != TypeKind::kUnknown && std::ranges::all_of(type->parts, &ValueType::is_known);
    return type;
  }

 private:
  static void require_parts(const StoredCoder& schema, std::size_t count) {
    if (schema.components.size() == count) return;
    throw std::invalid_argument(
        fmt::format("\"{}\" is no type, since {} takes {} in its brackets", describe_type(schema), schema.name, count));
  }

  /// A duration is encoded as its count, and so is a time point that does not count in integers.
  std::unique_ptr<ValueType> compile_time(const StoredCoder& schema) {
    require_parts(schema, 1);
    std::unique_ptr<ValueType> count = compile(schema.components.front());
    if (schema.name.starts_with("time[") && (count->kind == TypeKind::kSigned || count->kind == TypeKind::kUnsigned))
      count->kind = schema.name == "time[1/1000s]" ? TypeKind::kTimestamp : TypeKind::kTicks;
    return count;
  }

  void compile_user_coder(const std::string& coder, ValueType& type) {
    if (const auto layout = layouts_.find(coder); layout != layouts_.end()) {
      type.kind = TypeKind::kUserCoder;
      type.parts.push_back(compile(layout->second));
      return;
    }
    type.why_unknown = fmt::format(
        "only the job knows how its coder \"{0}\" writes a value. Describe that with --coder, as in "
        "--coder='{0}=struct<cents: i64, currency: string>'",
        printable(coder));
  }

  void compile_recursion(std::size_t levels_up, ValueType& type) const {
    if (levels_up > enclosing_.size()) throw std::invalid_argument("a stored type refers to one that it is not in");
    if (levels_up == 0) {
      type.why_unknown =
          "a type contains itself, and format version 1 does not say where. Resume the job once, and it will say";
      return;
    }
    type.kind = TypeKind::kEnclosing;
    type.enclosing = enclosing_[enclosing_.size() - levels_up];
  }

  void compile_container(const StoredCoder& schema, ValueType& type) {
    if (schema.name == "struct") {
      type.kind = TypeKind::kFields;
      if (schema.fields.size() == schema.components.size()) type.names = schema.fields;
    } else if (schema.name == "kv") {
      require_parts(schema, 2);
      type.kind = TypeKind::kFields;
      type.names = {"key", "value"};
    } else if (schema.name == "variant") {
      type.kind = TypeKind::kVariant;
    } else if (schema.name == "nullable" || schema.name == "iterable") {
      require_parts(schema, 1);
      type.kind = schema.name == "nullable" ? TypeKind::kNullable : TypeKind::kIterable;
    } else if (const std::optional<std::size_t> length = number_after("array", schema.name)) {
      require_parts(schema, 1);
      type.kind = TypeKind::kArray;
      type.length = *length;
    } else {
      throw std::invalid_argument(fmt::format("no type is called \"{}\"", printable(schema.name)));
    }

    enclosing_.push_back(&type);
    for (const StoredCoder& component : schema.components) type.parts.push_back(compile(component));
    enclosing_.pop_back();
    if (type.kind == TypeKind::kFields) label_fields(type);
  }

  static void label_fields(ValueType& type) {
    for (std::size_t i = 0; i < type.parts.size(); ++i) {
      JsonWriter label;
      if (i != 0) label.put_raw(',');
      if (!type.names.empty()) {
        label.put_text(printable(type.names[i]));
        label.put_raw(':');
      }
      type.labels.emplace_back(label.text());
    }
  }

  const CoderLayouts& layouts_;
  std::vector<const ValueType*> enclosing_;  // The outermost comes first.
};

/// Only a type that contains itself can nest without a limit, and that would overflow the stack.
void refuse_deep_nesting(std::size_t depth) {
  constexpr std::size_t kDeepest = 2000;
  if (depth > kDeepest) Decoder::fail("a value lies within itself more than 2,000 times");
}

std::int64_t decode_ticks(Decoder& in) { return decode<Timestamp>(in).time_since_epoch().count(); }

void write_list(const ValueType& type, Decoder& in, JsonWriter& out, std::size_t depth) {
  bool is_first = true;
  const auto write_element = [&] {
    if (!std::exchange(is_first, false)) out.put_raw(',');
    type.parts.front()->write_json(in, out, depth);
  };
  out.put_raw('[');
  if (type.kind == TypeKind::kIterable) in.get_each(write_element);
  for (std::size_t i = 0; i < type.length; ++i) write_element();
  out.put_raw(']');
}

void write_fields(const ValueType& type, Decoder& in, JsonWriter& out, std::size_t depth) {
  const bool is_object = type.names.size() == type.parts.size();
  out.put_raw(is_object ? '{' : '[');
  for (std::size_t i = 0; i < type.parts.size(); ++i) {
    out.put_raw(type.labels[i]);
    type.parts[i]->write_json(in, out, depth);
  }
  out.put_raw(is_object ? '}' : ']');
}

void write_nullable(const ValueType& present, Decoder& in, JsonWriter& out, std::size_t depth) {
  if (!in.get_flag()) return out.put_raw("null");
  if (present.may_be_null()) out.put_raw('[');
  present.write_json(in, out, depth);
  if (present.may_be_null()) out.put_raw(']');
}

void write_variant(const ValueType& type, Decoder& in, JsonWriter& out, std::size_t depth) {
  const std::uint64_t index = in.get_varint();
  out.put_raw(R"({"index":)");
  out.put_integer(index);
  out.put_raw(R"(,"value":)");
  type.alternative(index).write_json(in, out, depth);
  out.put_raw('}');
}

}  // namespace

CoderLayouts parse_coder_layouts(const std::vector<std::string>& texts) {
  CoderLayouts layouts;
  for (std::string_view text : texts) {
    const std::size_t sign = text.rfind('=');
    if (sign == std::string_view::npos)
      throw std::invalid_argument(fmt::format("\"{}\" is not NAME=TYPE, as in acme.Text.v1=string", text));
    const StoredCoder layout = parse_type(text.substr(sign + 1));
    ValueType::compile(layout, {});
    text = text.substr(0, sign);
    if (text.starts_with(kCustomStart)) text.remove_prefix(kCustomStart.size());
    layouts[std::string(text)] = layout;
  }
  return layouts;
}

std::unique_ptr<ValueType> ValueType::compile(const StoredCoder& schema, const CoderLayouts& layouts) {
  return TypeCompiler(layouts).compile(schema);
}

const ValueType& ValueType::alternative(std::uint64_t index) const {
  if (index >= parts.size()) Decoder::fail("a variant's index is out of range");
  return *parts[index];
}

bool ValueType::may_be_null() const {
  if (kind == Kind::kUserCoder) return parts.front()->may_be_null();
  if (kind == Kind::kEnclosing) return enclosing->may_be_null();
  return kind == Kind::kNullable || kind == Kind::kJson;
}

void ValueType::write_json(Decoder& in, JsonWriter& out, std::size_t depth) const {
  switch (kind) {
    case Kind::kBool:
      return out.put_bool(in.get_flag());
    case Kind::kSigned:
      return out.put_integer(decode<std::int64_t>(in));
    case Kind::kUnsigned:
      return out.put_integer(in.get_varint());
    case Kind::kFloat:
      return out.put_real(decode<float>(in));
    case Kind::kDouble:
      return out.put_real(decode<double>(in));
    case Kind::kText:
      return out.put_text(in.get_sized());
    case Kind::kTimestamp:
      return out.put_time(decode<Timestamp>(in));
    case Kind::kTicks:
      return out.put_integer(decode_ticks(in));
    case Kind::kNullable:
      return write_nullable(*parts.front(), in, out, depth);
    case Kind::kVariant:
      return write_variant(*this, in, out, depth);
    case Kind::kIterable:
    case Kind::kArray:
      return write_list(*this, in, out, depth);
    case Kind::kFields:
      return write_fields(*this, in, out, depth);
    case Kind::kDecimal:
      return out.put_text(decode<Decimal>(in).to_string());
    case Kind::kWindow:
      return out.put_window(decode<Window>(in));
    case Kind::kJson:
      return out.put_json(Json::from_cbor(in.get_sized()));
    case Kind::kRaw:
      return out.put_text(in.get_raw(length));
    case Kind::kUserCoder:
      return parts.front()->write_json(in, out, depth);
    case Kind::kEnclosing:
      refuse_deep_nesting(depth);
      return enclosing->write_json(in, out, depth + 1);
    case Kind::kUnknown:
      throw UnknownEncoding(why_unknown);
  }
}

void ValueType::write_sort_key(Decoder& in, Encoder& key, std::size_t depth) const {
  const auto append = [&key](const auto& value) { detail::append_to_sort_key(value, key); };
  switch (kind) {
    case Kind::kBool:
      return append(in.get_flag());
    case Kind::kSigned:
      return append(decode<std::int64_t>(in));
    case Kind::kUnsigned:
      return append(in.get_varint());
    case Kind::kFloat:
      return append(decode<float>(in));
    case Kind::kDouble:
      return append(decode<double>(in));
    case Kind::kText:
    case Kind::kJson:
      return append(in.get_sized());
    case Kind::kTimestamp:
    case Kind::kTicks:
      return append(decode_ticks(in));
    case Kind::kNullable: {
      const bool is_present = in.get_flag();
      append(is_present);
      if (is_present) parts.front()->write_sort_key(in, key, depth);
      return;
    }
    case Kind::kVariant: {
      const std::uint64_t index = in.get_varint();
      append(index);
      return alternative(index).write_sort_key(in, key, depth);
    }
    case Kind::kIterable:
      in.get_each([&] {
        append(true);
        parts.front()->write_sort_key(in, key, depth);
      });
      return append(false);
    case Kind::kArray:
      for (std::size_t i = 0; i < length; ++i) parts.front()->write_sort_key(in, key, depth);
      return;
    case Kind::kFields:
    case Kind::kUserCoder:
      for (const auto& part : parts) part->write_sort_key(in, key, depth);
      return;
    case Kind::kDecimal:
      return append(decode<Decimal>(in));
    case Kind::kWindow: {
      const auto window = decode<Window>(in);
      return append(std::tuple(window.end, window.start, window.extra_bytes()));
    }
    case Kind::kRaw:
      return key.put_raw(in.get_raw(length));
    case Kind::kEnclosing:
      refuse_deep_nesting(depth);
      return enclosing->write_sort_key(in, key, depth + 1);
    case Kind::kUnknown:
      throw UnknownEncoding(why_unknown);
  }
}

}  // namespace millrace::inspect
