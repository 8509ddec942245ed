#include "beam/harness/bundle.h"

#include <algorithm>
#include <utility>

#include "base/machine.h"

namespace millrace::harness {
namespace {

/// A worker shares its machine with the runner and with other workers, so its default does not grow with the
/// machine. It only shrinks for a small container.
std::size_t memory_of(const portable::Program& program) {
  static const ByteSize kDefault{std::min<std::uint64_t>(MiB(512).bytes, detail::usable_memory() / 2)};
  return program.options().memory_limit.value_or(kDefault).bytes;
}

}  // namespace

Resources::Resources(const portable::Program& run, RunnerLink& to_runner)
    : program(run),
      link(to_runner),
      limits{.batch_rows = run.options().tuning.batch_size,
             .buffer_bytes = memory_of(run) / 8,
             .partial_combine_bytes = memory_of(run) / 8},
      state(memory_of(run) / 4),
      view_memory(std::make_shared<state::ViewMemory>(memory_of(run) / 4, run.graph())),
      connector_allowance(memory_of(run) / 8),
      measures_work(run.target().runner != RunnerKind::kFlink && run.target().runner != RunnerKind::kSpark) {}

Spool Resources::make_spool() const {
  const std::string& folder = program.options().temp_location;
  // A runner that we do not know may be made of Beam's Java library.
  const RunnerKind runner = program.target().runner;
  const bool reads_at_once = runner == RunnerKind::kPrism || runner == RunnerKind::kDataflow;
  return {memory_of(program) / 8, folder.find("://") == std::string::npos ? folder : "",
          reads_at_once ? &link : nullptr};
}

std::future<fn_api::StateResponse> Bundle::request_state(fn_api::StateRequest state_request) const {
  state_request.set_instruction_id(instruction);
  return resources.link.request(descriptor.state_api_service_descriptor().url(), std::move(state_request));
}

std::future<fn_api::StateResponse> Bundle::start_reading(const fn_api::StateKey& key, const std::string& page) const {
  fn_api::StateRequest get;
  *get.mutable_state_key() = key;
  get.mutable_get()->set_continuation_token(page);
  return request_state(std::move(get));
}

std::string Bundle::finish_reading(const fn_api::StateKey& key, std::future<fn_api::StateResponse> first) const {
  fn_api::StateResponse page = resources.link.await(std::move(first));
  std::string bytes = std::move(*page.mutable_get()->mutable_data());
  while (!page.get().continuation_token().empty()) {
    page = resources.link.await(start_reading(key, page.get().continuation_token()));
    bytes += page.get().data();
  }
  return bytes;
}

std::string Bundle::state_token() const {
  for (const auto& each : request.cache_tokens()) {
    if (each.has_user_state()) return each.token();
  }
  return "";
}

std::string Bundle::side_input_token(const std::string& transform, const std::string& side_input) const {
  for (const auto& each : request.cache_tokens()) {
    if (each.side_input().transform_id() == transform && each.side_input().side_input_id() == side_input)
      return each.token();
  }
  return "";
}

}  // namespace millrace::harness
