#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/options/flags.h"

namespace millrace::runner {

/// What would happen if a job resumed from a checkpoint.
struct ResumeReport {
  struct Step {
    std::string name;
    std::string_view outcome;  ///< "kept", "converted", "new" or "discarded".
    std::string saved_name{};  ///< It is empty unless the step has been renamed.
  };

  std::uint64_t checkpoint = 0;
  std::optional<std::string> refusal{};
  std::vector<Step> steps{};
  std::vector<std::string> warnings{};
};

/// Carries the text of a report that has a refusal, for which a program exits with a failure.
class ResumeRefused : public HelpRequested {
 public:
  using HelpRequested::HelpRequested;
};

}  // namespace millrace::runner
