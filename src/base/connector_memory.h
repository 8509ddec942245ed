#pragma once

#include <cstddef>
#include <cstdint>

#include "millrace/base/byte_size.h"

// Connectors keep their buffers within the job's memory limit by dividing an allowance among themselves. It belongs to
// the process and not to a job, because file systems do, and because most buffers are filled by background threads.
namespace millrace::detail {

/// Adds a running job's allowance to the process's, for as long as this object lives.
class ConnectorAllowance {
 public:
  explicit ConnectorAllowance(std::size_t bytes);
  ConnectorAllowance(const ConnectorAllowance&) = delete;
  ConnectorAllowance& operator=(const ConnectorAllowance&) = delete;
  ~ConnectorAllowance();

 private:
  std::size_t bytes_;
};

/// One buffer's part of the allowance. If there are any stream connectors, they divide half of it evenly, and open
/// files divide the rest. A share changes as others come and go, so its holder asks again before it buffers more.
/// It is thread-safe, and takes no lock.
class BufferShare {
 public:
  enum class Kind : std::uint8_t {
    kStream,  ///< A source or sink of a message service takes its share as the pipeline is built.
    kFile,    ///< A reader or writer of files has a share only while it is at work.
  };

  explicit BufferShare(Kind kind);
  BufferShare(const BufferShare&) = delete;
  BufferShare& operator=(const BufferShare&) = delete;
  ~BufferShare();

  /// Returns the size of the share. While no job is running there is no limit, and so it is the largest number.
  std::size_t bytes() const;

  /// Returns one `parts`th of the share, but no less than a buffer needs to work, and no more than it gains from.
  std::size_t part(std::size_t parts, ByteSize least, ByteSize most) const;

 private:
  Kind kind_;
};

}  // namespace millrace::detail
