#include "beam/harness/stage_node.h"
#include "beam/harness/stages.h"
#include "beam/portable/foreign_transform.h"

namespace millrace::harness {
namespace {

/// Hosts a stage whose input comes from another SDK.
class ForeignNode final : public StageNode {
 public:
  ForeignNode(const NodeContext& context, const portable::Stage& stage)
      : StageNode(context, stage),
        append_(head().as<graph::Foreign>().transform->reader(element_coder_of(bundle().descriptor, context.input()))) {
  }

 private:
  void take(const Stamp& stamp, Decoder& element) override {
    bytes_ += element.remaining();
    append_(element, pending().values);
    pending().stamps.extend(pending().size(), stamp);
    if (pending().size() >= limits().batch_rows || bytes_ >= limits().batch_bytes) process_pending();
  }

  void process_pending() override {
    StageNode::process_pending();
    bytes_ = 0;
  }

  stage::ForeignTransform::AppendElement append_;
  std::size_t bytes_ = 0;  // The encoded size of the pending elements.
};

}  // namespace

std::unique_ptr<Node> make_foreign_node(const NodeContext& context, const portable::Stage& stage) {
  return std::make_unique<ForeignNode>(context, stage);
}

}  // namespace millrace::harness
