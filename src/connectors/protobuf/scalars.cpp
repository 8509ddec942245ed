#include "connectors/protobuf/scalars.h"

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <optional>

namespace millrace::protobuf {
namespace {

using formats::as;
using formats::ScalarGetter;
using formats::ScalarSetter;
using formats::Stored;

constexpr Wide kSecond = 1'000'000'000;

// A Timestamp and a Duration both have these fields.
constexpr Tag kSecondsTag{1, WireType::kVarint};
constexpr Tag kNanosTag{2, WireType::kVarint};

/// How one of protobuf's types of integer is encoded. An enum is encoded as an int32 is.
struct IntegerType {
  explicit IntegerType(const FieldDescriptor& stored)
      : wire(Tag::of(stored).type),
        is_zigzag(stored.type() == FieldDescriptor::TYPE_SINT32 || stored.type() == FieldDescriptor::TYPE_SINT64) {
    const FieldDescriptor::CppType held = stored.cpp_type();
    const bool is_signed = held != FieldDescriptor::CPPTYPE_UINT32 && held != FieldDescriptor::CPPTYPE_UINT64;
    const unsigned bits = held == FieldDescriptor::CPPTYPE_INT64 || held == FieldDescriptor::CPPTYPE_UINT64 ? 64 : 32;
    most = (Wide{1} << (is_signed ? bits - 1 : bits)) - 1;
    least = is_signed ? -most - 1 : 0;
  }

  /// libprotobuf would drop the bits that the type has no room for.
  Wide read(std::string_view bytes) const {
    BinaryInput in(bytes);
    if (wire == WireType::kFixed32) return least < 0 ? Wide{in.fixed<std::int32_t>()} : Wide{in.fixed<std::uint32_t>()};
    const std::uint64_t bits = wire == WireType::kFixed64 ? in.fixed<std::uint64_t>() : in.varint();
    Wide number = least < 0 ? Wide{static_cast<std::int64_t>(bits)} : Wide{bits};
    if (is_zigzag) number = formats::from_zigzag(bits);
    if (number < least || number > most)
      throw BadValue(fmt::format("{} is outside the range of its type in the .proto, {} to {}", number, least, most));
    return number;
  }

  void write(Wide number, std::string& out) const {
    if (wire == WireType::kFixed32) return formats::put_fixed(static_cast<std::uint32_t>(number), out);
    if (wire == WireType::kFixed64) return formats::put_fixed(static_cast<std::uint64_t>(number), out);
    if (is_zigzag) return formats::put_zigzag(static_cast<std::int64_t>(number), out);
    formats::put_varint(static_cast<std::uint64_t>(number), out);
  }

  WireType wire;
  bool is_zigzag;
  Wide least = 0;
  Wide most = 0;
};

/// Returns the one field of a wrapper such as google.protobuf.Int64Value, or null for any other type.
const FieldDescriptor* wrapped_field(const FieldDescriptor& stored) {
  const Descriptor* const message = stored.message_type();
  if (message == nullptr || message->file()->name() != "google/protobuf/wrappers.proto") return nullptr;
  const FieldDescriptor* const value = message->FindFieldByNumber(1);
  return value != nullptr && value->message_type() == nullptr ? value : nullptr;
}

Stored stored_as(const FieldDescriptor& stored, const ValueType& type) {
  switch (stored.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return Stored::kFlag;
    case FieldDescriptor::CPPTYPE_FLOAT:
      return Stored::kFloat;
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return Stored::kDouble;
    case FieldDescriptor::CPPTYPE_STRING:
      return stored.type() == FieldDescriptor::TYPE_STRING ? Stored::kText : Stored::kBytes;
    case FieldDescriptor::CPPTYPE_MESSAGE:
      if (stored.message_type()->full_name() == "google.protobuf.Timestamp") return Stored::kTime;
      if (stored.message_type()->full_name() == "google.protobuf.Duration") return Stored::kSpan;
      formats::throw_misfit(description_of(stored), type, "make that a struct");
    case FieldDescriptor::CPPTYPE_ENUM:
      if (type.kind == Kind::kSigned || type.kind == Kind::kUnsigned) return Stored::kInteger;
      formats::throw_misfit(description_of(stored), type, "make that a std::string or an integer");
    default:
      return Stored::kInteger;
  }
}

Wide read_nanoseconds(std::string_view bytes, Stored kind) {
  const auto seconds = static_cast<std::int64_t>(BinaryInput(find_value(bytes, kSecondsTag)).varint());
  const auto nanos = static_cast<std::int64_t>(BinaryInput(find_value(bytes, kNanosTag)).varint());
  if (nanos >= kSecond || nanos <= (kind == Stored::kTime ? -1 : -kSecond))
    throw BadValue(fmt::format("its nanos, {}, are out of range", nanos));
  return (seconds * kSecond) + nanos;
}

/// A Timestamp's nanos count forward, and a Duration's have the sign of the whole.
WriteScalar nanoseconds_writer(const ScalarGetter& getter, Stored kind) {
  constexpr Wide kLongestDuration = 315'576'000'000 * kSecond;
  const Wide least = kind == Stored::kTime ? formats::kFirstSecond * kSecond : -kLongestDuration;
  const Wide most = kind == Stored::kTime ? ((formats::kLastSecond + 1) * kSecond) - 1 : kLongestDuration;
  return [getter, kind, least, most](const void* value, std::string& out) {
    const Wide total = getter.ticks(value, 1, least, most);
    const Wide seconds = (total - (kind == Stored::kTime && total < 0 ? kSecond - 1 : 0)) / kSecond;
    const Wide nanos = total - (seconds * kSecond);
    put_value(kSecondsTag, true, out, [&] { formats::put_varint(static_cast<std::uint64_t>(seconds), out); });
    put_value(kNanosTag, true, out, [&] { formats::put_varint(static_cast<std::uint64_t>(nanos), out); });
  };
}

/// A number that a newer .proto has named is given in digits, as protobuf's JSON does.
ReadScalar enum_name_reader(const FieldDescriptor& stored) {
  return [&stored, integer = IntegerType(stored)](std::string_view bytes, void* value) {
    const auto number = static_cast<int>(integer.read(bytes));
    const auto* const named = stored.enum_type()->FindValueByNumber(number);
    as<std::string>(value) = named != nullptr ? std::string(named->name()) : fmt::to_string(number);
  };
}

/// An open enum, as proto3's are, also takes a number that it has no name for.
WriteScalar enum_writer(const FieldDescriptor& stored, const Field& field, const ValueType& type) {
  std::optional<ScalarGetter> numbers;
  if (type.kind != Kind::kText) numbers.emplace(stored_as(stored, type), description_of(stored), field, type);
  return [&values = *stored.enum_type(), integer = IntegerType(stored), numbers](const void* value, std::string& out) {
    int number = 0;
    if (numbers) {
      number = static_cast<int>(numbers->integer(value, integer.least, integer.most));
    } else if (const auto* const named = values.FindValueByName(as<std::string>(value))) {
      number = named->number();
    } else if (!absl::SimpleAtoi(as<std::string>(value), &number)) {
      throw BadValue::of(as<std::string>(value), fmt::format("is no value of the enum {}", values.full_name()));
    }
    if (values.is_closed() && values.FindValueByNumber(number) == nullptr)
      throw BadValue(fmt::format("{} is no value of the enum {}", number, values.full_name()));
    integer.write(number, out);
  };
}

}  // namespace

ReadScalar scalar_reader(const FieldDescriptor& stored, const Field& field, const ValueType& type,
                         const formats::Conventions& conventions) {
  if (const FieldDescriptor* wrapped = wrapped_field(stored)) {
    return [tag = Tag::of(*wrapped), read = scalar_reader(*wrapped, field, type, conventions)](
               std::string_view bytes, void* value) { read(find_value(bytes, tag), value); };
  }
  if (stored.enum_type() != nullptr && type.kind == Kind::kText) return enum_name_reader(stored);
  const Stored kind = stored_as(stored, type);
  const ScalarSetter setter(kind, description_of(stored), field, type, conventions);
  switch (kind) {
    case Stored::kFlag:
      return
          [setter](std::string_view bytes, void* value) { setter.set_flag(BinaryInput(bytes).varint() != 0, value); };
    case Stored::kInteger:
      return [setter, integer = IntegerType(stored)](std::string_view bytes, void* value) {
        setter.set_integer(integer.read(bytes), value);
      };
    case Stored::kFloat:
      return
          [setter](std::string_view bytes, void* value) { setter.set_float(BinaryInput(bytes).fixed<float>(), value); };
    case Stored::kDouble:
      return [setter](std::string_view bytes, void* value) {
        setter.set_double(BinaryInput(bytes).fixed<double>(), value);
      };
    case Stored::kTime:
      return [setter, kind](std::string_view bytes, void* value) {
        setter.set_time(read_nanoseconds(bytes, kind), value);
      };
    case Stored::kSpan:
      return [setter, kind](std::string_view bytes, void* value) {
        setter.set_span(read_nanoseconds(bytes, kind), value);
      };
    default:
      return [setter](std::string_view bytes, void* value) { setter.set_text(bytes, value); };
  }
}

WriteScalar scalar_writer(const FieldDescriptor& stored, const Field& field, const ValueType& type) {
  if (const FieldDescriptor* wrapped = wrapped_field(stored)) {
    return [tag = Tag::of(*wrapped), write = scalar_writer(*wrapped, field, type)](
               const void* value, std::string& out) { put_value(tag, true, out, [&] { write(value, out); }); };
  }
  if (stored.enum_type() != nullptr) return enum_writer(stored, field, type);
  const Stored kind = stored_as(stored, type);
  const ScalarGetter getter(kind, description_of(stored), field, type);
  switch (kind) {
    case Stored::kFlag:
      return [](const void* value, std::string& out) { out.push_back(as<bool>(value) ? 1 : 0); };
    case Stored::kInteger:
      return [getter, integer = IntegerType(stored)](const void* value, std::string& out) {
        integer.write(getter.integer(value, integer.least, integer.most), out);
      };
    case Stored::kFloat:
      return [](const void* value, std::string& out) { formats::put_fixed(as<float>(value), out); };
    case Stored::kDouble:
      return [getter](const void* value, std::string& out) { formats::put_fixed(getter.floating(value), out); };
    case Stored::kTime:
    case Stored::kSpan:
      return nanoseconds_writer(getter, kind);
    default:
      return [getter](const void* value, std::string& out) {
        std::string scratch;
        out.append(getter.text(value, scratch));
      };
  }
}

std::string default_of(const FieldDescriptor& stored) {
  std::string bytes;
  switch (stored.cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      IntegerType(stored).write(stored.default_value_int32(), bytes);
      break;
    case FieldDescriptor::CPPTYPE_INT64:
      IntegerType(stored).write(stored.default_value_int64(), bytes);
      break;
    case FieldDescriptor::CPPTYPE_UINT32:
      IntegerType(stored).write(stored.default_value_uint32(), bytes);
      break;
    case FieldDescriptor::CPPTYPE_UINT64:
      IntegerType(stored).write(stored.default_value_uint64(), bytes);
      break;
    case FieldDescriptor::CPPTYPE_ENUM:
      IntegerType(stored).write(stored.default_value_enum()->number(), bytes);
      break;
    case FieldDescriptor::CPPTYPE_FLOAT:
      formats::put_fixed(stored.default_value_float(), bytes);
      break;
    case FieldDescriptor::CPPTYPE_DOUBLE:
      formats::put_fixed(stored.default_value_double(), bytes);
      break;
    case FieldDescriptor::CPPTYPE_BOOL:
      bytes.push_back(stored.default_value_bool() ? 1 : 0);
      break;
    case FieldDescriptor::CPPTYPE_STRING:
      bytes = stored.default_value_string();
      break;
    case FieldDescriptor::CPPTYPE_MESSAGE:
      break;
  }
  return bytes;
}

std::string description_of(const FieldDescriptor& stored) {
  if (stored.is_map()) return "map";
  std::string name(stored.type_name());
  if (stored.message_type() != nullptr) name = stored.message_type()->full_name();
  if (stored.enum_type() != nullptr) name = fmt::format("enum {}", stored.enum_type()->full_name());
  return stored.is_repeated() ? "repeated " + name : name;
}

std::vector<const Field*> fields_of_message(const Descriptor& message, const ValueType& type) {
  std::vector<std::string> names;
  names.reserve(static_cast<std::size_t>(message.field_count()));
  for (int index = 0; index < message.field_count(); ++index) names.emplace_back(message.field(index)->name());
  std::vector<const Field*> fields = formats::match_fields(type, names);
  for (int index = 0; const Field* field : fields) {
    const FieldDescriptor* stored = message.field(index++);
    if (stored->is_map()) stored = stored->message_type()->map_value();
    const bool is_undefined = (stored->message_type() != nullptr && stored->message_type()->is_placeholder()) ||
                              (stored->enum_type() != nullptr && stored->enum_type()->is_placeholder());
    if (field != nullptr && is_undefined) {
      throw BadValue(fmt::format("its type, {}, is not defined; add the file that defines it to the format's imports",
                                 description_of(*stored)),
                     field->name);
    }
  }
  return fields;
}

}  // namespace millrace::protobuf
