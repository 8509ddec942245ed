#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace millrace::detail {

/// Of ASCII letters, whatever the locale.
std::string lower_case(std::string_view text);

/// What `job_name`, `jobName` and `job-name` have in common.
std::string canonical_name(std::string_view name);

/// `MILLRACE_JOB_NAME`, for any of those spellings.
std::string environment_variable_of(std::string_view name);

/// How many letters must be added, dropped or changed to turn one name into the other.
std::size_t slips_between(std::string_view typed, std::string_view name);

}  // namespace millrace::detail
