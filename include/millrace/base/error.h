#pragma once

#include <source_location>
#include <stdexcept>
#include <string>

namespace millrace {

/// A place in the user's source code, which errors about a step report.
using SourceLine = std::source_location;

/// Formats the line as "file:line", as compilers print it.
std::string to_string(const SourceLine& line);

/// A pipeline that cannot be built, or a job that failed. `what()` holds every detail that is known.
class PipelineError : public std::runtime_error {
 public:
  /// The parts that the message is made of.
  struct Details {
    std::string step{};         ///< The step's full name. It is empty when no one step is at fault.
    std::string source_line{};  ///< Where the step was written.
    std::string cause{};
    std::string element{};  ///< It is empty when no element is at fault, or the element cannot be printed.
  };

  explicit PipelineError(Details details);

  const Details& details() const { return details_; }

 private:
  Details details_;
};

/// A fault that is not the current element's, such as a model that does not load. It stops the job even under
/// `with_failures()`, which would otherwise blame every element in turn.
class FatalError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A service is down or busy, and the same call may succeed later. `AsyncMap`, `LookupJoin` and `WriteInTransactions`
/// then hold the job, say so, and try again.
class ServiceUnavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

/// The message of the exception being handled. Call only inside a `catch` block.
std::string current_exception_message();

}  // namespace detail
}  // namespace millrace
