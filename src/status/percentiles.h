#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "status/reading.h"

namespace millrace::status {

inline constexpr std::array kPercents{50, 90, 99};

struct Percentiles {
  std::int64_t count = 0;
  std::array<std::int64_t, kPercents.size()> values{};
};

// Each is empty if the distribution had no values in that time. The recent time is the last one to two minutes.
std::optional<Percentiles> percentiles_of_run(const Reading& reading, const MetricResult<DistributionResult>& metric);
std::optional<Percentiles> recent_percentiles(const Reading& reading, const MetricResult<DistributionResult>& metric);

}  // namespace millrace::status
