#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "millrace/base/time.h"
#include "millrace/io/file_sink.h"

namespace millrace::detail {

/// The window that a file's name gives.
struct NamedWindow {
  std::string text;  ///< The part of the name that gives the window.
  Window span;
  bool is_of_a_stream;  ///< No batch job gives a file such a name.
};

/// Names the files of one sink.
struct ShardTemplate {
  FileSink sink{};
  bool is_windowed = false;
  bool has_folders = false;

  /// Returns the template of the files in a folder below the prefix's own.
  ShardTemplate below(const std::string& folder) const;

  /// Returns the template of the files in the same folder as `path`.
  ShardTemplate beside(const std::string& path) const;

  /// What the paths of a pane's files start with. Other files' start with the prefix.
  std::string stem(const Window& window, const Pane& pane, std::uint64_t run) const;

  /// The first part has a number only if both the shards and their size are limited.
  std::string path(const std::string& stem, std::size_t shard, std::size_t count, std::size_t part = 0) const;

  /// Whether this sink could have given a file that path.
  bool matches(std::string_view path) const;

  /// Returns nothing unless this is a windowed sink that could have given a file that path.
  std::optional<NamedWindow> window_of(std::string_view path) const;
};

/// The path of a pane's file with the next number after `-run-`. One that has none counts as the first run's.
std::string in_next_run(const std::string& path);

}  // namespace millrace::detail
