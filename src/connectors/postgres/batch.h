#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/types.h"

// A sink's batches wait in checkpoints, and may be written by a later program whose struct is another. So each starts
// with a header that describes its fields. Rows in COPY's text format follow.
namespace millrace::postgres {

/// The header is its length as a varint, and then a version, and each field's sized name, family, size and list flag.
std::string make_batch_header(const std::vector<FieldShape>& fields);
std::vector<FieldShape> parse_batch_header(std::string_view header);

struct BatchParts {
  explicit BatchParts(std::string_view batch);

  std::string_view header;
  std::string_view rows;
};

/// Shows a row of a batch as `{id: 7, name: Ann}`, with long values cut short.
std::string describe_row(const std::vector<FieldShape>& fields, std::string_view row);

}  // namespace millrace::postgres
