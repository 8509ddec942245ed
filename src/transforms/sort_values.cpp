#include "millrace/transforms/sort_values.h"

namespace millrace::detail {

std::shared_ptr<const std::string> spill_folder_of(graph::Builder& builder) {
  const auto folder = std::make_shared<std::string>();
  builder.before_run(
      [folder](const graph::Graph&, const graph::RunSettings& settings) { *folder = settings.temp_location; });
  return folder;
}

}  // namespace millrace::detail
