#include "millrace/expansion/expansion_service.h"

#include <fmt/format.h>
#include <grpcpp/server_builder.h>

#include <cstdio>
#include <stdexcept>

#include "beam/expansion/crossing.h"
#include "beam/expansion/expander.h"
#include "beam/harness/worker.h"
#include "millrace/base/log.h"

namespace millrace {
namespace {

struct ServiceOptions {
  std::string host = "127.0.0.1";
  std::uint16_t port = 8097;
  bool until_input_ends = false;
  std::string use{};

  void declare(Flags& flags) {
    flags.add("host", host, "The address to listen on; anyone who can reach it can run the transforms");
    flags.add("port", port, "The port to listen on, or 0 for any that is free");
    flags.add("until_input_ends", until_input_ends, "End when standard input does, as when the parent process has");
    flags.add(expansion::kUseOption, use, "Only a worker is given this");
  }
};

void serve(const expansion::Catalog& catalog, const PipelineOptions& options) {
  const auto& own = options.as<ServiceOptions>();
  options.cluster.validate(RunnerKind::kPortable);
  expansion::ServedFiles files;
  expansion::Expander expander(catalog, options, files);
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(-1);
  builder.AddListeningPort(fmt::format("{}:{}", own.host, own.port), grpc::InsecureServerCredentials(), &port);
  builder.RegisterService(&files).RegisterService(&expander);
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (!server) throw std::runtime_error(fmt::format("cannot listen on {}:{}; give another --port", own.host, own.port));
  fmt::print("listening on {}:{}\n", own.host, port);
  std::fflush(stdout);

  if (!own.until_input_ends) server->Wait();
  while (std::getchar() != EOF) {
  }
  server->Shutdown(std::chrono::system_clock::now());
}

}  // namespace

void ExpansionService::add_untyped(const std::string& name, detail::ServedTransform transform) {
  const auto refuse = [&name, line = transform.line](std::string cause) {
    throw PipelineError({.step = name, .source_line = to_string(line), .cause = std::move(cause)});
  };
  if (transforms_.contains(name)) refuse("another transform has this name already");
  try {
    expansion::settings_schema(transform);
    if (transform.output) expansion::coder_of(*transform.output);
  } catch (const rows::BadValue& bad) {
    refuse(bad.describe("field"));
  }
  transforms_.emplace(name, std::move(transform));
}

int ExpansionService::run_main(int argc, const char* const* argv) const {
  constexpr int kUsageStatus = 2;
  try {
    PipelineOptions options = PipelineOptions::from_args<ServiceOptions>(argc, argv);
    // It is the caller that submits the job, so this is never reached. Naming one says that there is no launcher.
    options.cluster.job_endpoint = "caller:0";
    options.monitor.configure_log();
    const std::string& use = options.as<ServiceOptions>().use;
    if (!use.empty()) {
      harness::become_worker_if_asked(expansion::build_program(expansion::read_use_option(use), transforms_, options));
      throw OptionsError(fmt::format("--{} is only for workers", expansion::kUseOption));
    }
    serve(transforms_, options);
    return 0;
  } catch (const HelpRequested& help) {
    std::fputs(help.what(), stdout);
    return 0;
  } catch (const OptionsError& error) {
    log(LogLevel::kError, error.what());
    return kUsageStatus;
  } catch (...) {
    log(LogLevel::kError, detail::current_exception_message());
    return 1;
  }
}

}  // namespace millrace
