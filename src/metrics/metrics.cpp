#include "millrace/metrics/metrics.h"

#include <algorithm>
#include <chrono>

#include "metrics/cells.h"

namespace millrace {
namespace {

using detail::MetricCells;
constexpr auto kRelaxed = std::memory_order_relaxed;

// A cell has one writer, so it needs no locked instruction. Totals wrap, as Beam's do.
void add(std::atomic<std::int64_t>& total, std::int64_t amount) {
  std::int64_t sum = 0;
  __builtin_add_overflow(total.load(kRelaxed), amount, &sum);
  total.store(sum, kRelaxed);
}

template <class Value, class Visit>
void for_each_named(const std::vector<MetricResult<Value>>& results, std::string_view name_space, std::string_view name,
                    const Visit& visit) {
  for (const MetricResult<Value>& result : results) {
    if (result.name_space == name_space && result.name == name) visit(result.value);
  }
}

}  // namespace

Counter::Counter(std::string_view name_space, std::string_view name)
    : id_(MetricCells::id_of(MetricCells::Kind::kCounter, name_space, name)) {}

Distribution::Distribution(std::string_view name_space, std::string_view name)
    : id_(MetricCells::id_of(MetricCells::Kind::kDistribution, name_space, name)) {}

Gauge::Gauge(std::string_view name_space, std::string_view name)
    : id_(MetricCells::id_of(MetricCells::Kind::kGauge, name_space, name)) {}

void Counter::inc(std::int64_t amount) const {
  if (MetricCells* cells = MetricCells::current()) add(cells->cell(id_).value, amount);
}

void Distribution::update(std::int64_t value) const {
  MetricCells* cells = MetricCells::current();
  if (cells == nullptr) return;
  MetricCells::Cell& cell = cells->cell(id_);
  const bool is_first = cell.count.load(kRelaxed) == 0;
  if (is_first || value < cell.min.load(kRelaxed)) cell.min.store(value, kRelaxed);
  if (is_first || value > cell.max.load(kRelaxed)) cell.max.store(value, kRelaxed);
  add(cell.value, value);
  add(cell.count, 1);
  add(cells->bucket(cell, detail::Histogram::bucket_of(value)), 1);
}

void Gauge::set(std::int64_t value) const {
  MetricCells* cells = MetricCells::current();
  if (cells == nullptr) return;
  MetricCells::Cell& cell = cells->cell(id_);
  cell.value.store(value, kRelaxed);
  cell.set_at.store(std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count(), kRelaxed);
}

void report_parts(std::size_t reader, std::vector<PartReport> parts) {
  if (MetricCells* cells = MetricCells::current()) cells->set_parts(reader, std::move(parts));
}

void DistributionResult::merge(const DistributionResult& other) {
  if (other.count == 0) return;
  min = count == 0 ? other.min : std::min(min, other.min);
  max = count == 0 ? other.max : std::max(max, other.max);
  count += other.count;
  __builtin_add_overflow(sum, other.sum, &sum);
}

std::int64_t MetricResults::counter(std::string_view name_space, std::string_view name) const {
  std::int64_t total = 0;
  for_each_named(counters, name_space, name, [&](std::int64_t value) { __builtin_add_overflow(total, value, &total); });
  return total;
}

DistributionResult MetricResults::distribution(std::string_view name_space, std::string_view name) const {
  DistributionResult total;
  for_each_named(distributions, name_space, name, [&](const DistributionResult& value) { total.merge(value); });
  return total;
}

std::optional<std::int64_t> MetricResults::gauge(std::string_view name_space, std::string_view name) const {
  std::optional<GaugeResult> latest;
  for_each_named(gauges, name_space, name, [&](const GaugeResult& value) {
    if (!latest || value.nanoseconds_since_epoch > latest->nanoseconds_since_epoch) latest = value;
  });
  return latest ? std::optional(latest->value) : std::nullopt;
}

}  // namespace millrace
