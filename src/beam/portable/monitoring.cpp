#include "beam/portable/monitoring.h"

#include <tuple>

#include "millrace/coders/compare.h"

namespace millrace::portable {
namespace {

constexpr std::string_view kSumType = "beam:metrics:sum_int64:v1";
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
void label(model::MonitoringInfo& info, const MetricResult<Value>& metric) {
  info.mutable_labels()->insert({{"PTRANSFORM", metric.step}, {"NAMESPACE", metric.name_space}, {"NAME", metric.name}});
}

template <class Value>
MetricResult<Value> labelled(const model::MonitoringInfo& info, Value value) {
  auto labels = info.labels();
  return {labels["PTRANSFORM"], labels["NAMESPACE"], labels["NAME"], value};
}

}  // namespace

void add_user_metrics(const MetricResults& metrics, MonitoringInfos& infos) {
  for (const auto& counter : metrics.counters) label(add_info(urn::kCounter, kSumType, counter.value, infos), counter);
  for (const auto& each : metrics.distributions) {
    const std::tuple payload(each.value.count, each.value.sum, each.value.min, each.value.max);
    label(add_info(urn::kDistribution, "beam:metrics:distribution_int64:v1", payload, infos), each);
  }
  for (const auto& gauge : metrics.gauges) {
    const std::tuple payload(gauge.value.nanoseconds_since_epoch / kNanosecondsPerMillisecond, gauge.value.value);
    label(add_info(urn::kGauge, "beam:metrics:latest_int64:v1", payload, infos), gauge);
  }
}

void add_element_count(const std::string& collection, std::int64_t count, MonitoringInfos& infos) {
  (*add_info("beam:metric:element_count:v1", kSumType, count, infos).mutable_labels())["PCOLLECTION"] = collection;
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
      metrics.counters.push_back(labelled(info, next()));
    } else if (info.urn() == urn::kDistribution) {
      metrics.distributions.push_back(labelled(info, DistributionResult{next(), next(), next(), next()}));
    } else if (info.urn() == urn::kGauge) {
      const std::int64_t time = next() * kNanosecondsPerMillisecond;
      metrics.gauges.push_back(labelled(info, GaugeResult{next(), time}));
    }
  }
  return metrics;
}

}  // namespace millrace::portable
