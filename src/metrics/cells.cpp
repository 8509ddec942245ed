#include "metrics/cells.h"

#include <map>
#include <string>
#include <tuple>
#include <utility>

namespace millrace::detail {
namespace {

thread_local MetricCells* current_cells = nullptr;

using MetricName = std::tuple<MetricCells::Kind, std::string, std::string>;

struct Registry {
  std::mutex mutex;
  std::map<MetricName, std::size_t> ids;
  std::vector<MetricName> names;
};

// Never destroyed: metrics are often constants with static storage.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

MetricName name_of(std::size_t id) {
  const std::scoped_lock lock(registry().mutex);
  return registry().names[id];
}

}  // namespace

std::size_t MetricCells::id_of(Kind kind, std::string_view name_space, std::string_view name) {
  const std::scoped_lock lock(registry().mutex);
  const auto [entry, is_new] = registry().ids.try_emplace(MetricName(kind, name_space, name), registry().names.size());
  if (is_new) registry().names.push_back(entry->first);
  return entry->second;
}

MetricCells* MetricCells::current() { return current_cells; }

MetricCells::Cell& MetricCells::add_cell(std::size_t id) {
  const std::scoped_lock lock(mutex_);
  if (id >= cells_.size()) cells_.resize(id + 1);
  cells_[id] = std::make_unique<Cell>();
  return *cells_[id];
}

void MetricCells::set_parts(std::size_t reader, std::vector<PartReport> parts) {
  static std::atomic<std::uint64_t> reports = 0;
  const std::scoped_lock lock(mutex_);
  reports_[reader] = {++reports, std::move(parts)};
}

void MetricCells::report(std::string_view step, std::span<const MetricCells* const> threads, MetricResults& results) {
  struct Total {
    std::int64_t sum = 0;
    DistributionResult distribution;
    GaugeResult gauge;
  };
  std::map<std::size_t, Total> totals;
  std::map<std::size_t, ReaderReport> readers;
  for (const MetricCells* thread : threads) {
    const std::scoped_lock lock(thread->mutex_);
    for (const auto& [reader, each] : thread->reports_) {
      if (each.number > readers[reader].number) readers[reader] = each;
    }
    for (std::size_t id = 0; id < thread->cells_.size(); ++id) {
      const Cell* cell = thread->cells_[id].get();
      if (cell == nullptr) continue;
      Total& total = totals[id];
      __builtin_add_overflow(total.sum, cell->value.load(), &total.sum);
      total.distribution.merge({cell->count, cell->value, cell->min, cell->max});
      if (cell->set_at > total.gauge.nanoseconds_since_epoch) total.gauge = {cell->value, cell->set_at};
    }
  }
  for (const auto& [reader, each] : readers) {
    for (const PartReport& part : each.parts) results.parts.push_back({std::string(step), "", part.name, part});
  }
  for (const auto& [id, total] : totals) {
    const auto [kind, name_space, name] = name_of(id);
    if (kind == Kind::kCounter) results.counters.push_back({std::string(step), name_space, name, total.sum});
    if (kind == Kind::kGauge) results.gauges.push_back({std::string(step), name_space, name, total.gauge});
    if (kind == Kind::kDistribution) {
      results.distributions.push_back({std::string(step), name_space, name, total.distribution});
    }
  }
}

MetricScope::MetricScope(MetricCells& cells) : outer_(std::exchange(current_cells, &cells)) {}
MetricScope::~MetricScope() { current_cells = outer_; }

}  // namespace millrace::detail
