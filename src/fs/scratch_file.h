#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "fs/free_ranges.h"
#include "millrace/base/mutex.h"

namespace millrace {

/// A temporary file whose space is lent out in ranges. It has no name, so the system frees it with the process, however
/// that ends. Thread-safe. Failures throw `std::system_error`.
///
/// A range that is given back is written over later. That costs a fraction of returning it to the file system and
/// growing the file again, and what dies young may never reach the disk. Only a surplus is returned.
class ScratchFile {
 public:
  /// Ranges are whole blocks, since the system can return only those, and must read any that it is given a part of.
  static constexpr std::uint64_t kBlockBytes = 4096;

  /// `folder` is created if need be. If it is empty, the system's temporary folder serves.
  explicit ScratchFile(const std::string& folder);

  /// Puts whole blocks wherever there is room.
  FileRange write(std::string_view blocks);

  /// Returns whether the file had enough to fill `buffer`.
  bool read(std::uint64_t offset, std::span<char> buffer) const;

  void release(FileRange range);

 private:
  FileRange allocate(std::uint64_t size);
  std::optional<FileRange> take_surplus();

  detail::Descriptor file_;

  detail::Mutex mutex_;
  FreeRanges kept_ MILLRACE_GUARDED_BY(mutex_);   // These still have their disk space.
  FreeRanges holes_ MILLRACE_GUARDED_BY(mutex_);  // These do not, unless the file system cannot make holes.
  std::uint64_t used_bytes_ MILLRACE_GUARDED_BY(mutex_) = 0;
  std::uint64_t end_ MILLRACE_GUARDED_BY(mutex_) = 0;
};

}  // namespace millrace
