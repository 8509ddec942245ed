#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace millrace::detail {

/// Throws `std::system_error` for `errno`, as "cannot ACTION NAME: reason".
[[noreturn]] void throw_errno(std::string_view action, std::string_view name);

/// An open POSIX file. Failures throw `std::system_error` with the file's name.
class Descriptor {
 public:
  /// Takes what `open` returned; if that failed, throws "cannot `action` `name`".
  Descriptor(int descriptor, std::string_view action, std::string_view name);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  /// Fills `buffer`, unless the file ends first. Thread-safe.
  std::size_t read_at(std::uint64_t offset, std::span<char> buffer) const;
  void append(std::string_view bytes) const;
  void write_at(std::uint64_t offset, std::string_view bytes) const;
  void sync() const;

  /// Has the disk start on these bytes without waiting for it, so that `sync` has less to do.
  void start_writeback(std::uint64_t offset, std::uint64_t size) const noexcept;

  /// Has writes bypass the system's cache, if the file system can. They must then be aligned, in memory too.
  void set_direct(bool is_direct) const noexcept;

  /// Gives the disk space back, if the file system can. Thread-safe.
  void discard(std::uint64_t offset, std::uint64_t size) const noexcept;

  /// An advisory lock, until the file is closed.
  bool try_lock() const;

 private:
  int descriptor_;
  std::string name_;
};

}  // namespace millrace::detail
