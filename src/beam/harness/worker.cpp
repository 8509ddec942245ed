#include "beam/harness/worker.h"

#include <google/protobuf/util/time_util.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/environment.h"
#include "beam/harness/dispatcher.h"
#include "beam/harness/grpc_link.h"
#include "beam/portable/error_text.h"
#include "beam/portable/launch.h"
#include "beam/portable/stream.h"
#include "beam/portable/threads.h"
#include "millrace/base/log.h"
#include "org/apache/beam/model/fn_execution/v1/beam_fn_api.grpc.pb.h"

namespace millrace::harness {
namespace {

/// While it lives, the process's log goes to the runner too.
class LogForwarder {
 public:
  explicit LogForwarder(const portable::WorkerAddress& address)
      : stream_(address.logging, address.id, &fn_api::BeamFnLogging::Stub::Logging),
        former_(set_log_sink([this](LogLevel level, std::string_view message) { forward(level, message); })) {}
  LogForwarder(const LogForwarder&) = delete;
  LogForwarder& operator=(const LogForwarder&) = delete;
  ~LogForwarder() {
    set_log_sink(former_);
    stream_.finish_writing();
  }

 private:
  void forward(LogLevel level, std::string_view message) {
    using Severity = fn_api::LogEntry::Severity;
    if (former_) former_(level, message);
    fn_api::LogEntry::List list;
    fn_api::LogEntry& entry = *list.add_log_entries();
    entry.set_severity(level == LogLevel::kInfo ? Severity::INFO
                                                : (level == LogLevel::kWarning ? Severity::WARN : Severity::ERROR));
    *entry.mutable_timestamp() = google::protobuf::util::TimeUtil::GetCurrentTime();
    entry.set_message(portable::as_protobuf_text(message));
    stream_.write(list);
  }

  portable::Stream<fn_api::LogEntry::List, fn_api::LogControl> stream_;
  LogSink former_;
};

}  // namespace

void run_worker(const portable::Program& program, const portable::WorkerAddress& address, const std::stop_token& stop) {
  portable::Stream control(address.control, address.id, &fn_api::BeamFnControl::Stub::Control);
  const std::stop_callback on_stop(stop, [&control] { control.cancel(); });
  GrpcLink link(address.id);
  Dispatcher dispatcher(program, link, [&](const std::string& id) {
    fn_api::GetProcessBundleDescriptorRequest request;
    request.set_process_bundle_descriptor_id(id);
    fn_api::ProcessBundleDescriptor descriptor;
    portable::require_ok(
        fn_api::BeamFnControl::Stub(control.channel())
            .GetProcessBundleDescriptor(portable::worker_context(address.id).get(), request, &descriptor),
        "fetch a stage from the runner");
    return descriptor;
  });

  portable::Threads bundles;
  for (fn_api::InstructionRequest request; control.read(request);) {
    const auto answer = [&control, &dispatcher, request] {
      dispatcher.answer(request, [&control](const auto& response) { control.write(response); });
    };
    if (Dispatcher::may_block(request)) {
      bundles.start(answer);
    } else {
      answer();
    }
  }
  dispatcher.stop();
  link.close();
}

void become_worker_if_asked(const portable::Program& program) {
  const portable::WorkerAddress address{.id = detail::environment_variable(portable::kWorkerIdVariable),
                                        .control = detail::environment_variable(portable::kControlVariable),
                                        .logging = detail::environment_variable(portable::kLoggingVariable)};
  if (address.control.empty()) return;
  // `run_main` catches these for a submitter.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, SIG_DFL);
  std::fputs(portable::kWorkerIsReady.data(), stderr);
  {
    const LogForwarder forwarder(address);
    run_worker(program, address, {});
  }
  std::fflush(nullptr);
  std::_Exit(0);
}

}  // namespace millrace::harness
