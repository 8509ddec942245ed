#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "millrace/base/error.h"
#include "millrace/base/mutex.h"

namespace millrace {

/// A large read-only resource, such as a model, that all workers of a process use. Copies refer to the same resource.
/// It is loaded by the first worker to ask for it, and freed with the last copy.
template <class T>
class Shared {
 public:
  explicit Shared(std::function<T()> load) : state_(std::make_shared<State>()) { state_->load = std::move(load); }

  /// Throws `FatalError` if loading threw.
  const T& get() const {
    const T* value = state_->published.load(std::memory_order_acquire);
    return value != nullptr ? *value : load_once();
  }
  const T& operator*() const { return get(); }
  const T* operator->() const { return std::addressof(get()); }

 private:
  struct State {
    std::function<T()> load;
    detail::Mutex mutex;
    std::unique_ptr<const T> value MILLRACE_GUARDED_BY(mutex);
    std::atomic<const T*> published = nullptr;
  };

  const T& load_once() const {
    const detail::Lock lock(state_->mutex);
    if (!state_->value) {
      try {
        // NOLINTNEXTLINE(modernize-make-unique): that would move the resource, which may not be movable.
        state_->value.reset(new T(state_->load()));
      } catch (...) {
        throw FatalError("cannot load a shared resource: " + detail::current_exception_message());
      }
      state_->published.store(state_->value.get(), std::memory_order_release);
    }
    return *state_->value;
  }

  std::shared_ptr<State> state_;
};

/// Lets `Shared(load)` deduce its type from what `load` returns.
template <class Load>
Shared(Load) -> Shared<std::invoke_result_t<Load&>>;

}  // namespace millrace
