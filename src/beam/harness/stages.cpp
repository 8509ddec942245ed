#include "beam/harness/stages.h"

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "beam/harness/buckets.h"
#include "beam/harness/stage_node.h"
#include "millrace/stage/test_stream_script.h"
#include "millrace/stage/triggered_grouping.h"
#include "stage/step_guard.h"

namespace millrace::harness {
namespace {

class BlocksNode final : public StageNode {
  using StageNode::StageNode;
  void take(const Stamp& stamp, Decoder& element) override { add_block(stamp, take_block(element)); }
};

class ImpulseNode final : public StageNode {
  using StageNode::StageNode;
  void take(const Stamp&, Decoder&) override {
    if (head().is<graph::Impulse>()) inlet().emplace<Bytes>();
  }
};

/// Flink corrupts any element of a TestStream but a number, and the worker has the script anyway.
class ScriptNode final : public StageNode {
 public:
  ScriptNode(const NodeContext& context, const portable::Stage& stage)
      : StageNode(context, stage), elements_(*input().type) {
    for (const auto& event : head().as<graph::TestStream>().script->events) {
      if (!event.elements) continue;
      stage::Batch batch = event.elements();
      elements_.append_moved(batch.values, 0, batch.size());
    }
  }

 private:
  void take(const Stamp& stamp, Decoder& element) override {
    pending().values.append_copied(elements_, element.get_varint(), 1);
    pending().stamps.extend(pending().size(), {.time = stamp.time});
  }

  stage::Values elements_;
};

class GroupsNode final : public StageNode {
 public:
  GroupsNode(const NodeContext& context, const portable::Stage& stage)
      : StageNode(context, stage), grouper_(head().as<graph::GroupByKey>().grouping->make_grouper()), has_buckets_(count_buckets(bundle().resources.program, head()) != 0) {}

 private:
  void take(const Stamp& stamp, Decoder& group) override {
    inlet().set_stamp(stamp_of_pane(stamp));
    const detail::MetricScope scope(metrics(head().id));
    if (has_buckets_) return for_each_key_in_bucket(group, std::bind_front(&GroupsNode::emit, this));
    const std::string_view key = group.get_sized();
    std::size_t count = 0;
    values_.clear();
    group.get_each([&] {
      const Block block = take_block(group);
      count += block.count;
      values_ += block.values;
    });
    emit(key, {count, values_});
  }

  void emit(std::string_view key, const Block& all) {
    if (all.count == 0) {
      std::unique_ptr<stage::PaneContents> nothing;
      grouper_->emit_pane(key, nothing, false, inlet());
    } else {
      grouper_->emit_stored(key, all.values, all.count, inlet());
    }
  }

  /// Runners differ on what a window's only pane is, and some leave it unsaid. Files are named by it.
  Stamp stamp_of_pane(Stamp stamp) const {
    const graph::Windowing& windowing = input().windowing;
    if (windowing.timestamp_combiner == TimestampCombiner::kEndOfWindow) stamp.time = stamp.window.max_timestamp();
    const bool has_late_panes = windowing.has_late_panes(input().unbounded);
    if (stamp.pane.timing == Pane::Timing::kUnknown || !(windowing.trigger.may_fire_early() || has_late_panes))
      stamp.pane = {.timing = Pane::Timing::kOnTime};
    return stamp;
  }

  std::unique_ptr<stage::Grouper> grouper_;
  bool has_buckets_;
  std::string values_;
};

}  // namespace

std::unique_ptr<Node> make_stage_node(const NodeContext& context, const portable::Stage& stage, bool is_splittable) {
  using enum portable::Stage::Input;
  switch (stage.input) {
    case kBlocks:
      return std::make_unique<BlocksNode>(context, stage);
    case kScript:
      return std::make_unique<ScriptNode>(context, stage);
    case kGroups:
      return std::make_unique<GroupsNode>(context, stage);
    case kKeyed:
      return make_stateful_node(context, stage);
    case kForeign:
      return make_foreign_node(context, stage);
    case kRestrictions:
      return make_restrictions_node(context, stage, is_splittable);
    default:
      return std::make_unique<ImpulseNode>(context, stage);
  }
}

}  // namespace millrace::harness
