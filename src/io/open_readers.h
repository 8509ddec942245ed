#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "io/line_reader.h"
#include "millrace/sdk/restriction.h"

namespace millrace::detail {

/// Readers of files that cannot be entered in the middle, kept between a restriction's turns. Without its reader, as
/// after a restart, such a file is read again up to where it was left. Thread-safe.
class OpenReaders {
 public:
  std::unique_ptr<LineReader> open(const FileInfo& file, const TextFormat& format, const OffsetRange& range) {
    {
      const std::scoped_lock lock(mutex_);
      if (auto kept = readers_.extract(file.path); kept && kept.mapped()->position() == range.begin)
        return std::move(kept.mapped());
    }
    return std::make_unique<LineReader>(file, format, range.begin, range.end);
  }

  void keep(const FileInfo& file, std::unique_ptr<LineReader> reader) {
    const std::scoped_lock lock(mutex_);
    readers_[file.path] = std::move(reader);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<LineReader>> readers_;
};

}  // namespace millrace::detail
