#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "beam/harness/restriction_cutter.h"
#include "beam/harness/source_turns.h"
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
      : RestrictionsNode(context, stage),
        windows_(window_coder_of(bundle().descriptor, context.input())),
        cutter_(bundle().resources.program, stage),
        active_(bundle().must_yield),
        turns_(bundle(), head()) {}

  void start_bundle() override {
    turns_.start_bundle();
    RestrictionsNode::start_bundle();
  }

  std::optional<portable::WorkProgress> progress() const override { return active_.progress(); }
  ActiveRestriction* active_restriction() override { return &active_; }

 private:
  /// How much of a source's input its readers have found unread in this bundle.
  struct Backlog {
    std::size_t parts = 0;
    double size = 0;
  };

  /// The runner's element that is being processed.
  struct InHand {
    Stamp stamp{};
    std::string_view identity{};
    std::string primary{};       ///< The pair that this bundle answers for, which each cut shortens.
    double size = 0;             ///< That of the primary.
    bool size_is_known = false;  ///< Otherwise it is only the runner's figure, which the work does not count down.
    double done_before_call = 0;
  };

  void take(const Stamp& stamp, Decoder& sized) override {
    const auto [identity, pair] = RunnersRestriction::take(sized);
    in_hand_ = {.stamp = stamp, .identity = identity, .size = decode<double>(sized)};
    if (const std::optional<Duration> wait = turns_.put_off(identity)) {
      Residual untouched{stamp, {}, *wait};
      untouched.pair.put_raw(pair);
      *bundle().response.add_residual_roots() = hand_back(untouched, in_hand_.size);
      return;
    }
    const YieldSignal::Clock::time_point deadline = turns_.begin();
    if (bundle().resources.measures_work) begin_measuring(pair);

    std::optional<Residual> rest = run(stamp, {1, pair}, deadline);
    while (rest && (yielded_for_cut(*rest) || turns_.may_go_on(rest->delay))) rest = run(rest->stamp, {1, rest->pair.bytes()}, deadline);
    active_.end();
    if (!rest) return;
    turns_.note_delay(identity, rest->delay);
    *bundle().response.add_residual_roots() = hand_back(*rest, size_of_rest(*rest));
  }

  void begin_measuring(std::string_view pair) {
    const std::optional<double> size = cutter_.size_of(pair);
    in_hand_.size_is_known = size.has_value();
    in_hand_.size = size.value_or(in_hand_.size);
    const bool can_be_cut = size && cutter_.cut(pair, 0.5);
    if (can_be_cut) in_hand_.primary = pair;
    active_.begin(progress_after(0), can_be_cut);
  }

  portable::WorkProgress progress_after(double done_in_call) const {
    const double done = in_hand_.done_before_call + done_in_call;
    if (!in_hand_.size_is_known) return {.completed = done, .remaining = in_hand_.size};
    const double completed = std::clamp(done, 0.0, in_hand_.size);
    return {.completed = completed, .remaining = in_hand_.size - completed};
  }

  // Only this thread may look at the tracker, so it passes on the progress with each batch.
  void intercept(graph::CollectionId, stage::Batch&) override {
    turns_.note_output();
    if (turns_.has_filled_its_share()) yield_signal().raise();
    if (bundle().resources.measures_work) active_.set_progress(progress_after(executor().head().work_done()));
  }

  /// Returns whether the DoFn stopped only because the runner wanted a cut. `rest` is then what this bundle keeps.
  bool yielded_for_cut(Residual& rest) {
    if (rest.delay > Duration(0)) return false;
    if (!active_.answer_request([&](double fraction) { return cut(rest, fraction); })) return false;
    in_hand_.done_before_call = in_hand_.size - cutter_.size_for_runner(rest.pair.bytes());
    active_.set_progress(progress_after(0));
    return true;
  }

  std::optional<ActiveRestriction::Cut> cut(Residual& rest, double fraction) {
    const std::optional<RestrictionCutter::Halves> halves = cutter_.cut(rest.pair.bytes(), fraction);
    if (!halves) return std::nullopt;
    // If this bundle fails, the runner repeats the primary. So that must have the work that is done, too.
    std::optional<std::string> primary = cutter_.part_before(in_hand_.primary, halves->second);
    if (!primary) return std::nullopt;
    in_hand_.primary = *std::move(primary);
    in_hand_.size = cutter_.size_for_runner(in_hand_.primary);
    rest.pair.clear();
    rest.pair.put_raw(halves->first);

    ActiveRestriction::Cut cut{.primary = application_of(in_hand_.stamp, in_hand_.primary, in_hand_.size)};
    *cut.residual.mutable_application() =
        application_of(rest.stamp, halves->second, cutter_.size_for_runner(halves->second));
    return cut;
  }

  /// A runner takes the size of a stream's restriction for its backlog, and adds workers by that.
  double size_of_rest(const Residual& rest) {
    if (!bundle().resources.measures_work) return in_hand_.size;
    if (const std::optional<double> size = cutter_.size_of(rest.pair.bytes())) return *size;
    // A reader runs once in a bundle, so what is new is its own. One that is busy does not report in every turn.
    const Backlog before = std::exchange(backlog_, reported_backlog());
    return backlog_.parts > before.parts ? std::max(backlog_.size - before.size, 0.0) : in_hand_.size;
  }

  Backlog reported_backlog() const {
    MetricResults metrics;
    report(metrics);
    Backlog backlog{.parts = metrics.parts.size()};
    for (const MetricResult<PartReport>& part : metrics.parts) {
      // Bytes are what the protocol suggests. Failing those, any measure that grows with the backlog will do.
      const PartReport& lag = part.value;
      const std::int64_t milliseconds = lag.time_behind.value_or(Duration(0)).count();
      backlog.size += static_cast<double>(lag.bytes_behind.value_or(lag.records_behind.value_or(milliseconds)));
    }
    return backlog;
  }

  void clear_metrics() override {
    RestrictionsNode::clear_metrics();
    backlog_ = {};
  }

  fn_api::DelayedBundleApplication hand_back(const Residual& residual, double size) const {
    fn_api::DelayedBundleApplication root;
    *root.mutable_requested_time_delay() = TimeUtil::MillisecondsToDuration(residual.delay.count());
    *root.mutable_application() = application_of(residual.stamp, residual.pair.bytes(), size);
    return root;
  }

  /// The element in hand, with `pair` as its restriction. The stamp's time is that restriction's watermark.
  fn_api::BundleApplication application_of(const Stamp& stamp, std::string_view pair, double size) const {
    Encoder element;
    put_header(windows_, stamp, element);
    element.put_sized(in_hand_.identity);
    element.put_sized(pair);
    encode(size, element);

    fn_api::BundleApplication application;
    application.set_transform_id(context().id);
    application.set_element(element.bytes());
    application.set_is_bounded(head().is_unbounded_source() ? model::IsBounded::UNBOUNDED : model::IsBounded::BOUNDED);
    for (const auto& [name, collection] : context().transform.inputs()) {
      if (collection == context().input()) application.set_input_id(name);
    }
    // No watermark means the earliest, which protobuf's timestamps cannot say.
    const Duration since_epoch =
        std::min<Duration>(stamp.time.time_since_epoch(), std::chrono::seconds(TimeUtil::kTimestampMaxSeconds));
    if (since_epoch < std::chrono::seconds(TimeUtil::kTimestampMinSeconds)) return application;
    for (const auto& [name, collection] : context().transform.outputs())
      (*application.mutable_output_watermarks())[name] = TimeUtil::MillisecondsToTimestamp(since_epoch.count());
    return application;
  }

  CoderTree windows_;
  RestrictionCutter cutter_;
  ActiveRestriction active_;
  SourceTurns turns_;
  InHand in_hand_;
  Backlog backlog_;
};

}  // namespace

std::unique_ptr<Node> make_restrictions_node(const NodeContext& context, const portable::Stage& stage,
                                             bool is_splittable) {
  if (is_splittable) return std::make_unique<SplittableNode>(context, stage);
  return std::make_unique<SelfResumingNode>(context, stage);
}

}  // namespace millrace::harness
