#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "millrace/formats/read_rows.h"
#include "millrace/io/encoding.h"

namespace millrace {

/// Whatever these options leave unknown is found from each file.
struct JsonReadOptions {
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;  ///< It applies to numbers in strings.
  std::string encoding = kUtf8;                      ///< Files may be in any encoding that iconv knows.

  /// Adds a flag for each option, unless the program has one of that name.
  void declare(Flags& flags);
};

/// The settings of `JsonIO::write` and `to_json`.
struct JsonWriteOptions {
  /// Writes NaN and the infinities as the strings "nan", "inf" and "-inf" instead of null. They read back here, but
  /// pyarrow refuses them.
  bool spells_non_finite = false;
};

namespace detail {

RowFormat json_format(const ValueType& row, const JsonReadOptions& options);

// Each of these throws `std::invalid_argument` for a value that it cannot convert.
void read_json(std::string_view text, const ValueType& type, void* value, const JsonReadOptions& options);
void write_json(const ValueType& type, const void* value, const JsonWriteOptions& options, std::string& out);

/// Returns a function that writes a struct as `write_json` does, by a plan that makes usual rows quick.
std::function<void(const void* value, std::string& out)> plan_json_rows(const ValueType& row,
                                                                        const JsonWriteOptions& options);

struct JsonRows {
  template <class T>
  auto encoder(FileSink&) const {
    return [write = plan_json_rows(row_type<T>(), options)](const T& row, std::string& record) { write(&row, record); };
  }

  JsonWriteOptions options;
};

}  // namespace detail

/// Throws `std::invalid_argument`, which names the key and the cause.
template <class T>
T from_json(std::string_view text, const JsonReadOptions& options = {}) {
  T value = detail::FieldAccess::make_default<T>();
  detail::read_json(text, detail::value_type<T>(), &value, options);
  return value;
}

/// Returns the value as one line of JSON. Throws `std::invalid_argument` for text that is not UTF-8.
template <class T>
std::string to_json(const T& value, const JsonWriteOptions& options = {}) {
  std::string text;
  const detail::ValueType& type = detail::value_type<T>();
  if (type.kind == detail::ValueType::Kind::kStruct && !options.spells_non_finite) {
    static const auto write = detail::plan_json_rows(type, {});
    write(&value, text);
  } else {
    detail::write_json(type, &value, options, text);
  }
  return text;
}

/// Writes JSON Lines, which has an object on each line. Also reads objects in an array, indented or run together.
class JsonIO {
 public:
  /// Emits a `T` for each object of the files that `pattern` matches.
  template <class T>
  static ReadRows<T> read(std::string pattern, const JsonReadOptions& options = {},
                          SourceLine line = SourceLine::current()) {
    return {{"ReadJson", line},
            detail::json_format(detail::row_type<T>(), options),
            FileIO::match(std::move(pattern), line)};
  }

  /// Reads each file of a collection of `FileInfo`, as `read` does.
  template <class T>
  static ReadRows<T> read_files(const JsonReadOptions& options = {}, SourceLine line = SourceLine::current()) {
    return {{"ReadJson", line}, detail::json_format(detail::row_type<T>(), options), std::nullopt};
  }

  /// Writes a line for each struct. It has the settings of `FileWrite`.
  static FileWrite<detail::JsonRows> write(std::string prefix, const JsonWriteOptions& options = {},
                                           SourceLine line = SourceLine::current()) {
    return {{"WriteJson", line}, {std::move(prefix), ".jsonl"}, {options}};
  }
};

}  // namespace millrace
