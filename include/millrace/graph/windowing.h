#pragma once

#include <memory>
#include <string>

#include "millrace/base/time.h"

namespace millrace::graph {

/// Places each element in a window by its timestamp.
class WindowFn {
 public:
  virtual ~WindowFn() = default;
  virtual Window assign(Timestamp time) const = 0;

  /// Two functions with one description assign alike.
  virtual std::string describe() const = 0;
};

/// How a collection is divided in event time.
struct Windowing {
  std::shared_ptr<const WindowFn> window_fn{};  ///< Null for the global window.

  bool is_global() const { return window_fn == nullptr; }
  std::string describe() const { return is_global() ? "the global window" : window_fn->describe(); }
};

}  // namespace millrace::graph
