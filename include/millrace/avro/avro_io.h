#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "millrace/avro/avro_codec.h"
#include "millrace/avro/avro_schema.h"
#include "millrace/formats/read_rows.h"

namespace millrace {

/// These options apply to dates and numbers that a file stores as strings. While one is unknown, a value that depends
/// on it is a bad row.
struct AvroReadOptions {
  DateOrder date_order = DateOrder::kUnknown;
  DecimalMark decimal_mark = DecimalMark::kUnknown;
};

/// The settings of `AvroIO::write`.
struct AvroWriteOptions {
  AvroCodec codec = AvroCodec::kSnappy;

  /// The files' schema, in JSON. By default it is `avro_schema<T>()`.
  std::string schema{};
};

namespace detail {

RowFormat avro_format(const ValueType& row, const AvroReadOptions& options);

/// Makes the sink write container files, and returns what encodes their rows. Both throw `std::invalid_argument`.
std::function<void(const void* row, std::string& out)> write_as_avro(const ValueType& row, MakeRow make_row,
                                                                     const AvroWriteOptions& options, FileSink& sink);

struct AvroRows {
  template <class T>
  auto encoder(FileSink& sink) const {
    const auto write = write_as_avro(row_type<T>(), make_row<T>, options, sink);
    return [write](const T& row, std::string& record) { write(&row, record); };
  }

  AvroWriteOptions options;
};

}  // namespace detail

/// Reads and writes Avro's container files.
class AvroIO {
 public:
  /// Each file's own schema is resolved against `T`. A field that it lacks may be in its path, as a folder
  /// `NAME=VALUE`.
  template <class T>
  static ReadRows<T> read(std::string pattern, const AvroReadOptions& options = {},
                          SourceLine line = SourceLine::current()) {
    return {{"ReadAvro", line},
            detail::avro_format(detail::row_type<T>(), options),
            FileIO::match(std::move(pattern), line)};
  }

  /// Reads each file of a collection of `FileInfo`, as `read` does.
  template <class T>
  static ReadRows<T> read_files(const AvroReadOptions& options = {}, SourceLine line = SourceLine::current()) {
    return {{"ReadAvro", line}, detail::avro_format(detail::row_type<T>(), options), std::nullopt};
  }

  /// Writes a collection of structs. It has the settings of `FileWrite`.
  static FileWrite<detail::AvroRows> write(std::string prefix, AvroWriteOptions options = {},
                                           SourceLine line = SourceLine::current()) {
    return {{"WriteAvro", line}, {std::move(prefix), ".avro"}, {std::move(options)}};
  }
};

}  // namespace millrace
