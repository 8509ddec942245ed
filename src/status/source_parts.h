#pragma once

#include <optional>
#include <string>
#include <vector>

#include "status/job_description.h"

// What sources have reported of their partitions, shards and files, without the values of secret options.
namespace millrace::status {

struct SourcePart {
  std::string step;
  std::string name;
  std::optional<runner::Seconds> time_behind{};
  std::optional<std::int64_t> records_behind{};
  std::optional<std::int64_t> bytes_behind{};
};

/// The parts that are furthest behind come first.
std::vector<SourcePart> source_parts(const JobDescription& job, const MetricResults& metrics);

/// The part that, by the step's account, holds its watermark at this time.
std::optional<PartReport> part_that_holds(const JobDescription& job, const MetricResults& metrics, graph::StepId step,
                                          Timestamp watermark);

}  // namespace millrace::status
