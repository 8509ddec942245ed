#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "fs/concurrent_calls.h"
#include "millrace/sdk/output.h"

namespace millrace::detail {

/// The output of a DoFn whose elements each take some calls to a file system. Where those wait for a network, the
/// elements of a bundle are made together, and emitted at its end.
template <class T>
class OverlappedOutput {
 public:
  /// With `holds_back`, the elements wait for the bundle's end even if they are made one at a time.
  explicit OverlappedOutput(std::size_t at_once, bool holds_back = false)
      : overlaps_(at_once > 1 || holds_back), calls_(std::make_unique<ConcurrentCalls>(at_once)) {}

  /// `stamp` is that of the current input. `make` must own what it uses.
  void add(std::function<T()> make, const Stamp& stamp, Output<T>& out) {
    if (!overlaps_) return out.emit(make());
    T& element = pending_.emplace_back(stamp, T()).second;
    calls_->start([&element, make = std::move(make)] { element = make(); });
  }

  void finish_bundle(Output<T>& out) {
    calls_->wait();
    for (auto& [stamp, element] : std::exchange(pending_, {})) out.emit_in(stamp, std::move(element));
  }

 private:
  bool overlaps_;
  std::deque<std::pair<Stamp, T>> pending_;  // A deque leaves its elements in place as it grows.
  std::unique_ptr<ConcurrentCalls> calls_;   // It comes last, since its threads write to `pending_`.
};

}  // namespace millrace::detail
