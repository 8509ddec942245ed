#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "millrace/transforms/par_do.h"
#include "millrace/transforms/time_grain.h"

namespace millrace {
namespace detail {

template <class T>
class BatchElementsFn {
 public:
  BatchElementsFn(std::size_t size, Duration grain) : size_(size), grain_(grain) {}

  void process(T&& element, Timestamp time, const Window& window, Output<std::vector<T>>& out) {
    const Place place(window, grain_ == Duration(0) ? Timestamp() : floor_to(time, grain_));
    if (open_.size() >= kMostOpenBatches && !open_.contains(place)) finish_bundle(out);
    Open& batch = open_[place];
    batch.earliest = std::min(batch.earliest, time);
    batch.elements.push_back(std::move(element));
    if (batch.elements.size() < size_) return;
    out.emit_in(window, batch.earliest, std::move(batch.elements));
    open_.erase(place);
  }

  void finish_bundle(Output<std::vector<T>>& out) {
    for (auto& [place, batch] : open_) out.emit_in(place.first, batch.earliest, std::move(batch.elements));
    open_.clear();
  }

 private:
  static constexpr std::size_t kMostOpenBatches = 256;

  /// A window, and the start of a slice of time.
  using Place = std::pair<Window, Timestamp>;

  struct Open {
    std::vector<T> elements;
    Timestamp earliest = kMaxTimestamp;
  };

  std::size_t size_;
  Duration grain_;
  std::map<Place, Open> open_;
};

template <class T>
auto batch_elements(std::size_t size, const TimeGrain& grain = {}) {
  return ParDo([size, grain] { return BatchElementsFn<T>(size, grain.length()); });
}

}  // namespace detail

/// Gathers each window's elements into vectors of at most `size`, for a model or a service that works in bulk. A
/// vector has the timestamp of its earliest element. It never mixes times that a later step, such as a `WindowInto`,
/// would tell apart.
inline auto BatchElements(std::size_t size, SourceLine line = SourceLine::current()) {
  return detail::Composite("BatchElements", line, [size]<class T>(const PCollection<T>& input) {
    if (size == 0) builder_of(input).refuse("the size of a batch must be at least 1");
    return detail::batch_elements<T>(size, detail::TimeGrain::after_next_step(builder_of(input))).expand(input);
  });
}

}  // namespace millrace
