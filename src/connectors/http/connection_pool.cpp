#include "connectors/http/connection_pool.h"

#include <sys/resource.h>

#include <atomic>
#include <new>

#include "millrace/base/mutex.h"

namespace millrace::http::internal {
namespace {

std::atomic<std::size_t> pools_in_process = 0;

/// The soft limit is often 1,024, for the sake of programs that call `select`, and the hard one far higher.
bool allow_open_files(rlim_t wanted) {
  static detail::Mutex mutex;  // Without it, one client could lower what another has just raised.
  const detail::Lock lock(mutex);
  ::rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return false;
  if (limit.rlim_cur >= wanted) return true;
  if (limit.rlim_max < wanted) return false;
  limit.rlim_cur = wanted;
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

}  // namespace

std::unique_ptr<ConnectionPool> ConnectionPool::create(bool is_first) {
  const bool has_room = allow_open_files(2 * kConnections * (pools_in_process + 1));
  if (!has_room && !is_first) return nullptr;
  return std::make_unique<ConnectionPool>();
}

ConnectionPool::ConnectionPool() : share_(curl_share_init()) {
  if (share_ == nullptr) throw std::bad_alloc();
  curl_share_setopt(share_, CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
  ++pools_in_process;
}

ConnectionPool::~ConnectionPool() {
  curl_share_cleanup(share_);
  --pools_in_process;
}

}  // namespace millrace::http::internal
