#include "beam/rows/reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/decimal_units.h"

namespace millrace::rows {
namespace {

using formats::ScalarSetter;

Read read_present(const FieldType& stored, const Field& field, const ValueType& type);

std::int64_t take_integer(model::AtomicType type, Decoder& in) {
  if (type == model::BYTE) return static_cast<std::int8_t>(in.get_byte());
  if (type == model::INT16) return static_cast<std::int16_t>(in.get_big_endian(2));
  // Beam's SDKs write a negative INT32 in five bytes or in ten. The low 32 bits are the same.
  if (type == model::INT32) return static_cast<std::int32_t>(in.get_varint());
  return static_cast<std::int64_t>(in.get_varint());
}

Wide take_nanoseconds(const std::vector<ScalarType::Count>& counts, Decoder& in) {
  if (counts.empty()) return Wide{decode<Timestamp>(in).time_since_epoch().count()} * 1'000'000;
  if (counts.size() > 1) {
    const portable::RowHeader header(in, counts.size());
    if (header.is_null(0) || header.is_null(1)) throw BadValue("a part of the time is null");
  }
  Wide nanoseconds = 0;
  for (const ScalarType::Count& count : counts) nanoseconds += Wide{take_integer(count.type, in)} * count.nanoseconds;
  return nanoseconds;
}

Read read_scalar(const ScalarType& scalar, const Field& field, const ValueType& type) {
  const ScalarSetter setter(scalar.stored, scalar.name, field, type, {});
  switch (scalar.stored) {
    case Stored::kFlag:
      return [setter](Decoder& in, void* value) { setter.set_flag(in.get_flag(), value); };
    case Stored::kInteger:
      return [setter, atomic = scalar.atomic](Decoder& in, void* value) {
        setter.set_integer(take_integer(atomic, in), value);
      };
    case Stored::kFloat:
      return [setter](Decoder& in, void* value) { setter.set_float(decode<float>(in), value); };
    case Stored::kDouble:
      return [setter](Decoder& in, void* value) { setter.set_double(decode<double>(in), value); };
    case Stored::kDecimal:
      return [setter](Decoder& in, void* value) {
        const auto places = static_cast<int>(take_integer(model::INT32, in));
        setter.set_decimal(formats::units_in(in.get_sized()), places, value);
      };
    case Stored::kText:
    case Stored::kBytes:
      return [setter](Decoder& in, void* value) { setter.set_text(in.get_sized(), value); };
    case Stored::kSpan:
      return [setter, counts = scalar.counts](Decoder& in, void* value) {
        setter.set_span(take_nanoseconds(counts, in), value);
      };
    default:
      return [setter, counts = scalar.counts](Decoder& in, void* value) {
        setter.set_time(take_nanoseconds(counts, in), value);
      };
  }
}

/// Within a list or a map, a byte before each value says whether it is null.
Read read_item(const FieldType& stored, const Field& field, const ValueType& type) {
  Read read = read_present(stored, field, type);
  if (!stored.nullable()) return read;
  return [read = std::move(read), &type](Decoder& in, void* value) {
    if (in.get_flag()) {
      read(in, value);
    } else {
      formats::set_null(type, value);
    }
  };
}

Read read_list(const FieldType& item, const Field& field, const ValueType& list) {
  return [read = read_item(item, field, list.element()), &list](Decoder& in, void* value) {
    list.clear(value);
    in.get_each([&] { list.add(value, {}, [&](void* added) { read(in, added); }); });
  };
}

Read read_map(const model::MapType& stored, const Field& field, const ValueType& map) {
  return [read_key = read_item(stored.key_type(), field, detail::value_type<std::string>()),
          read_value = read_item(stored.value_type(), field, map.element()), &map](Decoder& in, void* value) {
    map.clear(value);
    std::string key;
    in.get_each([&] {
      read_key(in, &key);
      map.add(value, key, [&](void* added) { read_value(in, added); });
    });
  };
}

/// What is done with one field of a schema.
struct FieldReader {
  const Field* field;  ///< It is null if the struct has no such field. `read` then skips the value.
  Read read;

  void operator()(bool is_null, Decoder& in, void* row) const {
    if (field == nullptr) {
      if (!is_null) read(in, nullptr);
      return;
    }
    try {
      if (!is_null) {
        read(in, formats::member(row, *field));
      } else if (!field->has_default) {
        formats::set_null(field->type(), formats::member(row, *field));
      }
    } catch (const BadValue& bad) {
      throw bad.within(field->name);
    }
  }
};

FieldReader read_field(const RowField& stored, const Field* field) {
  if (field == nullptr)
    return {field,
            [shape = portable::shape_of(stored.type())](Decoder& in, void*) { portable::skip_value(shape, in); }};
  try {
    return {field, read_present(stored.type(), *field, field->type())};
  } catch (const BadValue& bad) {
    throw bad.within(field->name);
  }
}

Read read_row(const RowSchema& schema, const ValueType& type) {
  std::vector<FieldReader> readers;
  for (const auto& [stored, field] : match_by_name(schema, type)) readers.push_back(read_field(*stored, field));
  for (const Field& field : type.fields) {
    if (!formats::is_required(field) || std::ranges::count(readers, &field, &FieldReader::field) != 0) continue;
    throw BadValue(fmt::format("the schema has no such field, only {}; correct its name, make it a std::optional, or "
                               "give it or_default()",
                               names_in(schema)),
                   field.name);
  }
  return [readers = std::move(readers)](Decoder& in, void* row) {
    const portable::RowHeader header(in, readers.size());
    for (std::size_t position = 0; position < readers.size(); ++position)
      readers[position](header.is_null(position), in, row);
  };
}

Read read_present(const FieldType& stored, const Field& field, const ValueType& type) {
  if (type.kind == Kind::kOptional) {
    return [read = read_present(stored, field, type.element()), &type](Decoder& in, void* value) {
      read(in, type.emplace(value));
    };
  }
  const FieldType& known = known_type(stored);
  if (const std::optional<ScalarType> scalar = scalar_type(known)) return read_scalar(*scalar, field, type);
  if (item_type(known) != nullptr && type.kind == Kind::kList) return read_list(*item_type(known), field, type);
  if (known.has_map_type() && type.kind == Kind::kMap) return read_map(known.map_type(), field, type);
  if (known.has_row_type() && type.kind == Kind::kStruct) return read_row(known.row_type().schema(), type);
  formats::throw_misfit(name_of_compound(known), type);
}

}  // namespace

Read plan_reading(const FieldType& stored, const ValueType& type) {
  static const Field kNoOptions;
  return read_present(stored, kNoOptions, type);
}

}  // namespace millrace::rows
