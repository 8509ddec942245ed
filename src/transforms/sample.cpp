#include "millrace/transforms/sample.h"

#include <random>

namespace millrace::detail {

std::uint64_t random_number() {
  thread_local std::mt19937_64 generator{std::random_device{}()};
  return generator();
}

}  // namespace millrace::detail
