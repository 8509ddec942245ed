// The fused plan, for people and for Graphviz.
#pragma once

#include <string>

#include "status/job_description.h"

namespace millrace::status {

std::string plan_as_text(const JobDescription& job);
std::string plan_as_dot(const JobDescription& job);

}  // namespace millrace::status
