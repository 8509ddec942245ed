#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "millrace/coders/evolution.h"

namespace millrace::stage {

/// Converts `count` encoded items by the evolution of a container of them, which is all that a cell's schema gives.
inline std::string evolve_items(const detail::Evolution& of_container, std::string_view items, std::size_t count) {
  Encoder container;
  container.put_count(count);
  const std::size_t count_bytes = container.size();
  container.put_raw(items);
  return of_container.convert_all(container.bytes(), 1).substr(count_bytes);
}

}  // namespace millrace::stage
