#include "beam/submit/translate.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "beam/portable/foreign_transform.h"
#include "beam/submit/proto_builder.h"
#include "millrace/coders/compare.h"
#include "millrace/stage/keyed.h"
#include "millrace/stage/test_stream_script.h"

namespace millrace::submit {
namespace {

using portable::Stage;
using Form = ProtoBuilder::Form;

class Translator {
 public:
  Translator(const portable::Program& program, const model::Environment& environment, const Continuity& continuity)
      : program_(program),
        graph_(program.graph()),
        target_(program.target()),
        continuity_(continuity),
        proto_(environment) {
    for (const Stage& stage : program.stages()) {
      if (stage.follows_stable_input) {
        gated_ = !target_.unbounded;
        continue;
      }
      before_publishing_.insert(stage.head);
      const std::vector<graph::StepId>& views = graph_.steps[stage.head].side_inputs;
      before_publishing_.insert(views.begin(), views.end());
    }
  }

  model::Pipeline run() && {
    for (std::size_t index = 0; index < program_.stages().size(); ++index) add_stage(index);
    for (const graph::Step& step : graph_.steps) {
      if (step.is<graph::Foreign>() && step.outputs.empty())
        proto_.add_primitive(name_of(step), portable::kPlaceholderUrn, inputs_of(step), "", std::to_string(step.id));
    }
    return std::move(proto_).finish();
  }

 private:
  const std::string& name_of(const graph::Step& step) const { return continuity_.names[step.id]; }

  /// Only a grouping is told of triggers. A runner would apply them to a side input too, or refuse them there.
  std::string add_collection(const std::string& name, Form form, graph::CollectionId id, const graph::Step& step) {
    const graph::Collection& collection = graph_.collections[id];
    graph::Windowing windowing = collection.windowing;
    const bool groups = step.is<graph::GroupByKey>();
    if (!groups || !(collection.unbounded || windowing.trigger.may_fire_early())) {
      windowing.trigger = {};
      windowing.accumulating = false;
    }
    if (!groups) {
      windowing.timestamp_combiner = TimestampCombiner::kEndOfWindow;
      windowing.already_merged = true;
    }
    return proto_.add_collection(name, form, windowing, collection.unbounded);
  }

  std::string script_payload(const graph::Step& step) {
    model::TestStreamPayload payload;
    payload.set_coder_id(proto_.coder(Form::kNumber));
    std::int64_t number = 0;
    Timestamp watermark = kMinTimestamp;
    const auto advance_to = [&](Timestamp time) {
      if (time > std::exchange(watermark, time))
        payload.add_events()->mutable_watermark_event()->set_new_watermark(time.time_since_epoch().count());
    };
    for (const auto& event : step.as<graph::TestStream>().script->events) {
      if (event.watermark) advance_to(*event.watermark);
      if (event.clock_advance > Duration(0))
        payload.add_events()->mutable_processing_time_event()->set_advance_duration(event.clock_advance.count());
      if (!event.elements) continue;
      const stage::Batch batch = event.elements();
      auto& elements = *payload.add_events()->mutable_element_event();
      for (std::size_t row = 0; row < batch.size(); ++row) {
        auto& element = *elements.add_elements();
        element.set_encoded_element(detail::encoded(number++).bytes());
        element.set_timestamp(batch.stamps[row].time.time_since_epoch().count());
      }
    }
    advance_to(kMaxTimestamp);
    return payload.SerializeAsString();
  }

  /// Any step but a Flatten has at most one input, so the runner merges those that several stages give it.
  const std::vector<std::string>& inputs_of(const graph::Step& step) {
    std::vector<std::string>& inputs = inputs_[step.id];
    if (inputs.size() <= 1 || step.is<graph::Flatten>()) return inputs;
    const std::string name = name_of(step) + " (inputs)";
    const std::string merged = add_collection(name, form_of_input(step), step.inputs.front(), step);
    inputs = {proto_.add_primitive(name, portable::urn::kFlatten, inputs, merged)};
    return inputs;
  }

  static Form form_of_input(const graph::Step& step) {
    return step.keyed_logic() != nullptr || step.is<graph::GroupByKey>() ? Form::kPair : Form::kBytes;
  }

  /// Adds what the runner does just before the stage, and returns the stage's input.
  std::string add_input(const Stage& stage) {
    const graph::Step& head = graph_.steps[stage.head];
    const std::string& name = name_of(head);
    const std::vector<std::string>& inputs = inputs_of(head);
    const auto add = [&](std::string_view urn, Form form, graph::CollectionId like, const std::string& payload = "") {
      return proto_.add_primitive(name, urn, inputs, add_collection(name + " (output)", form, like, head), payload);
    };
    if (stage.input == Stage::Input::kImpulse || stage.input == Stage::Input::kNothing)
      return add("beam:transform:impulse:v1", Form::kBytes, stage.spec.input);
    if (stage.input == Stage::Input::kScript)
      return add("beam:transform:teststream:v1", Form::kNumber, stage.spec.input, script_payload(head));
    if (stage.input == Stage::Input::kForeign)
      return add(portable::kPlaceholderUrn, Form::kBytes, stage.spec.input, std::to_string(head.id));
    if (stage.input == Stage::Input::kGroups) return add(portable::urn::kGroupByKey, Form::kGroup, head.inputs.front());
    if (head.is<graph::Flatten>()) return add(portable::urn::kFlatten, Form::kBytes, stage.spec.input);
    if (head.is<graph::Reshuffle>()) return proto_.add_reshuffle(name, inputs.front());
    if (head.has_stable_input() && target_.commits() && target_.has_launcher)
      return proto_.add_hold(name + " (hold)", inputs.front(), is_chained_to_hold(head));
    // No runner spreads restrictions by itself. And Flink makes stable the input of all that it has fused with a step.
    if (head.is_splittable() || (head.has_stable_input() && head.keyed_logic() == nullptr && target_.commits()))
      return proto_.add_reshuffle(name + " (spread)", inputs.front());
    return inputs.front();
  }

  void declare_state(const graph::Step& head, model::ParDoPayload& payload) {
    model::StateSpec& state = (*payload.mutable_state_specs())[portable::kStateId];
    state.mutable_bag_spec()->set_element_coder_id(proto_.coder(Form::kBytes));
    state.mutable_protocol()->set_urn("beam:user_state:bag:v1");
    const auto add_timers = [&](const std::string& name, model::TimeDomain::Enum domain) {
      model::TimerFamilySpec& family = (*payload.mutable_timer_family_specs())[name];
      family.set_time_domain(domain);
      family.set_timer_family_coder_id(proto_.timer_coder(graph_.collections[head.inputs.front()].windowing));
    };
    const auto& logic = *head.keyed_logic();
    if (logic.has_timers()) add_timers(portable::kEventTimers, model::TimeDomain::EVENT_TIME);
    if (logic.has_processing_timers()) add_timers(portable::kProcessingTimers, model::TimeDomain::PROCESSING_TIME);
  }

  std::map<std::string, std::string> side_inputs_of(const graph::Step& head, portable::StageBriefing& briefing) {
    std::map<std::string, std::string> side_inputs;
    for (const graph::StepId view : head.side_inputs) {
      const std::string& name = briefing.side_input_names[view] = ProtoBuilder::id_of('v', name_of(graph_.steps[view]));
      side_inputs[name] = inputs_of(graph_.steps[view]).front();
    }
    if (head.has_stable_input()) {
      for (const std::string& gate : gates_) side_inputs["after_" + gate] = gate;
    }
    return side_inputs;
  }

  void add_stage(std::size_t index) {
    const Stage& stage = program_.stages()[index];
    const graph::Step& head = graph_.steps[stage.head];
    const std::string input = add_input(stage);
    portable::StageBriefing briefing{continuity_.run};
    const std::map<std::string, std::string> side_inputs = side_inputs_of(head, briefing);

    model::ParDoPayload payload;
    payload.mutable_do_fn()->set_urn(portable::urn::kStage);
    payload.mutable_do_fn()->set_payload(program_.reference_to(index, briefing));
    for (const auto& [name, collection] : side_inputs) {
      model::SideInput& side_input = (*payload.mutable_side_inputs())[name];
      side_input.mutable_access_pattern()->set_urn("beam:side_input:iterable:v1");
      side_input.mutable_view_fn()->set_urn("millrace:view_fn:v1");
      side_input.mutable_window_mapping_fn()->set_urn("millrace:window_mapping_fn:v1");
    }
    if (stage.input == Stage::Input::kKeyed) declare_state(head, payload);
    if (head.is_splittable() && target_.schedules_restrictions(head))
      payload.set_restriction_coder_id(proto_.coder(Form::kBytes));
    payload.set_requires_stable_input(head.has_stable_input() && target_.commits() && !target_.has_launcher);
    const auto finalizes = [this](graph::StepId step) { return graph_.steps[step].traits().finalizes; };
    payload.set_requests_finalization(target_.finalizes_bundles() && std::ranges::any_of(stage.spec.steps, finalizes));

    const std::string& first = name_of(graph_.steps[stage.spec.steps.empty() ? head.id : stage.spec.steps.front()]);
    model::PTransform& transform =
        proto_.add_par_do(stage.spec.steps.empty() ? first + " (output)" : first, payload, input);
    transform.mutable_inputs()->insert(side_inputs.begin(), side_inputs.end());
    add_outputs(stage, transform);
  }

  void add_outputs(const Stage& stage, model::PTransform& transform) {
    auto& outputs = *transform.mutable_outputs();
    bool is_last = !stage.follows_stable_input;
    for (const stage::StageSpec::Exit& exit : stage.spec.exits) {
      const graph::Step& consumer = graph_.steps[exit.consumer];
      const std::string name = fmt::format("{} (input {})", name_of(consumer), inputs_[consumer.id].size());
      inputs_[consumer.id].push_back(
          add_collection(name, form_of_input(consumer), exit.collection, consumer));
      outputs.emplace(portable::exit_name(outputs.size()), inputs_[consumer.id].back());
      is_last = is_last && !before_publishing_.contains(consumer.id);
    }
    // A bounded job publishes only once all else has succeeded. To a runner, that is waiting for an empty side input.
    if (!gated_ || !is_last) return;
    const std::string name = name_of(graph_.steps[stage.head]) + " (done)";
    outputs["done"] = gates_.emplace_back(proto_.add_collection(name, Form::kBytes, {}, false));
  }

  const portable::Program& program_;
  const graph::Graph& graph_;
  const portable::Target& target_;
  const Continuity& continuity_;
  ProtoBuilder proto_;
  std::map<graph::StepId, std::vector<std::string>> inputs_;  // The collections that exits lead to a step.
  std::set<graph::StepId> before_publishing_;                 // The heads and views of the stages that come first.
  bool gated_ = false;
  std::vector<std::string> gates_;
};

}  // namespace

std::vector<std::string> lasting_names(const graph::Graph& graph) {
  std::map<std::string_view, std::size_t> counts;
  for (const graph::Step& step : graph.steps) ++counts[step.stored_name];
  std::vector<std::string> names;
  names.reserve(graph.steps.size());
  for (const graph::Step& step : graph.steps)
    names.push_back(counts[step.stored_name] == 1 ? step.stored_name : step.name);
  return names;
}

model::Pipeline translate(const portable::Program& program, const model::Environment& environment,
                          const Continuity& continuity) {
  return Translator(program, environment, continuity).run();
}

}  // namespace millrace::submit
