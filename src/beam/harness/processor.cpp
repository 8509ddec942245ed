#include "beam/harness/processor.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "beam/harness/nodes.h"

namespace millrace::harness {

Processor::Processor(Resources& resources, std::shared_ptr<const fn_api::ProcessBundleDescriptor> descriptor)
    : descriptor_(std::move(descriptor)), bundle_{resources, *descriptor_} {
  for (const auto& [id, transform] : descriptor_->transforms()) {
    if (transform.spec().urn() == "beam:runner:source:v1") add_source(id, transform);
  }
  if (source_edge_ == nullptr) throw std::runtime_error("the runner sent a stage that has no input");
}

Processor::~Processor() {
  for (Node* node : downstream_first_) node->close();
}

void Processor::add_source(const std::string& id, const model::PTransform& transform) {
  fn_api::RemoteGrpcPort port;
  if (source_edge_ != nullptr || !port.ParseFromString(transform.spec().payload()))
    throw std::runtime_error("the runner sent a stage with a malformed input, or with several");
  source_ = id;
  source_endpoint_ = port.api_service_descriptor().url();
  source_coder_ = read_coder(*descriptor_, port.coder_id());
  const std::string& collection = transform.outputs().begin()->second;
  add_consumers_of(collection);
  source_edge_ = &edges_.at(collection);
}

void Processor::add_consumers_of(const std::string& collection) {
  const auto [edge, is_new] = edges_.try_emplace(collection);
  if (!is_new) return;
  for (const auto& [id, transform] : descriptor_->transforms()) {
    if (transform.inputs().empty()) continue;
    NodeContext context{bundle_, id, transform};
    const auto reads = [&collection](const auto& input) { return input.second == collection; };
    const auto times = transform.spec().urn() == portable::urn::kFlatten
                           ? std::count_if(transform.inputs().begin(), transform.inputs().end(), reads)
                           : static_cast<int>(context.input() == collection);
    if (times == 0) continue;
    if (!nodes_.contains(id)) {
      for (const auto& [name, output] : transform.outputs()) {
        add_consumers_of(output);
        context.outputs[name] = &edges_.at(output);
      }
      Node* const node = (nodes_[id] = make_node(context)).get();
      downstream_first_.push_back(node);
      inputs_ += node->timer_families();
    }
    edge->second.consumers.insert(edge->second.consumers.end(), static_cast<std::size_t>(times), nodes_.at(id).get());
  }
}

void Processor::prepare(const std::string& instruction, const fn_api::ProcessBundleRequest& request) {
  bundle_.instruction = instruction;
  bundle_.request = request;
  bundle_.must_yield = false;
  cursor_.reset();
  for (auto& [id, edge] : edges_) edge.count = 0;
  for (Node* node : downstream_first_) node->clear_metrics();
}

Processor::Outcome Processor::run() {
  try {
    for (Node* node : downstream_first_) node->start_bundle();
    read_input();
    for (Node* node : downstream_first_ | std::views::reverse) node->finish_bundle();
  } catch (...) {
    // It may hold writes that the runner will now undo.
    bundle_.resources.state.clear();
    runner::run_callbacks(bundle_.abort_handlers, "clean up after a bundle", bundle_.resources.program.options());
    if (bundle_.error) throw PipelineError(*bundle_.error);
    throw;
  }
  bundle_.abort_handlers.clear();
  report(*bundle_.response.mutable_monitoring_infos());
  return {std::exchange(bundle_.response, {}), std::exchange(bundle_.output, bundle_.resources.make_spool()),
          std::exchange(bundle_.finalizers, {})};
}

void Processor::read_input() {
  RunnerLink& link = bundle_.resources.link;
  link.listen(source_endpoint_);
  if (inputs_ > 1) link.listen(descriptor_->timer_api_service_descriptor().url());
  for (std::size_t open = inputs_; open > 0;) {
    Chunk chunk = link.receive(bundle_.instruction);
    open -= chunk.is_last ? 1U : 0U;
    if (chunk.timer_family.empty()) {
      read_elements(std::move(chunk));
    } else {
      Node& node = *nodes_.at(chunk.transform);
      node.receive_timers(std::move(chunk));
    }
  }
}

void Processor::read_elements(Chunk chunk) {
  const auto parse = [this](Decoder& in) {
    WindowedHeader header = decode_windowed_header(source_coder_.components.at(1), in);
    return std::pair(std::move(header), take_value(source_coder_.components.at(0), in));
  };
  elements_.feed(std::move(chunk.bytes), chunk.is_last, parse, [this](const auto& element) {
    if (!cursor_.claim_next()) return;
    const auto& [header, value] = element;
    for (const Window& window : header.windows) source_edge_->emit({header.time, window, header.pane}, value);
  });
  if (chunk.is_last) cursor_.finish();
}

void Processor::report(portable::MonitoringInfos& infos) const {
  MetricResults metrics;
  for (const Node* node : downstream_first_) node->report(metrics);
  portable::add_user_metrics(metrics, infos);
  for (const auto& [id, edge] : edges_) portable::add_element_count(id, edge.count, infos);
  portable::add_read_index(source_, cursor_.index(), infos);
}

fn_api::ProcessBundleSplitResponse Processor::split(const fn_api::ProcessBundleSplitRequest& request) {
  fn_api::ProcessBundleSplitResponse response;
  const auto desired = request.desired_splits().find(source_);
  if (desired == request.desired_splits().end()) return response;
  // The rest of the restriction in hand then comes back with the bundle's result.
  if (desired->second.fraction_of_remainder() == 0) bundle_.must_yield = true;
  if (const std::optional<std::int64_t> stop = cursor_.split(desired->second)) {
    auto& channel = *response.add_channel_splits();
    channel.set_transform_id(source_);
    channel.set_last_primary_element(*stop - 1);
    channel.set_first_residual_element(*stop);
  }
  return response;
}

}  // namespace millrace::harness
