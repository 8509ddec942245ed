#include "beam/harness/stage_node.h"

#include <array>
#include <stdexcept>
#include <utility>

#include "millrace/stage/view.h"
#include "stage/step_guard.h"

namespace millrace::harness {
namespace {

bool starts_with_whole_block(Decoder in) {
  if (in.remaining() == 0) return false;
  try {
    in.get_sized();
    return true;
  } catch (const DecodeError&) {
    return false;
  }
}

portable::StageBriefing briefing_of(const model::PTransform& transform) {
  model::ParDoPayload payload;
  if (!payload.ParseFromString(transform.spec().payload()) || payload.do_fn().urn() != portable::urn::kStage) return {};
  return portable::Program::briefing_in(payload.do_fn().payload());
}

}  // namespace

StageNode::StageNode(NodeContext context, const portable::Stage& stage)
    : Host(context.bundle.resources.limits, context.bundle.stopped, context.bundle.must_yield),
      context_(std::move(context)),
      graph_(bundle().resources.program.graph()),
      stage_(stage),
      briefing_(briefing_of(context_.transform)),
      pending_(*input().type) {
  for (const stage::StageSpec::Exit& exit : stage.spec.exits)
    exits_.push_back(make_exit(context_, exit, portable::exit_name(exits_.size())));
}

void StageNode::start_bundle() {
  if (!executor_) executor_ = std::make_unique<stage::Executor>(graph_, stage_.spec, *this);
  executor_->start_bundle();
}

void StageNode::receive(const Stamp& stamp, std::string_view element) {
  try {
    Decoder in(element);
    take(stamp, in);
  } catch (const stage::Aborted&) {
    throw;
  } catch (...) {
    abort(head().error(detail::current_exception_message()));
  }
}

void StageNode::add_block(const Stamp& stamp, const Block& block) {
  Decoder in(block.values);
  for (std::size_t i = 0; i < block.count; ++i) pending_.values.append_decoded(in);
  pending_.stamps.extend(pending_.size(), stamp);
  pending_bytes_ += block.values.size();
  if (pending_.size() >= limits().batch_rows || pending_bytes_ >= limits().batch_bytes) process_pending();
}

void StageNode::process_pending() {
  inlet().deliver(pending_);
  pending_.clear();
  pending_bytes_ = 0;
}

void StageNode::finish_bundle() {
  stage::run_as(head(), *this, [this] { process_pending(); });
  executor_->finish_bundle();
  for (std::size_t exit = 0; exit < exits_.size(); ++exit)
    stage::run_as(graph_.steps[stage_.spec.exits[exit].consumer], *this, [&] { exits_[exit]->finish_bundle(); });
}

void StageNode::clear_metrics() {
  const detail::Lock lock(cells_mutex_);
  cells_.clear();
}

detail::MetricCells& StageNode::metrics(graph::StepId step) {
  const detail::Lock lock(cells_mutex_);
  return cells_[step];
}

void StageNode::report(MetricResults& results) const {
  const detail::Lock lock(cells_mutex_);
  for (const auto& [step, cells] : cells_)
    detail::MetricCells::report(graph_.steps[step].name, std::array{&cells}, results);
}

std::shared_ptr<const void> StageNode::side_input(graph::StepId view, const Window& window) {
  const graph::Step& step = graph_.steps[view];
  const Window side = stage::side_input_window(graph_.collections[step.inputs.front()].windowing, window);
  // A view that can be read is final. So where the runner gives no token, all stages and slots share one version.
  const std::string version = bundle().side_input_token(context_.id, briefing_.side_input_names.at(view));
  const auto load = [&] {
    std::shared_ptr<const void> contents;
    stage::run_as(step, *this, [&] { contents = load_view(step, side); });
    return contents;
  };
  return std::static_pointer_cast<const state::FinishedView>(bundle().resources.views.get(view, version, side, load))
      ->open();
}

std::shared_ptr<const state::FinishedView> StageNode::load_view(const graph::Step& view, const Window& window) {
  using enum CoderTree::Kind;
  Encoder encoded_window;
  encode_window({.kind = window.is_global() ? kGlobalWindow : kIntervalWindow}, window, encoded_window);
  fn_api::StateKey key;
  key.mutable_iterable_side_input()->set_transform_id(context_.id);
  key.mutable_iterable_side_input()->set_side_input_id(briefing_.side_input_names.at(view.id));
  key.mutable_iterable_side_input()->set_window(encoded_window.bytes());

  const std::string& folder = bundle().resources.program.options().temp_location;
  SpillWriter file(folder.find("://") == std::string::npos ? folder : "");
  state::ViewAssembly assembly(view, bundle().resources.view_memory);
  stage::Values values(*graph_.collections[view.inputs.front()].type);
  // The runner's pages are taken one at a time, since together they may not fit in memory. A block may span several.
  std::string unread;
  std::string next_page;
  do {
    const fn_api::StateResponse page = bundle().resources.link.await(bundle().start_reading(key, next_page));
    next_page = page.get().continuation_token();
    std::string_view bytes = page.get().data();
    if (!unread.empty()) bytes = unread.append(bytes);
    Decoder in(bytes);
    for (; starts_with_whole_block(in); values.truncate(0)) {
      const Block block = take_block(in);
      for (Decoder each(block.values); values.size() < block.count;) values.append_decoded(each);
      assembly.add(values, 0, values.size(), file);
    }
    if (in.remaining() != unread.size()) unread = std::string(in.get_raw(in.remaining()));
  } while (!next_page.empty());
  if (!unread.empty()) Decoder::fail("the bytes end too soon");
  return assembly.finish(file);
}

void StageNode::defer(stage::Batch, const stage::Resumption&) { throw std::logic_error("the stage is not splittable"); }
stage::KeyState StageNode::key_state(std::size_t) { throw std::logic_error("the stage is not keyed"); }

std::string StageNode::redact(const std::string& text) const {
  return bundle().resources.program.options().redact(text);
}

void StageNode::fail(const PipelineError& error) {
  if (!bundle().error) bundle().error = error;
  bundle().stopped = true;
}

}  // namespace millrace::harness
