#include "beam/expansion/java_service.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>
#include <stdexcept>

#include "base/descriptor.h"
#include "base/process_name.h"
#include "beam/portable/java_worker.h"
#include "beam/portable/rpc.h"
#include "java_service_source.h"

namespace millrace::expansion {
namespace {

/// Java's error is a stack trace. This keeps the messages of the exception and of its causes.
std::string without_stack(const std::string& trace) {
  std::vector<std::string_view> lines = absl::StrSplit(trace, '\n', absl::SkipEmpty());
  std::erase_if(lines, [](std::string_view line) { return line.starts_with("\tat ") || line.starts_with("\t..."); });
  return fmt::to_string(fmt::join(lines, "\n  "));
}

std::string await_port(portable::Subprocess& java) {
  constexpr std::string_view kAnnouncement = "listening on port ";
  constexpr std::size_t kMostShown = 400;
  std::string said;
  for (std::string line; !(line = java.read_line()).empty(); said += line) {
    if (line.starts_with(kAnnouncement))
      return std::string(absl::StripAsciiWhitespace(line.substr(kAnnouncement.size())));
  }
  throw std::runtime_error(fmt::format(
      "Java's expansion service cannot start. It needs a JDK of version 17 or later on the PATH, and Beam 2.77's "
      "beam-sdks-java-expansion-service on the class path. It said: {}",
      said.substr(0, kMostShown)));
}

}  // namespace

JavaService::JavaService(const std::string& class_path) : token_(detail::random_token() + detail::random_token()) {
  const std::string source =
      std::filesystem::temp_directory_path() / fmt::format("millrace-{}.java", detail::random_token());
  detail::Descriptor(::open(source.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR), "create", source)
      .append(kJavaServiceSource);
  const absl::Cleanup remove_source = [&source] { std::remove(source.c_str()); };

  portable::Subprocess::Command command{.arguments = portable::java_command(class_path),
                                        .variables = {"EXPANSION_TOKEN=" + token_}};
  // It answers two calls, so a quick start matters more than its best speed.
  command.arguments.insert(command.arguments.end(), {"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", source});
  stub_ = api::ExpansionService::NewStub(portable::open_channel("127.0.0.1:" + await_port(process_.emplace(command))));
}

std::unique_ptr<grpc::ClientContext> JavaService::context() const {
  auto context = std::make_unique<grpc::ClientContext>();
  context->AddMetadata("token", token_);
  return context;
}

api::SchemaTransformConfig JavaService::describe(const std::string& identifier) const {
  api::DiscoverSchemaTransformResponse response;
  portable::require_ok(stub_->DiscoverSchemaTransform(context().get(), {}, &response), "list Java's transforms");
  if (!response.error().empty()) throw std::runtime_error(without_stack(response.error()));
  const auto& configs = response.schema_transform_configs();
  if (configs.contains(identifier)) return configs.at(identifier);
  std::set<std::string> known;
  for (const auto& [name, config] : configs) known.insert(name);
  throw std::runtime_error(
      fmt::format("the class path has no transform named {:?}; it has\n  {}", identifier, fmt::join(known, "\n  ")));
}

api::ExpansionResponse JavaService::expand(const api::ExpansionRequest& request) const {
  api::ExpansionResponse response;
  portable::require_ok(stub_->Expand(context().get(), request, &response), "expand Java's transform");
  if (!response.error().empty()) throw std::runtime_error("Java refuses it: " + without_stack(response.error()));
  return response;
}

}  // namespace millrace::expansion
