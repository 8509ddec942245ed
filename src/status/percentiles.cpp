#include "status/percentiles.h"

#include <algorithm>

namespace millrace::status {
namespace {

detail::Histogram histogram_of(const detail::Histograms& all, const MetricResult<DistributionResult>& metric) {
  const auto found = all.find({metric.step, metric.name_space, metric.name});
  return found == all.end() ? detail::Histogram() : found->second;
}

std::optional<Percentiles> percentiles_of(const detail::Histogram& histogram, const DistributionResult& all) {
  if (histogram.count() == 0 || all.count == 0) return std::nullopt;
  Percentiles percentiles{.count = histogram.count()};
  // The middle of a bucket may lie beyond the values in it, and the extremes are known exactly.
  for (std::size_t i = 0; i < kPercents.size(); ++i)
    percentiles.values[i] = std::max(all.min, std::min(histogram.percentile(kPercents[i]), all.max));
  return percentiles;
}

}  // namespace

std::optional<Percentiles> percentiles_of_run(const Reading& reading, const MetricResult<DistributionResult>& metric) {
  return percentiles_of(histogram_of(reading.now.histograms, metric), metric.value);
}

std::optional<Percentiles> recent_percentiles(const Reading& reading, const MetricResult<DistributionResult>& metric) {
  detail::Histogram histogram = histogram_of(reading.now.histograms, metric);
  if (reading.past.histograms) histogram.subtract(histogram_of(*reading.past.histograms, metric));
  return percentiles_of(histogram, metric.value);
}

}  // namespace millrace::status
