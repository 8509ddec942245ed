#include "millrace/base/signal.h"

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

namespace millrace {
namespace {

std::atomic<std::uint64_t> notifications = 0;

}  // namespace

struct Signal::State {
  std::mutex mutex;
  std::uint64_t notified_at = 0;
  std::vector<std::weak_ptr<Listener>> listeners;
};

Signal::Signal() : state_(std::make_shared<State>()) {}

void Signal::notify() const {
  std::vector<std::weak_ptr<Listener>> listeners;
  {
    const std::scoped_lock lock(state_->mutex);
    state_->notified_at = ++notifications;
    listeners.swap(state_->listeners);
  }
  for (const std::weak_ptr<Listener>& each : listeners) {
    if (const std::shared_ptr<Listener> listener = each.lock()) listener->on_signal();
  }
}

std::uint64_t Signal::moment() { return notifications; }

bool Signal::listen(std::uint64_t since, std::weak_ptr<Listener> listener) const {
  const std::scoped_lock lock(state_->mutex);
  if (state_->notified_at > since) return false;
  std::erase_if(state_->listeners, [](const std::weak_ptr<Listener>& each) { return each.expired(); });
  state_->listeners.push_back(std::move(listener));
  return true;
}

}  // namespace millrace
