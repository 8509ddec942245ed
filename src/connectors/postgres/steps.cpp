#include "connectors/postgres/steps.h"

#include <fmt/format.h>

#include <utility>

#include "millrace/base/log.h"

namespace millrace::postgres {

void require_connections(std::size_t count) {
  constexpr std::size_t kMostConnections = 1'000;
  if (count == 0 || count > kMostConnections)
    throw std::invalid_argument(fmt::format("the connections must be from 1 to {}", kMostConnections));
}

void check_before_run(graph::Builder& builder, const Address& address, std::function<void(Session&)> check) {
  const graph::Application application = builder.application();
  builder.before_run([=, check = std::move(check)](const graph::Graph&, const graph::RunSettings& run) {
    if (!run.is_embedded) return;
    constexpr std::string_view kSequel = "the job starts all the same, and will wait for it";
    try {
      Session session(address, {.deadline = SteadyClock::now() + std::chrono::seconds(5)});
      check(session);
    } catch (const ServiceUnavailable& error) {
      log(LogLevel::kWarning, fmt::format("{}; {}", error.what(), kSequel));
    } catch (const Interrupted&) {
      log(LogLevel::kWarning, fmt::format("{} is slow to answer; {}", address.name(), kSequel));
    } catch (const FatalError& error) {
      throw PipelineError({application.name, to_string(application.line), error.what()});
    }
  });
}

}  // namespace millrace::postgres
