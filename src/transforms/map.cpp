#include "millrace/transforms/map.h"

#include <fmt/format.h>

#include <stdexcept>

namespace millrace::detail {

void throw_bad_partition(std::int64_t index, std::size_t partitions) {
  throw std::out_of_range(
      fmt::format("the function chose partition {}, but they run from 0 to {}", index, partitions - 1));
}

}  // namespace millrace::detail
