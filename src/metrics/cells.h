#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "metrics/histogram.h"
#include "millrace/base/mutex.h"
#include "millrace/metrics/metrics.h"

namespace millrace::detail {

/// The metrics of one step on one thread. Only that thread writes; any may read.
class MetricCells {
 public:
  enum class Kind : std::uint8_t { kCounter, kDistribution, kGauge };

  using Name = std::tuple<Kind, std::string, std::string>;

  /// A cell has a cache line of its own, since it is written for every element.
  struct alignas(64) Cell {
    std::atomic<std::int64_t> value = 0;  ///< The total, or a gauge's reading.
    std::atomic<std::int64_t> count = 0;
    std::atomic<std::int64_t> min = 0;
    std::atomic<std::int64_t> max = 0;
    std::atomic<std::int64_t> set_at = 0;

    // A distribution's counts in those buckets of a `Histogram` that its values span. The writer moves or resizes them
    // only under the mutex, which readers hold.
    int first_bucket = 0;
    std::vector<std::atomic<std::int64_t>> buckets{};
  };

  /// Returns the number by which this process knows a metric. A running step takes the process's lock only the first
  /// time that it asks for a name, so it may make a metric for each element or each turn.
  static std::size_t id_of(Kind kind, std::string_view name_space, std::string_view name);

  /// The cells of the step that this thread is running, or null.
  static MetricCells* current();

  Cell& cell(std::size_t id) { return id < cells_by_id_.size() && cells_by_id_[id] ? *cells_by_id_[id] : add_cell(id); }

  /// Returns a distribution's count in one bucket of a `Histogram`.
  std::atomic<std::int64_t>& bucket(Cell& cell, int bucket) {
    const auto place = static_cast<std::size_t>(bucket - cell.first_bucket);
    return place < cell.buckets.size() ? cell.buckets[place] : add_bucket(cell, bucket);
  }

  void set_parts(std::size_t reader, std::vector<PartReport> parts);

  /// Adds its metrics to those of `other`, and starts again from nothing. The caller must be the writer of both.
  void move_to(MetricCells& other);

  /// Adds one entry to `results` for each metric that any of a step's `threads` has touched, and one to
  /// `histograms` for each distribution, unless that is null.
  static void report(std::string_view step, std::span<const MetricCells* const> threads, MetricResults& results,
                     Histograms* histograms = nullptr);

 private:
  /// A reader moves between threads, so the report with the highest number is the current one.
  struct ReaderReport {
    std::uint64_t number = 0;
    std::vector<PartReport> parts{};
  };

  Cell& add_cell(std::size_t id);
  std::atomic<std::int64_t>& add_bucket(Cell& cell, int bucket);
  void move_buckets(Cell& from, Cell& to);

  // Only the writing thread uses these two.
  std::vector<Cell*> cells_by_id_;
  std::map<Name, std::size_t, std::less<>> known_ids_;

  mutable Mutex mutex_;
  std::map<std::size_t, Cell> cells_ MILLRACE_GUARDED_BY(mutex_);
  std::map<std::size_t, ReaderReport> reports_ MILLRACE_GUARDED_BY(mutex_);
};

/// Makes `cells` current on this thread for its lifetime.
class MetricScope {
 public:
  explicit MetricScope(MetricCells& cells);
  MetricScope(const MetricScope&) = delete;
  MetricScope& operator=(const MetricScope&) = delete;
  ~MetricScope();

 private:
  MetricCells* outer_;
};

}  // namespace millrace::detail
