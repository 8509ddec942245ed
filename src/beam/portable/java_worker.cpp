#include "beam/portable/java_worker.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <stdexcept>

#include "beam/portable/subprocess.h"

namespace millrace::portable {

std::vector<std::string> java_command(const std::string& class_path) {
  // Beam measures what it caches, and Avro and Arrow manage memory, by reaching into these packages.
  return {"java",
          "--add-opens=java.base/java.lang=ALL-UNNAMED",
          "--add-opens=java.base/java.util=ALL-UNNAMED",
          "--add-opens=java.base/java.nio=ALL-UNNAMED",
          "-cp",
          class_path};
}

void run_java_worker(const WorkerAddress& address, const google::protobuf::Struct& options,
                     const std::string& class_path, const std::stop_token& stop) {
  std::string json;
  if (!google::protobuf::util::MessageToJsonString(options, &json).ok())
    throw std::runtime_error("the runner's options are malformed");
  Subprocess::Command command{.arguments = java_command(class_path), .joins_output = true};
  command.arguments.emplace_back("org.apache.beam.fn.harness.FnHarness");
  command.variables = {"HARNESS_ID=" + address.id, "PIPELINE_OPTIONS=" + json,
                       fmt::format("CONTROL_API_SERVICE_DESCRIPTOR=url: {:?}", address.control),
                       fmt::format("LOGGING_API_SERVICE_DESCRIPTOR=url: {:?}", address.logging)};

  Subprocess worker(command);
  std::string said;
  {
    const std::stop_callback on_stop(stop, [&worker] { worker.interrupt(); });
    said = worker.read_last_lines();
  }
  const std::string failure = worker.wait();
  if (!failure.empty() && !stop.stop_requested())
    throw std::runtime_error(fmt::format("Java's worker {}, saying: {}", failure, said));
}

}  // namespace millrace::portable
