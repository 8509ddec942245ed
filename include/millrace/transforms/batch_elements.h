#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "millrace/transforms/par_do.h"

namespace millrace {
namespace detail {

template <class T>
class BatchElementsFn {
 public:
  explicit BatchElementsFn(std::size_t size) : size_(size) {}

  void process(T&& element, Timestamp time, const Window& window, Output<std::vector<T>>& out) {
    if (open_.size() >= kMostOpenWindows && !open_.contains(window)) finish_bundle(out);
    Open& batch = open_[window];
    batch.earliest = std::min(batch.earliest, time);
    batch.elements.push_back(std::move(element));
    if (batch.elements.size() < size_) return;
    out.emit_in(window, batch.earliest, std::move(batch.elements));
    open_.erase(window);
  }

  void finish_bundle(Output<std::vector<T>>& out) {
    for (auto& [window, batch] : open_) out.emit_in(window, batch.earliest, std::move(batch.elements));
    open_.clear();
  }

 private:
  static constexpr std::size_t kMostOpenWindows = 256;

  struct Open {
    std::vector<T> elements;
    Timestamp earliest = kMaxTimestamp;
  };

  std::size_t size_;
  std::map<Window, Open> open_;
};

}  // namespace detail

/// Gathers each window's elements into vectors of at most `size`, for a model or a service that works in bulk. A
/// vector has the timestamp of its earliest element.
inline auto BatchElements(std::size_t size, SourceLine line = SourceLine::current()) {
  return detail::Composite("BatchElements", line, [size]<class T>(const PCollection<T>& input) {
    if (size == 0) builder_of(input).refuse("the size of a batch must be at least 1");
    return ParDo([size] { return detail::BatchElementsFn<T>(size); }).expand(input);
  });
}

}  // namespace millrace
