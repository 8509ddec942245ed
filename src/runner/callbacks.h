#pragma once

#include <fmt/format.h>

#include <functional>
#include <string_view>
#include <vector>

#include "millrace/base/error.h"
#include "millrace/base/log.h"
#include "millrace/options/pipeline_options.h"

namespace millrace::runner {

using Callbacks = std::vector<std::function<void()>>;

/// Runs each, and only logs a failure, as "cannot PURPOSE: cause".
inline void run_callbacks(const Callbacks& callbacks, std::string_view purpose, const PipelineOptions& options) {
  for (const auto& callback : callbacks) {
    try {
      callback();
    } catch (...) {
      log(LogLevel::kWarning,
          options.redact(fmt::format("cannot {}: {}", purpose, detail::current_exception_message())));
    }
  }
}

}  // namespace millrace::runner
