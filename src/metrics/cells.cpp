#include "metrics/cells.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>

namespace millrace::detail {
namespace {

thread_local MetricCells* current_cells = nullptr;

/// Gives each metric of the process a number.
class Registry {
 public:
  std::size_t id_of(const MetricCells::Name& name) {
    const Lock lock(mutex_);
    const auto [entry, is_new] = ids_.try_emplace(name, names_.size());
    if (is_new) names_.push_back(name);
    return entry->second;
  }

  MetricCells::Name name_of(std::size_t id) {
    const Lock lock(mutex_);
    return names_[id];
  }

 private:
  Mutex mutex_;
  std::map<MetricCells::Name, std::size_t> ids_ MILLRACE_GUARDED_BY(mutex_);
  std::vector<MetricCells::Name> names_ MILLRACE_GUARDED_BY(mutex_);
};

// It is never destroyed, since metrics are often constants with static storage.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

}  // namespace

std::size_t MetricCells::id_of(Kind kind, std::string_view name_space, std::string_view name) {
  if (current_cells == nullptr) return registry().id_of(Name(kind, name_space, name));
  auto& known_ids = current_cells->known_ids_;
  if (const auto known = known_ids.find(std::tuple(kind, name_space, name)); known != known_ids.end()) {
    return known->second;
  }
  Name full_name(kind, name_space, name);
  const std::size_t id = registry().id_of(full_name);
  known_ids.emplace(std::move(full_name), id);
  return id;
}

MetricCells* MetricCells::current() { return current_cells; }

MetricCells::Cell& MetricCells::add_cell(std::size_t id) {
  const Lock lock(mutex_);
  if (id >= cells_by_id_.size()) cells_by_id_.resize(id + 1);
  cells_by_id_[id] = &cells_[id];
  return *cells_by_id_[id];
}

std::atomic<std::int64_t>& MetricCells::add_bucket(Cell& cell, int bucket) {
  // There is a margin, so that values that rise or fall steadily do not have the counts copied for each bucket.
  constexpr int kMargin = Histogram::kBucketsPerDoubling;
  const Lock lock(mutex_);
  if (cell.buckets.empty()) cell.first_bucket = bucket;
  const int first = std::min(cell.first_bucket, bucket - kMargin);
  const int end = std::max(cell.first_bucket + static_cast<int>(cell.buckets.size()), bucket + kMargin);
  std::vector<std::atomic<std::int64_t>> wider(static_cast<std::size_t>(end - first));
  auto place = static_cast<std::size_t>(cell.first_bucket - first);
  for (const std::atomic<std::int64_t>& count : cell.buckets) wider[place++] = count.load();
  cell.first_bucket = first;
  cell.buckets = std::move(wider);
  return cell.buckets[static_cast<std::size_t>(bucket - first)];
}

/// `to` is one of these cells. An asynchronous step comes here for each call, so it visits only the buckets in use.
void MetricCells::move_buckets(Cell& from, Cell& to) {
  const int last = Histogram::bucket_of(from.max);
  for (int each = Histogram::bucket_of(from.min); each <= last; ++each) {
    std::atomic<std::int64_t>& count = from.buckets[static_cast<std::size_t>(each - from.first_bucket)];
    if (count != 0) bucket(to, each) += count.exchange(0);
  }
}

void MetricCells::set_parts(std::size_t reader, std::vector<PartReport> parts) {
  static std::atomic<std::uint64_t> reports = 0;
  const Lock lock(mutex_);
  reports_[reader] = {++reports, std::move(parts)};
}

void MetricCells::move_to(MetricCells& other) {
  for (std::size_t id = 0; id < cells_by_id_.size(); ++id) {
    if (cells_by_id_[id] == nullptr) continue;
    Cell& from = *cells_by_id_[id];
    Cell& to = other.cell(id);
    const std::int64_t value = from.value.exchange(0);
    // Only a gauge has a time, and only a distribution a count.
    if (const std::int64_t set_at = from.set_at.exchange(0); set_at != 0) {
      if (set_at > to.set_at) to.value = value;
      to.set_at = std::max<std::int64_t>(to.set_at, set_at);
      continue;
    }
    to.value += value;
    const std::int64_t count = from.count.exchange(0);
    if (count == 0) continue;
    to.min = to.count == 0 ? from.min.load() : std::min(to.min.load(), from.min.load());
    to.max = to.count == 0 ? from.max.load() : std::max(to.max.load(), from.max.load());
    to.count += count;
    other.move_buckets(from, to);
  }
}

void MetricCells::report(std::string_view step, std::span<const MetricCells* const> threads, MetricResults& results,
                         Histograms* histograms) {
  struct Total {
    std::int64_t sum = 0;
    DistributionResult distribution;
    Histogram histogram;
    GaugeResult gauge;
  };
  std::map<std::size_t, Total> totals;
  std::map<std::size_t, ReaderReport> readers;
  for (const MetricCells* thread : threads) {
    const Lock lock(thread->mutex_);
    for (const auto& [reader, each] : thread->reports_) {
      if (each.number > readers[reader].number) readers[reader] = each;
    }
    for (const auto& [id, cell] : thread->cells_) {
      Total& total = totals[id];
      __builtin_add_overflow(total.sum, cell.value.load(), &total.sum);
      total.distribution.merge({cell.count, cell.value, cell.min, cell.max});
      if (cell.set_at > total.gauge.nanoseconds_since_epoch) total.gauge = {cell.value, cell.set_at};
      if (histograms == nullptr) continue;
      int bucket = cell.first_bucket;
      for (const std::atomic<std::int64_t>& count : cell.buckets) total.histogram.add(bucket++, count);
    }
  }
  for (const auto& [reader, each] : readers) {
    for (const PartReport& part : each.parts) results.parts.push_back({std::string(step), "", part.name, part});
  }
  for (auto& [id, total] : totals) {
    const auto [kind, name_space, name] = registry().name_of(id);
    if (kind == Kind::kCounter) results.counters.push_back({std::string(step), name_space, name, total.sum});
    if (kind == Kind::kGauge) results.gauges.push_back({std::string(step), name_space, name, total.gauge});
    if (kind == Kind::kDistribution) {
      results.distributions.push_back({std::string(step), name_space, name, total.distribution});
      if (histograms != nullptr) (*histograms)[{std::string(step), name_space, name}] = std::move(total.histogram);
    }
  }
}

MetricScope::MetricScope(MetricCells& cells) : outer_(std::exchange(current_cells, &cells)) {}
MetricScope::~MetricScope() { current_cells = outer_; }

}  // namespace millrace::detail
