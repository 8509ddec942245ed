#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "millrace/base/error.h"

// A worker's error reaches the submitter only as text, somewhere in a runner's stack trace.
namespace millrace::portable {

/// A protobuf string must be UTF-8, and a message need not be.
std::string as_protobuf_text(std::string_view message);

/// The message for those who read the runner's log, then its parts in a form that no runner's quoting changes.
std::string error_text(const PipelineError& error);

std::optional<PipelineError> find_error(std::string_view text);

}  // namespace millrace::portable
