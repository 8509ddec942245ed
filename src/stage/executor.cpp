#include "stage/executor.h"

#include <fmt/format.h>

#include <algorithm>

#include "millrace/stage/keyed.h"
#include "stage/step_guard.h"
#include "stage/window_into.h"

namespace millrace::stage {
namespace {

class ExitOperator final : public Operator {
 public:
  ExitOperator(StepContext context, std::size_t exit) : Operator(std::move(context)), exit_(exit) {}
  bool wants_ownership() const override { return true; }
  void process(Batch& batch) override { host().output(exit_, batch, owns_input()); }

 private:
  std::size_t exit_;
};

void flush_outputs(const Operator& op) {
  for (Outlet* output : op.outputs()) output->flush();
}

/// Whether `collection` comes from a WindowInto of this stage, all of whose readers would rather assign the windows.
bool readers_assign_windows(const graph::Graph& graph, const StageSpec& spec, graph::CollectionId collection,
                            const Limits& limits) {
  const graph::Step& producer = graph.steps[graph.collections[collection].producer];
  if (collection == spec.input || !producer.assigns_windows()) return false;
  if (std::ranges::count(spec.exits, collection, &StageSpec::Exit::collection) != 0) return false;
  return std::ranges::all_of(spec.steps, [&](graph::StepId id) {
    const graph::Step& step = graph.steps[id];
    return step.inputs.front() != collection ||
           (step.is<graph::ParDo>() && step.as<graph::ParDo>().factory->can_assign_windows(limits));
  });
}

}  // namespace

Executor::Executor(const graph::Graph& graph, const StageSpec& spec, Host& host)
    : graph_(graph), host_(host), input_(spec.input) {
  add_outlet(spec.input, spec.makes_input);
  for (const graph::StepId id : spec.steps) run_as(graph.steps[id], host, [&] { add_operator(graph.steps[id], spec); });
  connect(spec);
  try {
    for (const auto& op : operators_) {
      run_as(op->step(), host_, [&] { op->setup(); });
      ++set_up_;
    }
  } catch (const Aborted&) {
    abandon();
    throw;
  }
}

Executor::~Executor() { abandon(); }

Outlet& Executor::add_outlet(graph::CollectionId collection, bool is_origin) {
  return *(outlets_[collection] =
               std::make_unique<Outlet>(host_, collection, graph_.collections[collection], is_origin));
}

void Executor::add_operator(const graph::Step& step, const StageSpec& spec) {
  StepContext context{step, host_};
  for (const graph::CollectionId output : step.outputs) context.outputs.push_back(&add_outlet(output, true));
  context.assigns_windows = readers_assign_windows(graph_, spec, step.inputs.front(), host_.limits());
  if (step.is<graph::WindowInto>() &&
      (!step.assigns_windows() || readers_assign_windows(graph_, spec, step.outputs.front(), host_.limits()))) {
    operators_.push_back(make_pass_on(std::move(context)));
  } else if (step.is<graph::WindowInto>()) {
    operators_.push_back(make_window_into(std::move(context), graph_.collections[step.outputs.front()].windowing));
  } else if (step.is<graph::SplitLate>()) {
    operators_.push_back(make_split_late(std::move(context), graph_.collections[step.inputs.front()].windowing));
  } else if (step.is<graph::GroupByKey>()) {
    operators_.push_back(step.keyed_logic()->create(std::move(context)));
  } else {
    operators_.push_back(step.as<graph::ParDo>().factory->create(std::move(context)));
  }
}

void Executor::connect(const StageSpec& spec) {
  std::map<graph::CollectionId, std::vector<Operator*>> consumers;
  for (const auto& op : operators_) consumers[op->step().inputs.front()].push_back(op.get());
  for (const StageSpec::Exit& exit : spec.exits) {
    exits_.push_back(std::make_unique<ExitOperator>(StepContext{graph_.steps[exit.consumer], host_}, exits_.size()));
    consumers[exit.collection].push_back(exits_.back().get());
  }
  for (auto& [collection, ops] : consumers) {
    const auto takers = std::ranges::stable_partition(ops, [](const Operator* op) { return !op->wants_ownership(); });
    if (takers.size() > 1 && outlet(collection).type().copy == nullptr) {
      host_.abort(takers[1]->step().error(
          fmt::format("{} cannot be copied, yet both this step and \"{}\" take it; take it by const reference in one",
                      outlet(collection).type().name, takers[0]->step().name)));
    }
    ops.back()->grant_ownership();
    for (Operator* op : ops) outlet(collection).add_consumer(*op);
  }
}

void Executor::start_bundle() {
  for (const auto& op : operators_) run_as(op->step(), host_, [&] { op->start_bundle(); });
}

void Executor::flush_input() {
  run_as(graph_.steps[graph_.collections[input_].producer], host_, [&] { outlet(input_).flush(); });
}

void Executor::flush() {
  flush_input();
  for (const auto& op : operators_) run_as(op->step(), host_, [&] { flush_outputs(*op); });
}

void Executor::finish_bundle() {
  flush_input();
  for (const auto& op : operators_) {
    run_as(op->step(), host_, [&] {
      op->finish_bundle();
      flush_outputs(*op);
    });
  }
}

void Executor::teardown() {
  while (set_up_ > 0) {
    Operator& op = *operators_[--set_up_];
    run_as(op.step(), host_, [&] { op.teardown(); });
  }
}

void Executor::abandon() noexcept {
  while (set_up_ > 0) {
    try {
      teardown();
    } catch (const Aborted&) {  // The host has the first failure; the other steps still get their turn.
      continue;
    }
  }
}

}  // namespace millrace::stage
