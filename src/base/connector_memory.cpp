#include "base/connector_memory.h"

#include <algorithm>
#include <atomic>
#include <limits>

namespace millrace::detail {
namespace {

std::atomic<std::size_t> allowance_bytes = 0;
std::atomic<std::size_t> stream_shares = 0;
std::atomic<std::size_t> file_shares = 0;

std::atomic<std::size_t>& count_of_shares(BufferShare::Kind kind) {
  return kind == BufferShare::Kind::kStream ? stream_shares : file_shares;
}

}  // namespace

ConnectorAllowance::ConnectorAllowance(std::size_t bytes) : bytes_(bytes) { allowance_bytes += bytes_; }
ConnectorAllowance::~ConnectorAllowance() { allowance_bytes -= bytes_; }

BufferShare::BufferShare(Kind kind) : kind_(kind) { ++count_of_shares(kind_); }
BufferShare::~BufferShare() { --count_of_shares(kind_); }

std::size_t BufferShare::bytes() const {
  const std::size_t allowance = allowance_bytes;
  if (allowance == 0) return std::numeric_limits<std::size_t>::max();
  const std::size_t for_kind = stream_shares == 0 ? allowance : allowance / 2;
  return for_kind / count_of_shares(kind_);
}

std::size_t BufferShare::part(std::size_t parts, ByteSize least, ByteSize most) const {
  return std::clamp<std::size_t>(bytes() / parts, least.bytes, most.bytes);
}

}  // namespace millrace::detail
