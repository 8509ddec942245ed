#include "inspect/commands.h"

#include <nlohmann/json.hpp>

#include "inspect/line_output.h"
#include "inspect/report_text.h"
#include "inspect/reports.h"

namespace millrace::inspect {
namespace {

void print_report(const Json& report, Format format, std::string (*as_text)(const Json&)) {
  print(format == Format::kJson ? to_json_text(report) + "\n" : as_text(report));
}

std::vector<std::string> errors_in(const Json& items) {
  std::vector<std::string> errors;
  for (const Json& item : items) {
    if (item.contains("error")) errors.push_back(item.at("error").get<std::string>());
  }
  return errors;
}

}  // namespace

std::vector<std::string> list(const checkpoint::CheckpointPath& path, Format format) {
  const Json report = list_checkpoints(path);
  print_report(report, format, list_as_text);
  return errors_in(report.at("checkpoints"));
}

std::vector<std::string> verify(const checkpoint::CheckpointPath& path, Format format) {
  const Json report = verify_checkpoints(path);
  print_report(report, format, verify_as_text);
  return errors_in(report.at("faults"));
}

void show(const ReadOptions& options, Format format) { print_report(show_checkpoint(options), format, show_as_text); }

void largest(const ReadOptions& options, std::size_t count, Format format) {
  print_report(find_largest_keys(options, count), format, largest_as_text);
}

}  // namespace millrace::inspect
