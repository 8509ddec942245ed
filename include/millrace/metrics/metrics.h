#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/base/time.h"

// A metric is a cheap handle: make it once, as a member or a constant, and update it from any function that a pipeline
// calls. The update counts towards the running step, and does nothing on a thread that is not running one.
namespace millrace {

/// Counts something, over all workers. Make it once, and update it from any function that a pipeline calls.
class Counter {
 public:
  Counter(std::string_view name_space, std::string_view name);
  void inc(std::int64_t amount = 1) const;
  void dec(std::int64_t amount = 1) const { inc(-amount); }

 private:
  std::size_t id_;
};

/// Sums up many values, such as sizes or delays. It is made and updated as a `Counter` is.
class Distribution {
 public:
  Distribution(std::string_view name_space, std::string_view name);
  void update(std::int64_t value) const;

 private:
  std::size_t id_;
};

/// Keeps the latest value that it was set to. It is made and updated as a `Counter` is.
class Gauge {
 public:
  Gauge(std::string_view name_space, std::string_view name);
  void set(std::int64_t value) const;

 private:
  std::size_t id_;
};

/// How a source is doing with one of its partitions, shards or files, for the status page and for stall warnings.
struct PartReport {
  std::string name{};
  std::optional<Duration> time_behind{};
  std::optional<std::int64_t> records_behind{};
  std::optional<std::int64_t> bytes_behind{};
  std::optional<Timestamp> holds_watermark_at{};  ///< It is set for the part that holds its reader's watermark.
  std::string reason{};  ///< Says why the part holds it, as a clause, unless the part merely has a backlog.
};

/// Replaces what one of the running step's readers last reported. `ReaderTurn` calls it for a partitioned source.
void report_parts(std::size_t reader, std::vector<PartReport> parts);

/// What a `Distribution` has been given.
struct DistributionResult {
  std::int64_t count = 0;
  std::int64_t sum = 0;
  std::int64_t min = 0;
  std::int64_t max = 0;

  double mean() const { return count == 0 ? 0 : static_cast<double>(sum) / static_cast<double>(count); }
  void merge(const DistributionResult& other);

  friend bool operator==(const DistributionResult&, const DistributionResult&) = default;
};

/// The latest value of a `Gauge`.
struct GaugeResult {
  std::int64_t value = 0;
  std::int64_t nanoseconds_since_epoch = 0;  ///< When it was set.
};

/// One metric's value in one step.
template <class Value>
struct MetricResult {
  std::string step;
  std::string name_space;
  std::string name;
  Value value;
};

/// A job's metrics at one moment, with one entry for each step that touched a metric.
struct MetricResults {
  std::vector<MetricResult<std::int64_t>> counters{};
  std::vector<MetricResult<DistributionResult>> distributions{};
  std::vector<MetricResult<GaugeResult>> gauges{};
  std::vector<MetricResult<PartReport>> parts{};

  // Each of these combines the metric over all steps.
  std::int64_t counter(std::string_view name_space, std::string_view name) const;
  DistributionResult distribution(std::string_view name_space, std::string_view name) const;
  std::optional<std::int64_t> gauge(std::string_view name_space, std::string_view name) const;
};

}  // namespace millrace
