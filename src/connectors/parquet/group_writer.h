#pragma once

#include <arrow/io/interfaces.h>

#include <functional>
#include <memory>
#include <string_view>

#include "connectors/formats/row_layout.h"

namespace millrace::formats {

/// Writes packed rows to one Parquet file, in row groups whose ends its caller chooses.
class GroupWriter {
 public:
  virtual ~GroupWriter() = default;
  virtual void add(std::string_view packed_row) = 0;

  /// The group must have a row.
  virtual void end_group() = 0;

  /// Writes the footer, once the last group has ended. The output stays open.
  virtual void finish() = 0;
};

/// Starts a file, which may take `spare_bytes` beside those of a group's rows. What all the files of a layout have in
/// common is worked out beforehand, since there may be thousands.
using OpenGroupWriter =
    std::function<std::unique_ptr<GroupWriter>(std::shared_ptr<arrow::io::OutputStream>, std::size_t spare_bytes)>;

/// Takes any row that Parquet can hold, and goes through Arrow's arrays. Throws `std::invalid_argument` for another.
OpenGroupWriter general_writers(const Layout& row);

/// Takes rows whose fields are scalars or optionals of them, and makes their pages itself. For others, it is empty.
OpenGroupWriter flat_writers(const Layout& row);

}  // namespace millrace::formats
