#include "connectors/parquet/column_readers.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <fmt/format.h>

#include <utility>

#include "connectors/parquet/scalar_readers.h"
#include "millrace/formats/json_io.h"

namespace millrace::formats {
namespace {

ColumnReader read_field(const arrow::Array& column, const Field& field, ReadContext& context) {
  ColumnReader read = read_column(column, field, field.type(), context);
  if (!field.has_default) return read;
  return [&column, read = std::move(read)](std::int64_t row, void* value) {
    if (!column.IsNull(row)) read(row, value);
  };
}

ColumnReader read_structs(const arrow::StructArray& array, const ValueType& type, ReadContext& context) {
  std::vector<std::string> names;
  names.reserve(array.type()->fields().size());
  for (const auto& column : array.type()->fields()) names.push_back(column->name());
  std::vector<std::pair<const Field*, ColumnReader>> readers;
  for (const Field& field : type.fields) {
    try {
      const int index = find_name(field, names);
      if (index < 0 && is_required(field))
        throw BadValue("the file has no such column, and the field is not a std::optional");
      if (index >= 0) readers.emplace_back(&field, read_field(*array.field(index), field, context));
    } catch (const BadValue& error) {
      throw error.within(field.name);
    }
  }
  return [readers = std::move(readers)](std::int64_t row, void* value) {
    for (const auto& [field, read] : readers) {
      try {
        read(row, member(value, *field));
      } catch (const BadValue& error) {
        throw error.within(field->name);
      }
    }
  };
}

/// `keys` is empty for a list.
template <class Array>
ColumnReader read_items(const arrow::Array& array, const ColumnReader& keys, const arrow::Array& items,
                        const Field& field, const ValueType& type, ReadContext& context) {
  const std::size_t item_bytes = type.element().size + (keys ? sizeof(std::string) : 0);
  return [&lists = static_cast<const Array&>(array), keys, read = read_column(items, field, type.element(), context),
          &type, item_bytes, &context](std::int64_t row, void* value) {
    context.allowance.spend(static_cast<std::size_t>(lists.value_length(row)) * item_bytes);
    type.clear(value);
    std::string key;
    for (std::int64_t item = lists.value_offset(row), end = item + lists.value_length(row); item < end; ++item) {
      if (keys) keys(item, &key);
      type.add(value, key, [&read, item](void* element) { read(item, element); });
    }
  };
}

template <class Array>
ColumnReader read_lists_of(const arrow::Array& array, const Field& field, const ValueType& type, ReadContext& context) {
  return read_items<Array>(array, {}, *static_cast<const Array&>(array).values(), field, type, context);
}

ColumnReader read_lists(const arrow::Array& array, const Field& field, const ValueType& type, ReadContext& context) {
  switch (array.type_id()) {
    case arrow::Type::LIST:
    case arrow::Type::MAP:  // Each item is a struct of a key and a value.
      return read_lists_of<arrow::ListArray>(array, field, type, context);
    case arrow::Type::LARGE_LIST:
      return read_lists_of<arrow::LargeListArray>(array, field, type, context);
    case arrow::Type::FIXED_SIZE_LIST:
      return read_lists_of<arrow::FixedSizeListArray>(array, field, type, context);
    case arrow::Type::LIST_VIEW:
      return read_lists_of<arrow::ListViewArray>(array, field, type, context);
    case arrow::Type::LARGE_LIST_VIEW:
      return read_lists_of<arrow::LargeListViewArray>(array, field, type, context);
    default:
      refuse_column(array);
  }
}

ColumnReader read_maps(const arrow::MapArray& maps, const Field& field, const ValueType& type, ReadContext& context) {
  const ColumnReader keys = read_column(*maps.keys(), field, detail::value_type<std::string>(), context);
  return read_items<arrow::MapArray>(maps, keys, *maps.items(), field, type, context);
}

ColumnReader read_dictionary(const arrow::DictionaryArray& codes, const Field& field, const ValueType& type,
                             ReadContext& context) {
  const bool is_text = type.kind >= Kind::kText && type.kind <= Kind::kRawJson;
  return [&codes, read = read_column(*codes.dictionary(), field, type, context), is_text, &context](std::int64_t row,
                                                                                                    void* value) {
    const std::int64_t code = codes.GetValueIndex(row);
    if (code < 0 || code >= codes.dictionary()->length()) throw BadValue("it is not in its column's dictionary");
    read(code, value);
    if (is_text) context.allowance.spend(as<std::string>(value).size());
  };
}

/// Reads a column of JSON text into a struct, a list or a map.
ColumnReader read_documents(const arrow::Array& texts, const Field& field, const ValueType& type,
                            const Conventions& conventions) {
  const JsonReadOptions options{.date_order = conventions.date_order, .decimal_mark = conventions.numbers.mark};
  return [read_text = read_scalars(texts, field, detail::value_type<std::string>(), {}), options, &type](
             std::int64_t row, void* value) {
    std::string text;
    read_text(row, &text);
    try {
      detail::read_json(text, type, value, options);
    } catch (const std::invalid_argument& error) {
      throw BadValue(error.what());
    }
  };
}

/// The reader that this returns must not be given a row that is null.
ColumnReader read_present(const arrow::Array& array, const Field& field, const ValueType& type, ReadContext& context) {
  const arrow::Type::type id = array.type_id();
  if (type.kind == Kind::kOptional)
    return [&type, read = read_present(array, field, type.element(), context)](std::int64_t row, void* value) {
      read(row, type.emplace(value));
    };
  if (id == arrow::Type::NA) return [](std::int64_t, void*) {};
  if (id == arrow::Type::DICTIONARY)
    return read_dictionary(static_cast<const arrow::DictionaryArray&>(array), field, type, context);
  if (is_scalar(type)) return read_scalars(array, field, type, context.conventions);
  if (id == arrow::Type::EXTENSION) {
    const auto& extended = static_cast<const arrow::ExtensionArray&>(array);
    if (extended.extension_type()->extension_name() == "arrow.json")
      return read_documents(*extended.storage(), field, type, context.conventions);
    return read_present(*extended.storage(), field, type, context);
  }
  if (type.kind == Kind::kList) return read_lists(array, field, type, context);
  if (type.kind == Kind::kStruct && id == arrow::Type::STRUCT)
    return read_structs(static_cast<const arrow::StructArray&>(array), type, context);
  if (type.kind == Kind::kMap && id == arrow::Type::MAP)
    return read_maps(static_cast<const arrow::MapArray&>(array), field, type, context);
  refuse_column(array);
}

}  // namespace

void RowAllowance::spend(std::size_t bytes) {
  if (bytes > bytes_left_)
    throw BadValue(
        fmt::format("it makes the row larger than {} MiB, which is the limit", kLargestParquetRow.bytes >> 20U));
  bytes_left_ -= bytes;
}

ColumnReader read_column(const arrow::Array& array, const Field& field, const ValueType& type, ReadContext& context) {
  ColumnReader read = read_present(array, field, type, context);
  if (array.null_count() == 0) return read;
  return [&array, &type, read = std::move(read)](std::int64_t row, void* value) {
    if (array.IsNull(row)) {
      set_null(type, value);
    } else {
      read(row, value);
    }
  };
}

}  // namespace millrace::formats
