#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "beam/harness/stage_node.h"
#include "beam/harness/stages.h"

namespace millrace::harness {
namespace {

using google::protobuf::util::TimeUtil;

/// Runs a splittable DoFn on one restriction at a time.
class RestrictionsNode : public StageNode {
 protected:
  using StageNode::StageNode;

  struct Residual {
    Stamp stamp;  ///< Its time is the restriction's watermark.
    Encoder pair;
    Duration delay;
  };

  std::optional<Residual> run(const Stamp& stamp, const Block& pair, YieldSignal::Clock::time_point deadline) {
    yield_signal().reset(deadline);
    add_block(stamp, pair);
    process_pending();
    return std::exchange(residual_, std::nullopt);
  }

 private:
  void defer(stage::Batch residual, const stage::Resumption& resumption) override {
    // No signal reaches a runner, so the source looks again soon.
    constexpr Duration kPollPeriod{100};
    residual_ = {
        residual.stamps[0], {}, resumption.signal ? std::min(resumption.delay, kPollPeriod) : resumption.delay};
    residual.values.type().encode(residual.values.at(0), residual_->pair);
  }

  std::optional<Residual> residual_;
};

/// Resumes restrictions itself, on a runner that takes the stage for a plain ParDo.
class SelfResumingNode final : public RestrictionsNode {
 public:
  SelfResumingNode(const NodeContext& context, const portable::Stage& stage) : RestrictionsNode(context, stage) {}

 private:
  void take(const Stamp& stamp, Decoder& element) override {
    constexpr auto kNever = YieldSignal::Clock::time_point::max();
    for (auto rest = run(stamp, take_block(element), kNever); rest;
         rest = run(rest->stamp, {1, rest->pair.bytes()}, kNever))
      sleep_for(rest->delay);
  }
};

/// Hands the rest of a restriction back to the runner. Flink keys it by the element, which must therefore not change.
class SplittableNode final : public RestrictionsNode {
 public:
  SplittableNode(const NodeContext& context, const portable::Stage& stage)
      : RestrictionsNode(context, stage), windows_(window_coder_of(bundle().descriptor, context.input())) {}

 private:
  void take(const Stamp& stamp, Decoder& sized) override {
    // Flink never asks a source to stop, and neither checkpoints nor moves the watermark until it does.
    const std::chrono::milliseconds turn(head().is_unbounded_source() ? 250 : 10'000);
    Decoder element = sized;
    const std::string_view identity = sized.get_sized();
    const std::string_view rest = sized.get_sized();
    const Block pair = rest.empty() ? take_block(element) : Block{1, rest};
    if (const auto residual = run(stamp, pair, YieldSignal::Clock::now() + turn)) hand_back(identity, *residual);
  }

  void hand_back(std::string_view identity, const Residual& residual) {
    Encoder element;
    put_header(windows_, residual.stamp, element);
    element.put_sized(identity);
    element.put_sized(residual.pair.bytes());
    encode(kRestrictionSize, element);

    fn_api::DelayedBundleApplication& root = *bundle().response.add_residual_roots();
    *root.mutable_requested_time_delay() = TimeUtil::MillisecondsToDuration(residual.delay.count());
    fn_api::BundleApplication& application = *root.mutable_application();
    application.set_transform_id(context().id);
    application.set_element(element.bytes());
    application.set_is_bounded(head().is_unbounded_source() ? model::IsBounded::UNBOUNDED : model::IsBounded::BOUNDED);
    for (const auto& [name, collection] : context().transform.inputs()) {
      if (collection == context().input()) application.set_input_id(name);
    }
    // No watermark means the earliest, which protobuf's timestamps cannot say.
    const Duration since_epoch = std::min<Duration>(residual.stamp.time.time_since_epoch(),
                                                    std::chrono::seconds(TimeUtil::kTimestampMaxSeconds));
    if (since_epoch < std::chrono::seconds(TimeUtil::kTimestampMinSeconds)) return;
    for (const auto& [name, collection] : context().transform.outputs())
      (*application.mutable_output_watermarks())[name] = TimeUtil::MillisecondsToTimestamp(since_epoch.count());
  }

  CoderTree windows_;
};

}  // namespace

std::unique_ptr<Node> make_restrictions_node(const NodeContext& context, const portable::Stage& stage,
                                             bool is_splittable) {
  if (is_splittable) return std::make_unique<SplittableNode>(context, stage);
  return std::make_unique<SelfResumingNode>(context, stage);
}

}  // namespace millrace::harness
