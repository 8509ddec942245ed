#include "io/record_blocks.h"

#include <stdexcept>
#include <tuple>

#include "millrace/coders/encode.h"

namespace millrace::detail {
namespace {

constexpr std::string_view kLabelMark("\x80\x00", 2);
constexpr std::size_t kLabelSizeBytes = 4;

/// Whether the records are lines, and the sink's layout, header and suffix.
using Label = std::tuple<bool, std::string, std::optional<std::string>, std::string>;

}  // namespace

std::string label_of(const FileSink& sink) {
  Encoder out;
  encode(Label(!sink.open, sink.layout, sink.header, sink.suffix), out);
  return std::string(out.bytes());
}

void end_block_of_lines(std::string_view label, std::string& block) {
  Encoder end;
  end.put_big_endian(label.size(), kLabelSizeBytes);
  end.put_byte(0);
  block.append(label).append(end.bytes());
}

void start_sized_block(std::string_view label, std::string& block) {
  Encoder start;
  start.put_raw(kLabelMark);
  start.put_sized(label);
  block.append(start.bytes());
}

BlockWriter::BlockWriter(const ShardTemplate& names, const ShardWriter::Call& call)
    : names_(names), call_(call), main_(names) {
  routes_.try_emplace(label_of(names.sink));
}

void BlockWriter::add_lines(std::string_view block) {
  std::string_view label;
  if (block.ends_with('\0')) {
    const std::size_t label_end = block.size() - 1 - kLabelSizeBytes;
    const std::size_t label_size = Decoder(block.substr(label_end)).get_big_endian(kLabelSizeBytes);
    label = block.substr(label_end - label_size, label_size);
    block = block.substr(0, label_end - label_size);
  }
  add(block.substr(0, block.size() - 1), route_for(label));
}

void BlockWriter::add_sized(std::string_view block) {
  const bool has_label = block.starts_with(kLabelMark);
  Decoder in(block.substr(has_label ? kLabelMark.size() : 0));
  Route& route = route_for(has_label ? in.get_sized() : "");
  while (in.remaining() > 0) add(in.get_sized(), route);
}

std::vector<BlockWriter::File> BlockWriter::finish() {
  std::vector<File> files;
  for (std::string& temporary : main_.finish()) files.push_back({std::move(temporary), names_.sink.suffix});
  for (auto& [label, route] : routes_) {
    if (!route.apart) continue;
    for (std::string& temporary : route.apart->finish()) files.push_back({std::move(temporary), route.suffix});
  }
  return files;
}

BlockWriter::Route& BlockWriter::route_for(std::string_view label) {
  const auto known = routes_.find(label);
  return known != routes_.end() ? known->second : routes_.emplace(label, plan_route(label)).first->second;
}

BlockWriter::Route BlockWriter::plan_route(std::string_view label) const {
  const FileSink& now = names_.sink;
  if (label.empty()) return {.convert = now.adapt ? now.adapt("").convert : nullptr};
  Decoder in(label);
  const auto [is_text, layout, header, suffix] = decode<Label>(in);
  FileSink earlier{.suffix = now.suffix, .header = header};
  if (is_text != !now.open || layout.empty() != now.layout.empty()) {
    if (!is_text) {
      throw std::runtime_error(
          "the checkpoint has rows that this sink took while it wrote another format. Change the format back until "
          "they are written, as they are by a drain");
    }
    earlier.suffix = suffix;
  } else if (layout != now.layout) {
    EarlierRecords records = now.adapt(layout);
    if (records.convert) return {.convert = std::move(records.convert)};
    earlier.open = std::move(records.open);
  } else if (header == now.header) {
    return {};
  }
  return {.apart = ShardWriter(names_, earlier), .suffix = earlier.suffix};
}

void BlockWriter::add(std::string_view record, Route& route) {
  if (route.convert) {
    converted_.clear();
    route.convert(record, converted_);
    record = converted_;
  }
  ShardWriter& writer = route.apart ? *route.apart : main_;
  writer.add(record, call_);
}

}  // namespace millrace::detail
