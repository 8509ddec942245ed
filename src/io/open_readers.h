#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "millrace/base/mutex.h"

namespace millrace::detail {

/// Readers of files that cannot be entered in the middle, kept between a restriction's turns. Without its reader, as
/// after a restart, such a file is read again up to where it was left. Thread-safe.
template <class Reader>
class OpenReaders {
 public:
  /// The reader that was left at `position`, or else a new one from the arguments.
  template <class... Args>
  std::unique_ptr<Reader> open(const std::string& path, std::int64_t position, const Args&... args) {
    {
      const detail::Lock lock(mutex_);
      if (auto kept = readers_.extract(path); kept && kept.mapped()->position() == position)
        return std::move(kept.mapped());
    }
    return std::make_unique<Reader>(args...);
  }

  void keep(const std::string& path, std::unique_ptr<Reader> reader) {
    const detail::Lock lock(mutex_);
    readers_[path] = std::move(reader);
  }

 private:
  detail::Mutex mutex_;
  std::map<std::string, std::unique_ptr<Reader>> readers_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::detail
