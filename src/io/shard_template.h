#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "millrace/base/time.h"

namespace millrace::detail {

/// The names of one sink's files, and how each starts.
struct ShardTemplate {
  std::string prefix{};
  std::string suffix{};
  std::string header{};  ///< With its line ending.
  bool is_windowed = false;

  std::string path(std::size_t shard, std::size_t count) const;
  std::string path(const Window& window, const Pane& pane, std::uint64_t generation, std::size_t shard,
                   std::size_t count) const;

  /// Whether this sink could have given a file that path.
  bool matches(std::string_view path) const;
};

}  // namespace millrace::detail
