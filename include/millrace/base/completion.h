#pragma once

#include <memory>
#include <string>
#include <utility>

namespace millrace {

/// How an asynchronous call gives its answer. Any thread may use it or a copy of it, even after the job has ended.
/// Only the first answer counts. Dropping every copy without an answer is a failure.
template <class T>
class Completion {
 public:
  using Value = T;

  /// Takes a call's answer. The step that made the call supplies it.
  class Receiver {
   public:
    virtual ~Receiver() = default;
    virtual void succeed(T value) = 0;
    virtual void fail(std::string cause, bool may_retry) = 0;
  };

  explicit Completion(std::shared_ptr<Receiver> receiver) : receiver_(std::move(receiver)) {}

  void operator()(T value) const { receiver_->succeed(std::move(value)); }

  /// The call may succeed if it is made again, as when a service is down.
  void fail(std::string cause) const { receiver_->fail(std::move(cause), true); }

  /// The element is at fault, so the call is not made again.
  void reject(std::string cause) const { receiver_->fail(std::move(cause), false); }

 private:
  std::shared_ptr<Receiver> receiver_;
};

}  // namespace millrace
