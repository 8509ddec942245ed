#pragma once

#include <cstdint>
#include <memory>

namespace millrace {

/// Tells a waiting source that it has something to read. Copies are the same signal. Thread-safe.
class Signal {
 public:
  /// What a runner implements to hear of a notification.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void on_signal() = 0;
  };

  Signal();

  /// Wakes the sources that wait for this signal.
  void notify() const;

  /// Returns the present moment, in the order of all signals' notifications. A runner takes one before a source looks
  /// for input, so that a notification between that look and `listen` is not lost.
  static std::uint64_t moment();

  /// Tells the listener of the next notification, or returns false if there has been one since `since`.
  bool listen(std::uint64_t since, std::weak_ptr<Listener> listener) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace millrace
