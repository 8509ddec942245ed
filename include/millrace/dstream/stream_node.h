#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/dstream/batch_context.h"

namespace millrace::detail {

/// A stream before it is in the graph. It joins that when something first reads it, so it can be named until then, and
/// a source that leads to no output is never read.
struct StreamNode {
  /// Adds the streams that it reads from, and then itself under the application's name.
  using Expand = std::function<graph::CollectionId(const graph::Application&)>;

  StreamNode(std::shared_ptr<const BatchContext> owner, Duration interval, std::string_view kind, SourceLine line,
             Expand add_to_graph);

  void set_name(std::string name);
  graph::CollectionId collection();

  /// Refuses to combine it with a stream of another context or interval.
  void require_same_batches(const StreamNode& other) const;

  std::shared_ptr<const BatchContext> context;
  Duration slide;
  graph::Application application;
  Expand expand;
  std::optional<graph::CollectionId> expanded{};
};

/// Each refuses the transform being applied, unless it is so.
void require_whole_batches(const graph::Builder& builder, Duration length, Duration slide, Duration interval);
void require_batch_windows(const graph::Builder& builder, const graph::Windowing& before,
                           const graph::Windowing& after);

/// Refuses to run the pipeline if nothing reads these failures.
void require_reader(graph::Builder& builder, graph::CollectionId failures);

/// Gathers each batch's elements into vectors that are short enough for the memory limit.
template <class T>
class MakePartitions {
 public:
  void process(T&& element, Timestamp time, const Window& batch, MemoryBudget budget, Output<std::vector<T>>& out) {
    constexpr std::size_t kMostElements = 10'000;
    Partition& partition = open_[batch];
    const std::size_t bytes = sizeof(T) + detail::heap_size(element);
    partition.earliest = std::min(partition.earliest, time);
    partition.elements.push_back(std::move(element));
    partition.bytes += bytes;
    bytes_ += bytes;
    if (bytes_ >= budget.buffer_bytes) return finish_bundle(out);
    if (partition.elements.size() < kMostElements) return;
    bytes_ -= partition.bytes;
    out.emit_in(batch, partition.earliest, std::move(partition.elements));
    open_.erase(batch);
  }

  void finish_bundle(Output<std::vector<T>>& out) {
    for (auto& [batch, partition] : open_) out.emit_in(batch, partition.earliest, std::move(partition.elements));
    open_.clear();
    bytes_ = 0;
  }

 private:
  struct Partition {
    std::vector<T> elements;
    Timestamp earliest = kMaxTimestamp;
    std::size_t bytes = 0;
  };

  std::map<Window, Partition> open_;
  std::size_t bytes_ = 0;
};

/// Copies an element into each batch whose window holds it.
template <class T>
struct CopyToWindows {
  void process(const T& element, Timestamp time, Output<T>& out) const {
    for (Timestamp end = batch_end(time, slide); end <= time + length; end += slide)
      out.emit_at(end - Duration(1), element);
  }

  Duration length;
  Duration slide;
};

}  // namespace millrace::detail
