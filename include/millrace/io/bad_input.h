#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "millrace/sdk/elementwise.h"

namespace millrace {

/// A row or a file that could not be read.
struct BadInput {
  std::string path{};

  /// In Parquet it is the row's number, from 1. It is 0 if the whole file, or all the rest of it, is bad.
  std::int64_t line = 0;
  std::string text{};   ///< The row's text, if the format is one of text.
  std::string cause{};  ///< The message, which includes the path and the place.
};

namespace detail {

/// Turns bad inputs into failures, and fails the job at one more than `limit`.
PCollection<Failure<BadInput>> to_failures(const PCollection<BadInput>& inputs, std::optional<std::int64_t> limit);

/// Describes the exception being handled as the reason why a file cannot be read. Throws it again if it is not the
/// file's fault.
BadInput unreadable_file(const std::string& path);

}  // namespace detail
}  // namespace millrace
