#include "base/descriptor.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace millrace::detail {

void throw_errno(std::string_view action, std::string_view name) {
  const int code = errno;
  throw std::system_error(code, std::generic_category(), fmt::format("cannot {} {}", action, name));
}

Descriptor::Descriptor(int descriptor, std::string_view action, std::string_view name) : descriptor_(descriptor) {
  if (descriptor < 0) throw_errno(action, name);
  name_ = name;
}

Descriptor::~Descriptor() { ::close(descriptor_); }

std::size_t Descriptor::read_at(std::uint64_t offset, std::span<char> buffer) const {
  std::size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count =
        ::pread(descriptor_, buffer.data() + filled, buffer.size() - filled, static_cast<off_t>(offset + filled));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_errno("read", name_);
    if (count > 0) filled += static_cast<std::size_t>(count);
  }
  return filled;
}

void Descriptor::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw_errno("write", name_);
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

void Descriptor::write_at(std::uint64_t offset, std::string_view bytes) const {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        ::pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) throw_errno("write", name_);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

void Descriptor::sync() const {
  if (::fsync(descriptor_) != 0) throw_errno("write", name_);
}

void Descriptor::start_writeback(std::uint64_t offset, std::uint64_t size) const noexcept {
  ::sync_file_range(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(size), SYNC_FILE_RANGE_WRITE);
}

void Descriptor::set_direct(bool is_direct) const noexcept { ::fcntl(descriptor_, F_SETFL, is_direct ? O_DIRECT : 0); }

void Descriptor::discard(std::uint64_t offset, std::uint64_t size) const noexcept {
  ::fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
              static_cast<off_t>(size));
}

bool Descriptor::try_lock() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) throw_errno("lock", name_);
  return false;
}

}  // namespace millrace::detail
