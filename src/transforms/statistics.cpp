#include "millrace/transforms/statistics.h"

#include <fmt/format.h>

#include <stdexcept>

namespace millrace::detail {

void throw_sum_overflow(std::string_view type) {
  throw std::overflow_error(
      fmt::format("the sum does not fit in its type, {}; convert the values to a wider one first", type));
}

}  // namespace millrace::detail
