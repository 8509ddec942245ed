#include "beam/harness/wire_format.h"

#include <stdexcept>

#include "beam/portable/value_shape.h"

namespace millrace::harness {
namespace {

constexpr std::string_view kLengthPrefix = "beam:coder:length_prefix:v1";

}  // namespace

CoderTree read_coder(const fn_api::ProcessBundleDescriptor& descriptor, const std::string& coder_id) {
  const model::Coder& coder = descriptor.coders().at(coder_id);
  if (coder.spec().urn() == portable::urn::kRowCoder) {
    portable::RowSchema schema;
    if (!schema.ParseFromString(coder.spec().payload())) throw std::runtime_error("a row's schema is malformed");
    return portable::shape_of(schema);
  }
  if (coder.spec().urn() == kLengthPrefix) {
    const std::string& inner = descriptor.coders().at(coder.component_coder_ids().at(0)).spec().urn();
    const bool has_own_length = inner == "beam:coder:bytes:v1" || inner == "beam:coder:string_utf8:v1";
    return {.kind = has_own_length ? CoderTree::Kind::kBytes : CoderTree::Kind::kLengthPrefix};
  }
  CoderTree tree{.kind = CoderTree::kind_of_urn(coder.spec().urn())};
  for (const std::string& component : coder.component_coder_ids())
    tree.components.push_back(read_coder(descriptor, component));
  return tree;
}

CoderTree window_coder_of(const fn_api::ProcessBundleDescriptor& descriptor, const std::string& collection_id) {
  const std::string& strategy = descriptor.pcollections().at(collection_id).windowing_strategy_id();
  return read_coder(descriptor, descriptor.windowing_strategies().at(strategy).window_coder_id());
}

const model::Coder& element_coder_of(const fn_api::ProcessBundleDescriptor& descriptor,
                                     const std::string& collection_id) {
  const model::Coder& coder = descriptor.coders().at(descriptor.pcollections().at(collection_id).coder_id());
  return coder.spec().urn() == kLengthPrefix ? descriptor.coders().at(coder.component_coder_ids().at(0)) : coder;
}

std::string_view take_value(const CoderTree& coder, Decoder& in) {
  if (coder.kind == CoderTree::Kind::kLengthPrefix) return in.get_sized();
  Decoder start = in;
  portable::skip_value(coder, in);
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
