#include "millrace/base/signal.h"

#include <atomic>
#include <utility>
#include <vector>

#include "millrace/base/mutex.h"

namespace millrace {
namespace {

/// Every worker reads this count before each call of a source, so it shares its cache line with nothing.
struct alignas(64) {
  std::atomic<std::uint64_t> count = 0;
} notifications;

}  // namespace

struct Signal::State {
  detail::Mutex mutex;
  std::uint64_t notified_at MILLRACE_GUARDED_BY(mutex) = 0;
  std::vector<std::weak_ptr<Listener>> listeners MILLRACE_GUARDED_BY(mutex);
};

Signal::Signal() : state_(std::make_shared<State>()) {}

void Signal::notify() const {
  std::vector<std::weak_ptr<Listener>> listeners;
  {
    const detail::Lock lock(state_->mutex);
    state_->notified_at = ++notifications.count;
    listeners.swap(state_->listeners);
  }
  for (const std::weak_ptr<Listener>& each : listeners) {
    if (const std::shared_ptr<Listener> listener = each.lock()) listener->on_signal();
  }
}

std::uint64_t Signal::moment() { return notifications.count; }

bool Signal::listen(std::uint64_t since, std::weak_ptr<Listener> listener) const {
  const detail::Lock lock(state_->mutex);
  if (state_->notified_at > since) return false;
  std::erase_if(state_->listeners, [](const std::weak_ptr<Listener>& each) { return each.expired(); });
  state_->listeners.push_back(std::move(listener));
  return true;
}

}  // namespace millrace
