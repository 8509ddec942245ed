#include "beam/harness/nodes.h"

#include <functional>
#include <random>
#include <stdexcept>
#include <utility>

#include "beam/harness/stages.h"
#include "beam/harness/wire_format.h"
#include "millrace/coders/compare.h"

namespace millrace::harness {
namespace {

class SinkNode final : public Node {
 public:
  explicit SinkNode(NodeContext context) : context_(std::move(context)) {
    fn_api::RemoteGrpcPort port;
    if (!port.ParseFromString(context_.transform.spec().payload())) throw std::runtime_error("a sink is malformed");
    endpoint_ = port.api_service_descriptor().url();
    const CoderTree coder = read_coder(context_.bundle.descriptor, port.coder_id());
    has_length_prefix_ = coder.components.at(0).kind == CoderTree::Kind::kLengthPrefix;
    windows_ = coder.components.at(1);
  }

  void receive(const Stamp& stamp, std::string_view element) override {
    constexpr std::size_t kMessageBytes = std::size_t{256} << 10U;
    put_header(windows_, stamp, buffer_);
    if (has_length_prefix_) buffer_.put_varint(element.size());
    buffer_.put_raw(element);
    if (buffer_.size() >= kMessageBytes) send(false);
  }

  void finish_bundle() override {
    if (buffer_.size() != 0) send(false);
    send(true);
  }

 private:
  void send(bool is_last) {
    fn_api::Elements message;
    fn_api::Elements::Data& data = *message.add_data();
    data.set_instruction_id(context_.bundle.instruction);
    data.set_transform_id(context_.id);
    data.set_data(buffer_.bytes());
    data.set_is_last(is_last);
    buffer_.clear();
    context_.bundle.output.add(endpoint_, message);
  }

  NodeContext context_;
  std::string endpoint_;
  CoderTree windows_;
  bool has_length_prefix_ = false;
  Encoder buffer_;
};

/// A transform that keeps nothing.
class FunctionNode final : public Node {
 public:
  using Function = std::function<void(const Stamp&, std::string_view)>;
  explicit FunctionNode(Function function) : function_(std::move(function)) {}
  void receive(const Stamp& stamp, std::string_view element) override { function_(stamp, element); }

 private:
  Function function_;
};

std::unique_ptr<Node> make_flatten(Edge& out) {
  return std::make_unique<FunctionNode>([&out](const Stamp& stamp, std::string_view each) { out.emit(stamp, each); });
}

/// Gives each element the next of many keys, and packs its stamp with it, to cross a grouping in the global window.
std::unique_ptr<Node> make_scatter(const NodeContext& context) {
  constexpr unsigned kKeys = 1024;
  return std::make_unique<FunctionNode>([&out = context.only_output(),
                                         windows = window_coder_of(context.bundle.descriptor, context.input()),
                                         next = std::random_device()()](const Stamp& stamp, auto element) mutable {
    Encoder value;
    put_header(windows, stamp, value);
    value.put_raw(element);
    Encoder pair;
    pair.put_sized(std::to_string(++next % kKeys));
    pair.put_sized(value.bytes());
    out.emit({.time = stamp.time}, pair.bytes());
  });
}

std::unique_ptr<Node> make_gather(const NodeContext& context) {
  const CoderTree windows = window_coder_of(context.bundle.descriptor, context.transform.outputs().begin()->second);
  return std::make_unique<FunctionNode>([&out = context.only_output(), windows](const Stamp&, std::string_view group) {
    Decoder in(group);
    in.get_sized();
    in.get_each([&] {
      Decoder value(in.get_sized());
      const WindowedHeader header = decode_windowed_header(windows, value);
      out.emit({header.time, header.windows.at(0), header.pane}, value.get_raw(value.remaining()));
    });
  });
}

}  // namespace

std::unique_ptr<Node> make_node(const NodeContext& context) {
  namespace urn = portable::urn;
  const std::string& kind = context.transform.spec().urn();
  if (kind == "beam:runner:sink:v1") return std::make_unique<SinkNode>(context);
  if (kind == urn::kFlatten) return make_flatten(context.only_output());

  model::ParDoPayload payload;
  if (kind == urn::kParDo && payload.ParseFromString(context.transform.spec().payload())) {
    if (payload.do_fn().urn() == urn::kScatter) return make_scatter(context);
    if (payload.do_fn().urn() == urn::kGather) return make_gather(context);
    if (payload.do_fn().urn() == urn::kStage)
      return make_stage_node(context, context.bundle.resources.program.resolve(payload.do_fn().payload()), false);
  }
  throw std::runtime_error("the runner asked for a transform that this worker does not have: " + kind);
}

}  // namespace millrace::harness
