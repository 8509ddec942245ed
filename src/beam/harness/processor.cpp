#include "beam/harness/processor.h"

#include <algorithm>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "beam/harness/nodes.h"
#include "beam/harness/splittable_nodes.h"

namespace millrace::harness {

Processor::Processor(Resources& resources, std::shared_ptr<const fn_api::ProcessBundleDescriptor> descriptor)
    : descriptor_(std::move(descriptor)), bundle_{resources, *descriptor_} {
  if (resources.measures_work) stopwatch_ = std::make_unique<Stopwatch>();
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
  edge->second.stopwatch = stopwatch_.get();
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
      std::unique_ptr<Node> node = make_splittable_node(context);
      if (!node) node = make_node(context);
      downstream_first_.push_back(node.get());
      inputs_ += node->timer_families();
      nodes_[id] = std::move(node);
    }
    edge->second.consumers.insert(edge->second.consumers.end(), static_cast<std::size_t>(times), nodes_.at(id).get());
  }
}

void Processor::prepare(const std::string& instruction, const fn_api::ProcessBundleRequest& request) {
  const detail::Lock lock(split_mutex_);
  bundle_.instruction = instruction;
  bundle_.request = request;
  bundle_.must_yield = false;
  cursor_.reset();
  if (stopwatch_) stopwatch_->reset();
  for (auto& [id, edge] : edges_) edge.clear_counts();
  for (Node* node : downstream_first_) node->clear_metrics();
}

Processor::Outcome Processor::run() {
  try {
    for (Node* node : downstream_first_) {
      const Stopwatch::Scope timed(stopwatch_.get(), node, Stopwatch::Phase::kStart);
      node->start_bundle();
    }
    read_input();
    for (Node* node : downstream_first_ | std::views::reverse) {
      const Stopwatch::Scope timed(stopwatch_.get(), node, Stopwatch::Phase::kFinish);
      node->finish_bundle();
    }
    // A Java runner notices a lost worker while it waits for the result, but waits for ever for output after that.
    if (bundle_.output.fits_runners_queue()) bundle_.output.send(bundle_.resources.link);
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
      const Stopwatch::Scope timed(stopwatch_.get(), &node, Stopwatch::Phase::kProcess);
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
    const auto& [header, value] = element;
    if (!cursor_.claim_next(header.windows.size() == 1)) return;
    for (const Window& window : header.windows) source_edge_->emit({header.time, window, header.pane}, value);
  });
  if (chunk.is_last) cursor_.finish();
}

void Processor::report(portable::MonitoringInfos& infos) const {
  for (const auto& [id, node] : nodes_) {
    MetricResults metrics;
    node->report(metrics);
    portable::add_user_metrics(id, metrics, infos);
  }
  for (const auto& [id, edge] : edges_) portable::add_element_count(id, edge.count(), infos);
  portable::add_read_index(source_, cursor_.index(), infos);
  if (!bundle_.resources.measures_work) return;

  for (const auto& [id, edge] : edges_) portable::add_byte_size(id, edge.count(), edge.bytes.total(), infos);
  for (const auto& [id, node] : nodes_) {
    portable::add_execution_times(id, stopwatch_->times_of(node.get()), infos);
    if (const auto progress = node->progress()) portable::add_progress(id, *progress, infos);
  }
}

fn_api::ProcessBundleSplitResponse Processor::split(const fn_api::ProcessBundleSplitRequest& request) {
  const detail::Lock lock(split_mutex_);
  const auto desired = request.desired_splits().find(source_);
  if (request.instruction_id() != bundle_.instruction || desired == request.desired_splits().end()) return {};

  ActiveRestriction* const restriction = source_edge_->active_restriction();
  std::optional<double> fraction_done;
  if (desired->second.fraction_of_remainder() == 0) {
    // The rest of the restriction in hand then comes back with the bundle's result, which needs no cut.
    bundle_.must_yield = true;
  } else if (restriction != nullptr) {
    fraction_done = restriction->fraction_done_if_divisible();
  }
  const std::optional<ReadCursor::Split> split = cursor_.split(desired->second, fraction_done);
  if (!split) return {};

  // The cursor now stops after the element in hand, so the cut cannot meet any other.
  std::optional<ActiveRestriction::Cut> cut;
  if (restriction != nullptr && split->kept_of_element) cut = restriction->request_cut(*split->kept_of_element);
  if (!cut && !split->gives_up_elements) return {};

  fn_api::ProcessBundleSplitResponse response;
  auto& channel = *response.add_channel_splits();
  channel.set_transform_id(source_);
  channel.set_first_residual_element(split->first_residual);
  channel.set_last_primary_element(split->first_residual - 1);
  if (cut) {
    // An element that was cut is wholly on neither side.
    channel.set_last_primary_element(split->first_residual - 2);
    *response.add_primary_roots() = std::move(cut->primary);
    *response.add_residual_roots() = std::move(cut->residual);
  }
  return response;
}

}  // namespace millrace::harness
