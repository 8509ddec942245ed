#pragma once

#include <cstddef>
#include <cstdint>

#include "millrace/stage/operator.h"

namespace millrace::stage {

/// Slows a splittable step down without blocking a worker, by limiting what each call may emit and putting calls off.
/// Thread-safe.
class SourceThrottle {
 public:
  struct Grant {
    std::size_t rows = SIZE_MAX;  ///< With none, the function is not called.
    Duration pause{};             ///< The least time until the restriction's next call.
  };

  virtual ~SourceThrottle() = default;

  virtual Grant begin_turn(bool is_last_turn) = 0;

  /// A function that does not heed its tracker may have emitted more than it was granted.
  virtual void end_turn(const Grant& grant, std::size_t emitted) = 0;
};

/// One call of a splittable step. It does nothing unless the step has a throttle.
class ThrottledTurn final : private YieldSignal::Quota {
 public:
  explicit ThrottledTurn(const Operator& source);
  ThrottledTurn(const ThrottledTurn&) = delete;
  ThrottledTurn& operator=(const ThrottledTurn&) = delete;
  ~ThrottledTurn() override;

  bool is_denied() const { return grant_.rows == 0; }

  /// When the rest of the restriction should run, given when the function would like it to.
  Resumption delayed(const Resumption& wanted) const;

 private:
  std::size_t left() const override;
  std::size_t emitted() const;

  const Operator& source_;
  SourceThrottle* throttle_;
  SourceThrottle::Grant grant_;
  std::size_t emitted_before_ = 0;
};

}  // namespace millrace::stage
