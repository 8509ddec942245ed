#include "beam/rows/writer.h"

#include <fmt/format.h>

#include <algorithm>

#include "connectors/formats/decimal_units.h"

namespace millrace::rows {
namespace {

using formats::ScalarGetter;

Write write_present(const FieldType& stored, const Field& field, const ValueType& type);

Wide largest(model::AtomicType type) {
  if (type == model::BYTE) return INT8_MAX;
  if (type == model::INT16) return INT16_MAX;
  return type == model::INT32 ? INT32_MAX : INT64_MAX;
}

void put_integer(model::AtomicType type, Wide number, Encoder& out) {
  if (type == model::BYTE) {
    out.put_byte(static_cast<std::uint8_t>(number));
  } else if (type == model::INT16) {
    out.put_big_endian(static_cast<std::uint16_t>(number), 2);
  } else if (type == model::INT32) {
    // Java refuses the ten bytes that a negative number of 64 bits would take.
    out.put_varint(static_cast<std::uint32_t>(number));
  } else {
    out.put_varint(static_cast<std::uint64_t>(number));
  }
}

Write write_time(const std::vector<ScalarType::Count>& counts, const ScalarGetter& getter) {
  if (counts.empty()) {
    return [getter](const void* value, Encoder& out) {
      const Wide milliseconds = getter.ticks(value, 1'000'000, INT64_MIN, INT64_MAX);
      encode(Timestamp(Duration(static_cast<std::int64_t>(milliseconds))), out);
    };
  }
  if (counts.size() == 1) {
    return [getter, count = counts.front()](const void* value, Encoder& out) {
      put_integer(count.type, getter.ticks(value, count.nanoseconds, INT64_MIN, INT64_MAX), out);
    };
  }
  return [getter, coarse = counts[0], fine = counts[1]](const void* value, Encoder& out) {
    const Wide per_coarse = coarse.nanoseconds / fine.nanoseconds;
    const Wide ticks = getter.ticks(value, fine.nanoseconds, per_coarse * INT64_MIN, per_coarse * INT64_MAX);
    // The fine part is never negative, also before the epoch.
    const Wide rest = ((ticks % per_coarse) + per_coarse) % per_coarse;
    out.put_varint(2);
    out.put_sized("");
    put_integer(coarse.type, (ticks - rest) / per_coarse, out);
    put_integer(fine.type, rest, out);
  };
}

Write write_decimal(const Field& field, const ScalarGetter& getter) {
  return [getter, fixed_places = field.decimals](const void* value, Encoder& out) {
    const Decimal number = getter.decimal(value);
    const int places = fixed_places.value_or(number.places());
    formats::require_places(number, places);
    const Wide units = number.to_units(places);
    std::string bytes;
    formats::append_units(units, formats::size_of_units(units), bytes);
    put_integer(model::INT32, places, out);
    out.put_sized(bytes);
  };
}

Write write_scalar(const ScalarType& scalar, const Field& field, const ValueType& type) {
  const ScalarGetter getter(scalar.stored, scalar.name, field, type);
  switch (scalar.stored) {
    case Stored::kFlag:
      return [](const void* value, Encoder& out) { encode(formats::as<bool>(value), out); };
    case Stored::kInteger:
      return [getter, atomic = scalar.atomic, most = largest(scalar.atomic)](const void* value, Encoder& out) {
        put_integer(atomic, getter.integer(value, -most - 1, most), out);
      };
    case Stored::kFloat:
      return [](const void* value, Encoder& out) { encode(formats::as<float>(value), out); };
    case Stored::kDouble:
      return [getter](const void* value, Encoder& out) { encode(getter.floating(value), out); };
    case Stored::kDecimal:
      return write_decimal(field, getter);
    case Stored::kText:
    case Stored::kBytes:
      return [getter](const void* value, Encoder& out) {
        std::string scratch;
        out.put_sized(getter.text(value, scratch));
      };
    default:
      return write_time(scalar.counts, getter);
  }
}

/// Writes a value that may be an empty optional.
class NullableWriter {
 public:
  NullableWriter(const FieldType& stored, const Field& field, const ValueType& type)
      : type_(&type),
        allows_null_(stored.nullable()),
        write_(write_present(stored, field, formats::without_optional(type))) {}

  /// Returns the value within any optionals, or null. Throws if it is null, and the schema does not allow that.
  const void* present(const void* value) const {
    for (const ValueType* type = type_; value != nullptr && type->kind == Kind::kOptional; type = &type->element())
      value = type->value_or_null(value);
    if (value == nullptr && !allows_null_) throw BadValue("it has no value, and the schema does not allow null");
    return value;
  }

  /// A row marks its nulls in its header, so here they take no bytes.
  void write_field(const void* value, Encoder& out) const {
    if (const void* const inner = present(value)) write_(inner, out);
  }

  /// Within a list or a map, a byte before each value says whether it is null.
  void write_item(const void* value, Encoder& out) const {
    if (allows_null_) encode(present(value) != nullptr, out);
    write_field(value, out);
  }

 private:
  const ValueType* type_;
  bool allows_null_;
  Write write_;
};

void put_size(const ValueType& type, const void* container, Encoder& out) {
  std::size_t size = 0;
  type.for_each(container, [&size](std::string_view, const void*) { ++size; });
  out.put_count(size);
}

Write write_list(const FieldType& item, const Field& field, const ValueType& list) {
  return [items = NullableWriter(item, field, list.element()), &list](const void* value, Encoder& out) {
    put_size(list, value, out);
    list.for_each(value, [&](std::string_view, const void* each) { items.write_item(each, out); });
  };
}

Write write_map(const model::MapType& stored, const Field& field, const ValueType& map) {
  return [keys = NullableWriter(stored.key_type(), field, detail::value_type<std::string>()),
          values = NullableWriter(stored.value_type(), field, map.element()), &map](const void* value, Encoder& out) {
    put_size(map, value, out);
    map.for_each(value, [&](std::string_view key, const void* each) {
      const std::string text(key);
      keys.write_item(&text, out);
      values.write_item(each, out);
    });
  };
}

/// Writes a struct as a row: the number of fields, a bit for each that is null, and then the others.
class RowWriter {
 public:
  RowWriter(const RowSchema& schema, const ValueType& type) : count_(static_cast<std::size_t>(schema.fields_size())) {
    const auto matches = match_by_name(schema, type);
    for (const Field& field : type.fields) {
      if (std::ranges::any_of(matches, [&field](const auto& match) { return match.second == &field; })) continue;
      throw BadValue(fmt::format("the schema has no such field, only {}", names_in(schema)), field.name);
    }
    for (std::size_t position = 0; position < count_; ++position)
      add_field(position, *matches[position].first, matches[position].second);
  }

  void operator()(const void* row, Encoder& out) const {
    const Field* current = nullptr;
    try {
      std::string nulls = absent_;
      for (const Column& column : columns_) {
        current = column.field;
        if (column.writer.present(formats::member(row, *current)) == nullptr) mark_null(column.position, nulls);
      }
      out.put_varint(count_);
      out.put_sized(nulls);
      for (const Column& column : columns_) {
        current = column.field;
        column.writer.write_field(formats::member(row, *current), out);
      }
    } catch (const BadValue& bad) {
      throw bad.within(current->name);
    }
  }

 private:
  struct Column {
    std::size_t position;
    const Field* field;
    NullableWriter writer;
  };

  /// The bytes end with the last one that has a null, so a row that has none needs none.
  static void mark_null(std::size_t position, std::string& nulls) {
    nulls.resize(std::max(nulls.size(), (position / 8) + 1));
    nulls[position / 8] = static_cast<char>(static_cast<unsigned>(nulls[position / 8]) | (1U << (position % 8)));
  }

  void add_field(std::size_t position, const RowField& stored, const Field* field) {
    if (field == nullptr) {
      if (!stored.type().nullable()) throw BadValue("the schema needs it, and the struct lacks it", stored.name());
      mark_null(position, absent_);
      return;
    }
    try {
      columns_.push_back({position, field, NullableWriter(stored.type(), *field, field->type())});
    } catch (const BadValue& bad) {
      throw bad.within(field->name);
    }
  }

  std::size_t count_;
  std::vector<Column> columns_;
  std::string absent_;  // The bits of the fields that the struct lacks.
};

Write write_present(const FieldType& stored, const Field& field, const ValueType& type) {
  const FieldType& known = known_type(stored);
  if (const std::optional<ScalarType> scalar = scalar_type(known)) return write_scalar(*scalar, field, type);
  if (item_type(known) != nullptr && type.kind == Kind::kList) return write_list(*item_type(known), field, type);
  if (known.has_map_type() && type.kind == Kind::kMap) return write_map(known.map_type(), field, type);
  if (known.has_row_type() && type.kind == Kind::kStruct) return RowWriter(known.row_type().schema(), type);
  formats::throw_misfit(name_of_compound(known), type);
}

}  // namespace

Write plan_writing(const FieldType& stored, const ValueType& type) {
  static const Field kNoOptions;
  return write_present(stored, kNoOptions, type);
}

}  // namespace millrace::rows
