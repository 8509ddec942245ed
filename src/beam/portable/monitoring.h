#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "beam/portable/beam.h"
#include "millrace/metrics/metrics.h"

// Metrics in Beam's form.
namespace millrace::portable {

using MonitoringInfos = google::protobuf::RepeatedPtrField<model::MonitoringInfo>;

void add_user_metrics(const MetricResults& metrics, MonitoringInfos& infos);
void add_element_count(const std::string& collection, std::int64_t count, MonitoringInfos& infos);
void add_read_index(const std::string& transform, std::int64_t index, MonitoringInfos& infos);

MetricResults user_metrics_of(const MonitoringInfos& infos);

}  // namespace millrace::portable
