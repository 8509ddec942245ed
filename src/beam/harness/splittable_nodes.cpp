#include "beam/harness/splittable_nodes.h"

#include <stdexcept>
#include <string>

#include "beam/harness/restriction_cutter.h"
#include "beam/harness/stages.h"
#include "millrace/coders/compare.h"

namespace millrace::harness {
namespace {

/// Gives each element the empty restriction, which stands for all of its work. See `RunnersRestriction`.
class PairingNode final : public Node {
 public:
  explicit PairingNode(Edge& out) : out_(out) {}
  void receive(const Stamp& stamp, std::string_view element) override { out_.emit(stamp, std::string(element) + '\0'); }

 private:
  Edge& out_;
};

/// Adds each restriction's size. It splits nothing, since an earlier stage of ours has done that.
class SizingNode final : public Node {
 public:
  SizingNode(const portable::Program& program, const portable::Stage& stage, Edge& out)
      : step_(program.graph().steps[stage.head]), cutter_(program, stage), out_(out) {}

  void receive(const Stamp& stamp, std::string_view element) override {
    out_.emit(stamp, std::string(element).append(detail::encoded(size_of(element)).bytes()));
  }

 private:
  double size_of(std::string_view element) const {
    try {
      Decoder in(element);
      return cutter_.size_for_runner(RunnersRestriction::take(in).pair);
    } catch (...) {
      throw step_.error(detail::current_exception_message());
    }
  }

  const graph::Step& step_;
  RestrictionCutter cutter_;
  Edge& out_;
};

/// A runner uses this only in a drain, which ends a source that has no end, and lets any other finish.
class TruncatingNode final : public Node {
 public:
  TruncatingNode(Resources& resources, const portable::Stage& stage, Edge& out)
      : resources_(resources),
        is_unbounded_(resources.program.graph().steps[stage.head].is_unbounded_source()),
        out_(out) {}

  void receive(const Stamp& stamp, std::string_view element) override {
    resources_.is_draining = true;
    if (!is_unbounded_) out_.emit(stamp, element);
  }

  ActiveRestriction* active_restriction() override { return out_.active_restriction(); }

 private:
  Resources& resources_;
  bool is_unbounded_;
  Edge& out_;
};

/// Each of the transforms carries the payload of the ParDo that it was expanded from.
const portable::Stage& expanded_stage(const NodeContext& context) {
  model::ParDoPayload payload;
  if (!payload.ParseFromString(context.transform.spec().payload()) || payload.do_fn().urn() != portable::urn::kStage)
    throw std::runtime_error("the runner asked for a splittable DoFn that this worker does not have: " + context.id);
  return context.bundle.resources.program.resolve(payload.do_fn().payload());
}

}  // namespace

std::unique_ptr<Node> make_splittable_node(const NodeContext& context) {
  const std::string& kind = context.transform.spec().urn();
  Resources& resources = context.bundle.resources;
  if (kind == "beam:transform:sdf_pair_with_restriction:v1")
    return std::make_unique<PairingNode>(context.only_output());
  if (kind == "beam:transform:sdf_split_and_size_restrictions:v1")
    return std::make_unique<SizingNode>(resources.program, expanded_stage(context), context.only_output());
  if (kind == "beam:transform:sdf_truncate_sized_restrictions:v1")
    return std::make_unique<TruncatingNode>(resources, expanded_stage(context), context.only_output());
  if (kind == "beam:transform:sdf_process_sized_element_and_restrictions:v1")
    return make_stage_node(context, expanded_stage(context), true);
  return nullptr;
}

}  // namespace millrace::harness
