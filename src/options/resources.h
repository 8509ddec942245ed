#pragma once

#include <cstddef>

#include "millrace/options/pipeline_options.h"

// What an embedded job may use: what its options say, or else what its machine and its container allow.
namespace millrace::detail {

std::size_t memory_limit_of(const PipelineOptions& options);
std::size_t workers_of(const PipelineOptions& options);

}  // namespace millrace::detail
