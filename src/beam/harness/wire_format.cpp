#include "beam/harness/wire_format.h"

#include <stdexcept>

namespace millrace::harness {

CoderTree read_coder(const fn_api::ProcessBundleDescriptor& descriptor, const std::string& coder_id) {
  const model::Coder& coder = descriptor.coders().at(coder_id);
  CoderTree tree{.kind = CoderTree::kind_of_urn(coder.spec().urn())};
  for (const std::string& component : coder.component_coder_ids())
    tree.components.push_back(read_coder(descriptor, component));
  if (tree.kind != CoderTree::Kind::kLengthPrefix) return tree;
  if (tree.components.at(0).kind == CoderTree::Kind::kBytes) return tree.components[0];
  throw std::runtime_error("the runner put a length prefix around a standard coder: " + tree.fingerprint());
}

CoderTree window_coder_of(const fn_api::ProcessBundleDescriptor& descriptor, const std::string& collection_id) {
  const std::string& strategy = descriptor.pcollections().at(collection_id).windowing_strategy_id();
  return read_coder(descriptor, descriptor.windowing_strategies().at(strategy).window_coder_id());
}

namespace {

void skip_value(const CoderTree& coder, Decoder& in) {
  using enum CoderTree::Kind;
  switch (coder.kind) {
    case kBytes:
      in.get_sized();
      break;
    case kVarint:
      in.get_varint();
      break;
    case kDouble:
      in.get_raw(sizeof(double));
      break;
    case kKv:
      for (const CoderTree& component : coder.components) skip_value(component, in);
      break;
    case kIterable:
      in.get_each([&] { skip_value(coder.components.at(0), in); });
      break;
    default:
      throw std::runtime_error("the runner sent a coder that was never declared: " + coder.fingerprint());
  }
}

}  // namespace

std::string_view take_value(const CoderTree& coder, Decoder& in) {
  Decoder start = in;
  skip_value(coder, in);
  return start.get_raw(start.remaining() - in.remaining());
}

void put_block(std::size_t count, std::string_view values, Encoder& out) {
  Encoder head;
  head.put_varint(count);
  out.put_varint(head.size() + values.size());
  out.put_raw(head.bytes());
  out.put_raw(values);
}

Block take_block(Decoder& in) {
  Decoder block(in.get_sized());
  const std::size_t count = block.get_varint();
  return {count, block.get_raw(block.remaining())};
}

void put_header(const CoderTree& windows, const Stamp& stamp, Encoder& out) {
  encode_windowed_header(windows, {stamp.time, {stamp.window}, stamp.pane}, out);
}

}  // namespace millrace::harness
