#include "fs/concurrent_calls.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "millrace/base/byte_size.h"
#include "millrace/base/retry.h"

namespace millrace::detail {

void ConcurrentCalls::start(std::function<void()> call, std::size_t bytes) {
  if (at_once_ <= 1) {
    call();
    return;
  }
  if (bytes > 0 && !share_) share_.emplace(BufferShare::Kind::kFile);
  const std::size_t share = share_ ? share_->bytes() : MiB(32).bytes;
  const std::size_t most_bytes = std::min<std::size_t>(share, MiB(32).bytes);
  while (running_.size() >= at_once_ || (!running_.empty() && bytes_ + bytes > most_bytes)) wait_for_oldest();
  auto run = [call = std::make_shared<std::function<void()>>(std::move(call)), outer = InterruptScope::token(),
              abandoned = abandoned_]() mutable {
    const std::stop_callback pass_on(outer, [&abandoned] { abandoned.request_stop(); });
    const InterruptScope scope(abandoned.get_token());
    // The call's buffers are freed as it ends, and not only when its result is taken.
    std::exchange(*call, nullptr)();
  };
  // If the system has no thread to spare, the call is made by the one that waits for it. `run` is copied, since
  // GCC's library would by then have moved from it, in its attempt to start a thread.
  running_.push_back({std::async(std::launch::async | std::launch::deferred, run), bytes});
  bytes_ += bytes;
  if (bytes > share) wait();
}

void ConcurrentCalls::wait() {
  while (!running_.empty()) wait_for_oldest();
  share_.reset();
}

void ConcurrentCalls::wait_for_oldest() {
  Running oldest = std::move(running_.front());
  running_.pop_front();
  bytes_ -= oldest.bytes;
  try {
    oldest.result.get();
  } catch (...) {
    abandon();
    throw;
  }
}

void ConcurrentCalls::abandon() {
  if (running_.empty()) return;
  abandoned_.request_stop();
  running_.clear();  // The future of `std::async` waits for its thread.
  bytes_ = 0;
  abandoned_ = {};
}

}  // namespace millrace::detail
