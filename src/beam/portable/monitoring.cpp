#include "beam/portable/monitoring.h"

#include <absl/strings/str_replace.h>

#include <algorithm>
#include <tuple>

#include "millrace/coders/compare.h"

namespace millrace::portable {
namespace {

constexpr std::string_view kSumType = "beam:metrics:sum_int64:v1";
constexpr std::string_view kDistributionType = "beam:metrics:distribution_int64:v1";
constexpr std::int64_t kNanosecondsPerMillisecond = 1'000'000;

template <class Payload>
model::MonitoringInfo& add_info(std::string_view urn, std::string_view type, const Payload& payload,
                                MonitoringInfos& infos) {
  model::MonitoringInfo& info = *infos.Add();
  info.set_urn(urn);
  info.set_type(type);
  info.set_payload(detail::encoded(payload).bytes());
  return info;
}

template <class Value>
void label(model::MonitoringInfo& info, const std::string& transform, const MetricResult<Value>& metric) {
  const std::string name_space = MetricOwner{metric.step, metric.name_space}.namespace_label();
  info.mutable_labels()->insert({{"PTRANSFORM", transform}, {"NAMESPACE", name_space}, {"NAME", metric.name}});
}

/// Returns the value of the metric that `info` is about, which is added to `results` if it is new.
template <class Value>
Value& value_in(std::vector<MetricResult<Value>>& results, const model::MonitoringInfo& info) {
  auto labels = info.labels();
  const MetricOwner owner = MetricOwner::from_labels(labels["PTRANSFORM"], labels["NAMESPACE"]);
  const std::string& name = labels["NAME"];
  const auto found = std::ranges::find_if(results, [&](const MetricResult<Value>& each) {
    return each.step == owner.step && each.name_space == owner.name_space && each.name == name;
  });
  if (found != results.end()) return found->value;
  results.push_back({owner.step, owner.name_space, name, {}});
  return results.back().value;
}

}  // namespace

MetricOwner MetricOwner::from_labels(std::string_view transform, std::string_view name_space) {
  const std::size_t sign = name_space.find('@');
  if (sign == std::string_view::npos) return {std::string(transform), std::string(name_space)};
  return {std::string(name_space.substr(sign + 1)),
          absl::StrReplaceAll(name_space.substr(0, sign), {{"%40", "@"}, {"%25", "%"}})};
}

std::string MetricOwner::namespace_label() const {
  return absl::StrReplaceAll(name_space, {{"@", "%40"}, {"%", "%25"}}) + "@" + step;
}

void add_user_metrics(const std::string& transform, const MetricResults& metrics, MonitoringInfos& infos) {
  for (const auto& counter : metrics.counters)
    label(add_info(urn::kCounter, kSumType, counter.value, infos), transform, counter);
  for (const auto& each : metrics.distributions) {
    const std::tuple payload(each.value.count, each.value.sum, each.value.min, each.value.max);
    label(add_info(urn::kDistribution, kDistributionType, payload, infos), transform, each);
  }
  for (const auto& gauge : metrics.gauges) {
    const std::tuple payload(gauge.value.nanoseconds_since_epoch / kNanosecondsPerMillisecond, gauge.value.value);
    label(add_info(urn::kGauge, "beam:metrics:latest_int64:v1", payload, infos), transform, gauge);
  }
}

void add_element_count(const std::string& collection, std::int64_t count, MonitoringInfos& infos) {
  (*add_info("beam:metric:element_count:v1", kSumType, count, infos).mutable_labels())["PCOLLECTION"] = collection;
}

// The protocol asks for the total size and the count, which are exact. Elements are measured by the block, so the least
// and the greatest size are given as the mean.
void add_byte_size(const std::string& collection, std::int64_t count, std::int64_t bytes, MonitoringInfos& infos) {
  if (count == 0) return;
  const std::tuple payload(count, bytes, bytes / count, (bytes + count - 1) / count);
  (*add_info("beam:metric:sampled_byte_size:v1", kDistributionType, payload, infos).mutable_labels())["PCOLLECTION"] =
      collection;
}

void add_progress(const std::string& transform, const WorkProgress& progress, MonitoringInfos& infos) {
  // The payload has one amount for each active element.
  const auto add = [&](std::string_view urn, double amount) {
    (*add_info(urn, "beam:metrics:progress:v1", std::vector{amount}, infos).mutable_labels())["PTRANSFORM"] = transform;
  };
  add("beam:metric:ptransform_progress:completed:v1", progress.completed);
  add("beam:metric:ptransform_progress:remaining:v1", progress.remaining);
}

void add_execution_times(const std::string& transform, const ExecutionTimes& times, MonitoringInfos& infos) {
  const auto add = [&](std::string_view urn, Duration time) {
    (*add_info(urn, kSumType, std::int64_t{time.count()}, infos).mutable_labels())["PTRANSFORM"] = transform;
  };
  add("beam:metric:pardo_execution_time:start_bundle_msecs:v1", times.start);
  add("beam:metric:pardo_execution_time:process_bundle_msecs:v1", times.process);
  add("beam:metric:pardo_execution_time:finish_bundle_msecs:v1", times.finish);
  add("beam:metric:ptransform_execution_time:total_msecs:v1", times.start + times.process + times.finish);
}

void add_read_index(const std::string& transform, std::int64_t index, MonitoringInfos& infos) {
  (*add_info("beam:metric:data_channel:read_index:v1", kSumType, index, infos).mutable_labels())["PTRANSFORM"] =
      transform;
}

MetricResults user_metrics_of(const MonitoringInfos& infos) {
  MetricResults metrics;
  for (const model::MonitoringInfo& info : infos) {
    Decoder in(info.payload());
    const auto next = [&in] { return decode<std::int64_t>(in); };
    if (info.urn() == urn::kCounter) {
      value_in(metrics.counters, info) += next();
    } else if (info.urn() == urn::kDistribution) {
      value_in(metrics.distributions, info).merge({next(), next(), next(), next()});
    } else if (info.urn() == urn::kGauge) {
      const std::int64_t time = next() * kNanosecondsPerMillisecond;
      GaugeResult& latest = value_in(metrics.gauges, info);
      if (time >= latest.nanoseconds_since_epoch) latest = {next(), time};
    }
  }
  return metrics;
}

}  // namespace millrace::portable
