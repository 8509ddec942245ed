#include "millrace/stage/source_throttle.h"

#include <algorithm>

namespace millrace::stage {

ThrottledTurn::ThrottledTurn(const Operator& source)
    : source_(source), throttle_(source.step().as<graph::ParDo>().throttle.get()) {
  if (throttle_ == nullptr) return;
  grant_ = throttle_->begin_turn(source_.host().checkpoint_info().is_last_turn);
  emitted_before_ = emitted();
  source_.host().yield_signal().set_quota(this);
}

ThrottledTurn::~ThrottledTurn() {
  if (throttle_ == nullptr) return;
  source_.host().yield_signal().set_quota(nullptr);
  throttle_->end_turn(grant_, emitted());
}

Resumption ThrottledTurn::delayed(const Resumption& wanted) const {
  if (grant_.pause == Duration(0)) return wanted;
  // A signal would cut the pause short, and without its signal the function's own delay could be far too long.
  return {wanted.signal ? grant_.pause : std::max(wanted.delay, grant_.pause)};
}

std::size_t ThrottledTurn::left() const { return grant_.rows - std::min(grant_.rows, emitted()); }

std::size_t ThrottledTurn::emitted() const {
  std::size_t total = 0;
  for (const Outlet* output : source_.outputs()) total += output->emitted();
  return total - emitted_before_;
}

}  // namespace millrace::stage
