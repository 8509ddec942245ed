#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "beam/portable/beam.h"
#include "millrace/metrics/metrics.h"

// Metrics in Beam's form.
namespace millrace::portable {

using MonitoringInfos = google::protobuf::RepeatedPtrField<model::MonitoringInfo>;

/// How far a splittable DoFn has come with one element, in the unit of the restriction's size.
struct WorkProgress {
  double completed = 0;
  double remaining = 0;
};

/// The time that a transform has taken in each phase of a bundle.
struct ExecutionTimes {
  Duration start{};
  Duration process{};
  Duration finish{};
};

/// A metric must be labelled with the id of its transform, which for us is a whole stage, and runners drop any label
/// of our own. So the step's name goes in the label of the namespace, as NAMESPACE@STEP.
struct MetricOwner {
  static MetricOwner from_labels(std::string_view transform, std::string_view name_space);

  /// It has %40 for any @ in the namespace itself, and %25 for any %.
  std::string namespace_label() const;

  std::string step;  ///< For a metric of another SDK, this is the transform's id.
  std::string name_space;
};

void add_user_metrics(const std::string& transform, const MetricResults& metrics, MonitoringInfos& infos);
void add_element_count(const std::string& collection, std::int64_t count, MonitoringInfos& infos);
void add_byte_size(const std::string& collection, std::int64_t count, std::int64_t bytes, MonitoringInfos& infos);
void add_read_index(const std::string& transform, std::int64_t index, MonitoringInfos& infos);
void add_progress(const std::string& transform, const WorkProgress& progress, MonitoringInfos& infos);
void add_execution_times(const std::string& transform, const ExecutionTimes& times, MonitoringInfos& infos);

/// There is one entry for each step that touched a metric, even if the step ran in several transforms.
MetricResults user_metrics_of(const MonitoringInfos& infos);

}  // namespace millrace::portable
