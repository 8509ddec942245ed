#pragma once

#include <string>
#include <vector>

#include "millrace/formats/schema.h"

namespace millrace::expansion {

/// A transform's settings become part of the job's graph, which a runner stores and shows. So this throws if one is
/// named like a password, is a URL that has one, or contains one of `secrets`. The message names only the setting.
void refuse_secret_settings(const detail::ValueType& type, const void* settings,
                            const std::vector<std::string>& secrets);

}  // namespace millrace::expansion
