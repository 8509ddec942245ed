#pragma once

#include <string>

#include "millrace/sdk/pipeline.h"

namespace millrace {
namespace detail {

using ReportFailure = void (*)(const SourceLine& line, const std::string& message);

/// A destructor cannot throw, and no other way fails a test in every framework.
[[noreturn]] void report_by_aborting(const SourceLine& line, const std::string& message);

#ifdef ADD_FAILURE_AT
inline void report_to_google_test(const SourceLine& line, const std::string& message) {
  ADD_FAILURE_AT(line.file_name(), static_cast<int>(line.line())) << message;
}
#define MILLRACE_REPORT_FAILURE ::millrace::detail::report_to_google_test
#else
#define MILLRACE_REPORT_FAILURE ::millrace::detail::report_by_aborting
#endif

}  // namespace detail

/// A pipeline for tests. It passes elements through their coders between steps, shuffles them and ends bundles early,
/// so that code which would break on a cluster breaks here.
///
/// Destroying one that was built but never run fails the test: through GoogleTest if that was included first, and
/// otherwise by aborting.
class TestPipeline : public Pipeline {
 public:
  explicit TestPipeline(PipelineOptions options = {}, SourceLine line = SourceLine::current(),
                        detail::ReportFailure report = MILLRACE_REPORT_FAILURE);
  ~TestPipeline();

  /// Waits for the job. Throws `PipelineError` if it fails, or an assertion fails or never ran.
  PipelineResult run();  // NOLINT(bugprone-derived-method-shadowing-base-method): it waits, as Pipeline's must not.

 private:
  SourceLine line_;
  detail::ReportFailure report_;
  int exceptions_at_start_;
  bool checked_ = false;
};

}  // namespace millrace

#undef MILLRACE_REPORT_FAILURE
