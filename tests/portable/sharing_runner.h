// A runner that expands splittable DoFns, asks for progress and splits, and drains, as the protocol defines them.
#pragma once

#include <millrace/millrace.h>

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "beam/harness/dispatcher.h"
#include "beam/submit/translate.h"

namespace millrace::harness {

inline const CoderTree kGlobalWindows{.kind = CoderTree::Kind::kGlobalWindow};

/// One bundle runs at a time, on the caller's thread. Any thread may ask for its progress or for a split.
class SharingRunner final : public RunnerLink {
 public:
  /// What one bundle gave.
  struct Result {
    std::string error;
    fn_api::ProcessBundleResponse response;
    std::string output;
    std::string timers;
    std::size_t messages_before_response = 0;
    std::size_t messages_after_response = 0;
  };

  SharingRunner(const std::string& runner, const std::function<void(Pipeline&)>& build) {
    Pipeline p;
    build(p);
    PipelineOptions options{.runner = runner};
    options.tuning.batch_size = 8;
    program_ = std::make_unique<portable::Program>(builder_of(p).finish(), options);
    pipeline_ = submit::translate(*program_, {}).components();
    dispatcher_ =
        std::make_unique<Dispatcher>(*program_, *this, [this](const std::string& id) { return stages_.at(id); });
  }

  /// Declares a stage that is the one ParDo of that name. Its transform has the id "step", and reads "in".
  void add_stage(const std::string& id, const std::string& par_do) {
    const model::PTransform& transform = find(par_do);
    add_chain(id, transform, {{"step", transform.spec().urn(), coder_of(transform.outputs().begin()->second)}},
              coder_of(transform.inputs().at("main")));
  }

  /// Declares the stages "size", "process" and "drain", into which a runner expands the splittable ParDo of that name.
  void expand(const std::string& par_do) {
    const model::PTransform& transform = find(par_do);
    const Link process{"process", "beam:transform:sdf_process_sized_element_and_restrictions:v1", "bytes"};
    add_chain("size", transform,
              {{"pair", "beam:transform:sdf_pair_with_restriction:v1", "paired"},
               {"size", "beam:transform:sdf_split_and_size_restrictions:v1", "sized"}},
              "bytes");
    add_chain("process", transform, {process}, "sized");
    add_chain("drain", transform, {{"truncate", "beam:transform:sdf_truncate_sized_restrictions:v1", "sized"}, process},
              "sized");
  }

  /// Runs a bundle of windowed elements. A stage that has timers must be given `timers`, even if that is empty.
  Result run(const std::string& stage, const std::vector<std::string>& elements,
             const std::optional<std::string>& timers = std::nullopt) {
    input_.clear();
    for (const std::string& element : elements) input_.push_back({"source", "", element});
    input_.push_back({"source", "", "", true});
    if (timers) input_.push_back({"step", portable::kEventTimers, *timers, true});
    result_ = {};
    fn_api::InstructionRequest request;
    request.set_instruction_id("bundle");
    request.mutable_process_bundle()->set_process_bundle_descriptor_id(stage);
    dispatcher_->answer(request, [this](const fn_api::InstructionResponse& response) {
      result_.error = response.error();
      result_.response = response.process_bundle();
      result_.messages_before_response = std::exchange(result_.messages_after_response, 0);
    });
    return std::move(result_);
  }

  portable::MonitoringInfos progress() {
    fn_api::InstructionRequest request;
    request.mutable_process_bundle_progress()->set_instruction_id("bundle");
    return ask(request).process_bundle_progress().monitoring_infos();
  }

  fn_api::ProcessBundleSplitResponse split(double fraction, std::size_t elements,
                                           const std::vector<std::int64_t>& allowed_points = {}) {
    fn_api::InstructionRequest request;
    request.mutable_process_bundle_split()->set_instruction_id("bundle");
    auto& desired = (*request.mutable_process_bundle_split()->mutable_desired_splits())["source"];
    desired.set_fraction_of_remainder(fraction);
    desired.set_estimated_input_elements(static_cast<std::int64_t>(elements));
    desired.mutable_allowed_split_points()->Assign(allowed_points.begin(), allowed_points.end());
    return ask(request).process_bundle_split();
  }

  /// It is called before each message of output is taken, and may throw as a broken stream does.
  std::function<void()> before_send = [] {};

 private:
  /// One transform of a chain, with the coder of its output.
  struct Link {
    std::string id;
    std::string urn;
    std::string coder;
  };

  void listen(const std::string&) override {}
  void abandon(const std::string&) override {}
  void close() override {}

  Chunk receive(const std::string&) override {
    Chunk chunk = std::move(input_.front());
    input_.pop_front();
    return chunk;
  }

  void send(const std::string&, const fn_api::Elements& elements) override {
    before_send();
    ++result_.messages_after_response;
    for (const auto& data : elements.data()) result_.output += data.data();
    for (const auto& timers : elements.timers()) result_.timers += timers.timers();
  }

  std::future<fn_api::StateResponse> request(const std::string&, fn_api::StateRequest request) override {
    std::string& bag = bags_[request.state_key().bag_user_state().key()];
    if (request.has_clear()) bag.clear();
    bag += request.append().data();
    fn_api::StateResponse response;
    response.mutable_get()->set_data(bag);
    return std::async(std::launch::deferred, [response] { return response; });
  }

  fn_api::StateResponse await(std::future<fn_api::StateResponse> reply) override { return reply.get(); }

  fn_api::InstructionResponse ask(const fn_api::InstructionRequest& request) {
    fn_api::InstructionResponse response;
    dispatcher_->answer(request, [&response](const fn_api::InstructionResponse& reply) { response = reply; });
    if (!response.error().empty()) throw std::runtime_error(response.error());
    return response;
  }

  const model::PTransform& find(const std::string& name) const {
    std::string names;
    for (const auto& [id, transform] : pipeline_.transforms()) {
      if (transform.unique_name() == name && transform.spec().urn() == portable::urn::kParDo) return transform;
      names += " " + transform.unique_name();
    }
    throw std::invalid_argument("no ParDo is named " + name + " among" + names);
  }

  std::string coder_of(const std::string& collection) const {
    return pipeline_.pcollections().at(collection).coder_id();
  }

  /// Each link's output has the link's id followed by ".out".
  void add_chain(const std::string& id, const model::PTransform& par_do, const std::vector<Link>& links,
                 const std::string& input_coder) {
    fn_api::ProcessBundleDescriptor& stage = stages_[id];
    *stage.mutable_coders() = pipeline_.coders();
    *stage.mutable_windowing_strategies() = pipeline_.windowing_strategies();
    const auto add_coder = [&stage](const std::string& name, const std::string& kind, std::vector<std::string> parts) {
      model::Coder& coder = (*stage.mutable_coders())[name];
      coder.mutable_spec()->set_urn("beam:coder:" + kind + ":v1");
      coder.mutable_component_coder_ids()->Assign(parts.begin(), parts.end());
    };
    const auto add_transform = [&stage](const std::string& name, const std::string& urn, const std::string& payload) {
      model::PTransform* const transform = &(*stage.mutable_transforms())[name];
      transform->mutable_spec()->set_urn(urn);
      transform->mutable_spec()->set_payload(payload);
      return transform;
    };
    const auto add_port = [&](const std::string& kind, const std::string& coder) {
      add_coder(kind, "windowed_value", {coder, "global_window"});
      fn_api::RemoteGrpcPort port;
      port.set_coder_id(kind);
      return add_transform(kind, "beam:runner:" + kind + ":v1", port.SerializeAsString());
    };
    add_coder("double", "double", {});
    add_coder("paired", "kv", {"bytes", "bytes"});
    add_coder("sized", "kv", {"paired", "double"});

    std::string collection = "in";
    add_port("source", input_coder)->mutable_outputs()->emplace("out", collection);
    for (const Link& link : links) {
      (*stage.mutable_pcollections())[collection] = pipeline_.pcollections().at(par_do.inputs().at("main"));
      model::PTransform* const transform = add_transform(link.id, link.urn, par_do.spec().payload());
      transform->mutable_inputs()->emplace("main", collection);
      collection = link.id + ".out";
      transform->mutable_outputs()->emplace("exit0", collection);
    }
    add_port("sink", links.back().coder)->mutable_inputs()->emplace("in", collection);
  }

  std::unique_ptr<portable::Program> program_;
  model::Components pipeline_;
  std::map<std::string, fn_api::ProcessBundleDescriptor> stages_;
  std::deque<Chunk> input_;
  std::map<std::string, std::string> bags_;
  Result result_;
  std::unique_ptr<Dispatcher> dispatcher_;
};

}  // namespace millrace::harness
