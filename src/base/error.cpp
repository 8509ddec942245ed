#include "millrace/base/error.h"

#include <fmt/format.h>

#include <new>
#include <utility>

namespace millrace {
namespace {

std::string compose(const PipelineError::Details& details) {
  std::string text;
  if (!details.step.empty()) text = fmt::format("step \"{}\" ({}): ", details.step, details.source_line);
  text += details.cause;
  if (!details.element.empty()) text += "\n  element: " + details.element;
  return text;
}

}  // namespace

std::string to_string(const SourceLine& line) {
  return line.line() == 0 ? "line unknown" : fmt::format("{}:{}", line.file_name(), line.line());
}

PipelineError::PipelineError(Details details) : std::runtime_error(compose(details)), details_(std::move(details)) {}

std::string detail::current_exception_message() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  } catch (const std::string& text) {
    return text;
  } catch (const char* text) {
    return text;
  } catch (...) {
    return "an exception that does not derive from std::exception";
  }
}

}  // namespace millrace
