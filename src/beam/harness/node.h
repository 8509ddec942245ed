#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "beam/harness/active_restriction.h"
#include "beam/harness/bundle.h"
#include "beam/harness/stopwatch.h"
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

  /// How many of our elements are packed in one of the runner's, as this node would read it.
  virtual std::size_t count_within(std::string_view) const { return 1; }

  /// Its progress with the element in hand, if it runs a splittable DoFn. Any thread may call this.
  virtual std::optional<portable::WorkProgress> progress() const { return std::nullopt; }

  /// What to cut in order to split the element that it is given, if that is a restriction. Any thread may call this.
  virtual ActiveRestriction* active_restriction() { return nullptr; }

  /// This is called while every node is still whole, since a step's teardown may call its host.
  virtual void close() {}
};

/// A count that one thread writes and any may read, which spares it the cost of an atomic addition.
class Tally {
 public:
  void add(std::size_t amount) { total_.store(total() + static_cast<std::int64_t>(amount), std::memory_order_relaxed); }
  void reset() { total_ = 0; }
  std::int64_t total() const { return total_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::int64_t> total_ = 0;
};

/// One collection of a descriptor.
struct Edge {
  void emit(const Stamp& stamp, std::string_view element) {
    emitted.add(consumers.empty() ? 1 : consumers.front()->count_within(element));
    bytes.add(element.size());
    for (Node* consumer : consumers) {
      const Stopwatch::Scope timed(stopwatch, consumer, Stopwatch::Phase::kProcess);
      consumer->receive(stamp, element);
    }
  }

  /// The number of our own elements, if a stage at either end has counted them, and otherwise of the runner's.
  std::int64_t count() const { return std::max(written.total(), emitted.total()); }

  void clear_counts() {
    for (Tally* tally : {&written, &emitted, &bytes}) tally->reset();
  }

  /// An element that several nodes are given cannot be split for just one of them.
  ActiveRestriction* active_restriction() const {
    return consumers.size() == 1 ? consumers.front()->active_restriction() : nullptr;
  }

  std::vector<Node*> consumers;
  Stopwatch* stopwatch = nullptr;  ///< It is null if the runner has no use for times.

  // These count the present bundle.
  Tally written;  ///< What a stage has given to its exit, which then packs it.
  Tally emitted;  ///< What has passed, as its first consumer counts it.
  Tally bytes;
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
