#pragma once

#include <curl/curl.h>

#include <cstddef>
#include <memory>

namespace millrace::http::internal {

/// The connections that a few transfers share. libcurl walks a pool for each request, past every connection that is
/// busy, so one pool for a thousand transfers would take most of a core.
class ConnectionPool {
 public:
  static constexpr std::size_t kTransfers = 16;

  /// There is room for idle connections to a second host.
  static constexpr std::size_t kConnections = 2 * kTransfers;

  /// Returns null if the process's pools could then take over half of the files that it may open, unless the caller has
  /// no other pool. It raises the soft limit on those files as far as it needs to and may.
  static std::unique_ptr<ConnectionPool> create(bool is_first);

  ConnectionPool();
  ConnectionPool(const ConnectionPool&) = delete;
  ConnectionPool& operator=(const ConnectionPool&) = delete;
  ~ConnectionPool();

  CURLSH* get() const { return share_; }

 private:
  CURLSH* share_;
};

}  // namespace millrace::http::internal
