#pragma once

#include <string_view>

#include "org/apache/beam/model/fn_execution/v1/beam_fn_api.pb.h"
#include "org/apache/beam/model/pipeline/v1/beam_runner_api.pb.h"
#include "org/apache/beam/model/pipeline/v1/metrics.pb.h"

namespace org::apache::beam::model::job_management::v1 {}

// Short names for Beam's protocol, and the URNs that both the submitter and the worker know.
namespace millrace {

namespace model = org::apache::beam::model::pipeline::v1;
namespace fn_api = org::apache::beam::model::fn_execution::v1;
namespace job_api = org::apache::beam::model::job_management::v1;

namespace portable::urn {

inline constexpr std::string_view kParDo = "beam:transform:pardo:v1";
inline constexpr std::string_view kFlatten = "beam:transform:flatten:v1";
inline constexpr std::string_view kGroupByKey = "beam:transform:group_by_key:v1";

// These name our DoFns: a fused stage, and the two halves of a reshuffle for a runner that has none of its own.
inline constexpr std::string_view kStage = "millrace:dofn:stage:v1";
inline constexpr std::string_view kScatter = "millrace:dofn:scatter:v1";
inline constexpr std::string_view kGather = "millrace:dofn:gather:v1";

inline constexpr std::string_view kCounter = "beam:metric:user:sum_int64:v1";
inline constexpr std::string_view kDistribution = "beam:metric:user:distribution_int64:v1";
inline constexpr std::string_view kGauge = "beam:metric:user:latest_int64:v1";

}  // namespace portable::urn
}  // namespace millrace
