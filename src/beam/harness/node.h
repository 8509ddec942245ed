#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "beam/harness/bundle.h"
#include "millrace/metrics/metrics.h"

namespace millrace::harness {

/// One transform of a descriptor, as one processor runs it. Elements pass between nodes encoded.
class Node {
 public:
  virtual ~Node() = default;

  virtual void start_bundle() {}
  virtual void receive(const Stamp& stamp, std::string_view element) = 0;
  virtual std::size_t timer_families() const { return 0; }
  virtual void receive_timers(Chunk&&) {}

  virtual void finish_bundle() {}

  virtual void clear_metrics() {}

  /// Any thread may call this.
  virtual void report(MetricResults&) const {}

  /// This is called while every node is still whole, since a step's teardown may call its host.
  virtual void close() {}
};

/// One collection of a descriptor.
struct Edge {
  void emit(const Stamp& stamp, std::string_view element) {
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    for (Node* consumer : consumers) consumer->receive(stamp, element);
  }

  std::vector<Node*> consumers;
  std::atomic<std::int64_t> count = 0;  ///< The number of elements in the present bundle.
};

/// What a node is made from: its bundle, its transform and the collections that it writes to.
struct NodeContext {
  /// The id of its main input's collection.
  const std::string& input() const {
    const auto main = transform.inputs().find(portable::kMainInput);
    return (main != transform.inputs().end() ? main : transform.inputs().begin())->second;
  }

  Edge& only_output() const { return *outputs.begin()->second; }

  Bundle& bundle;
  const std::string& id;
  const model::PTransform& transform;
  std::map<std::string, Edge*> outputs{};
};

}  // namespace millrace::harness
