#pragma once

#include <optional>
#include <string>

#include "connectors/formats/plain_writer.h"

namespace millrace::postgres {

/// Writes one field's values as the text that the server reads, whatever the session's settings. Its calls throw
/// `formats::BadValue`.
class ValueWriter {
 public:
  explicit ValueWriter(const formats::Field& field);

  /// Appends the field of this row as a cell of COPY's text format, which is always UTF-8.
  void write_cell(const void* row, std::string& out) const;

  /// Returns the field of this row as a parameter of a statement, or nothing for null.
  std::optional<std::string> to_parameter(const void* row) const;

 private:
  void write_scalar(const void* value, std::string& out) const;
  void write_list(const void* list, std::string& out) const;

  formats::Field field_;
  const formats::ValueType* declared_;
  const formats::ValueType* scalar_;
  const formats::ValueType* list_ = nullptr;  ///< It is null unless the field is a list.
  formats::PlainWriter plain_;
};

}  // namespace millrace::postgres
