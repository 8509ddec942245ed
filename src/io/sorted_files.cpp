#include "io/sorted_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <tuple>

#include "io/key_ranges.h"
#include "io/record_blocks.h"
#include "millrace/io/sorted_write.h"
#include "millrace/transforms/combine.h"
#include "millrace/transforms/sort_values.h"
#include "millrace/transforms/window.h"
#include "options/resources.h"

namespace millrace::detail {
namespace {

using RangeBlock = KV<std::int64_t, std::string>;

/// Blocks wait in checkpoints, and the program may change meanwhile.
std::string_view records_of(std::string_view block, std::string_view label) {
  if (block.starts_with(label)) return block.substr(label.size());
  throw std::runtime_error(
      "the checkpoint has rows that this sink took while it had other fields or another format. Change that back, or "
      "remove the checkpoint folder to run the job again from the start");
}

class DealToRanges {
 public:
  static constexpr bool kPlacesItsErrors = true;

  explicit DealToRanges(std::string label) : label_(std::move(label)) {}

  void process(const std::string& block, const RangeStarts& starts, MemoryBudget budget, Output<RangeBlock>& out) {
    blocks_.resize(starts.size() + 1);
    const RangeFinder ranges(starts);
    const std::size_t full_bytes = std::min<std::size_t>(budget.buffer_bytes / 2 / blocks_.size(), KiB(128).bytes);
    for (Decoder rest(records_of(block, label_)); rest.remaining() != 0;) {
      const stage::SortRecord record = stage::SortRecord::take(rest);
      const std::size_t range = ranges.find(record.key);
      Encoder& dealt = blocks_[range];
      if (dealt.size() == 0) dealt.put_raw(label_);
      record.append_to(dealt);
      if (dealt.size() >= full_bytes) emit(range, out);
    }
  }

  void finish_bundle(Output<RangeBlock>& out) {
    for (std::size_t range = 0; range < blocks_.size(); ++range) {
      if (blocks_[range].size() != 0) emit(range, out);
    }
  }

 private:
  void emit(std::size_t range, Output<RangeBlock>& out) {
    out.emit_in(Window(), kEndOfGlobalWindow,
                RangeBlock{static_cast<std::int64_t>(range), std::string(blocks_[range].bytes())});
    blocks_[range].clear();
  }

  std::string label_;
  std::vector<Encoder> blocks_;
};

/// A range has several parts only if the sink limits the size of a file.
struct RangeFile {
  std::int64_t range;
  std::int64_t part;
  std::string temporary;
};

struct WriteRange {
  static constexpr bool kPlacesItsErrors = true;

  void process(KV<std::int64_t, Iterable<std::string>>&& range, AbortHandlers& on_abort, const CheckpointInfo& run,
               MemoryBudget budget, Output<RangeFile>& out) const {
    // Blocks that are in memory already cost the sorter nothing to keep.
    Iterable<std::string> blocks = std::move(range.value);
    stage::RecordSorter sorter(budget.buffer_bytes + heap_size(blocks), *spill_folder);
    const auto add = [&](std::string block) {
      records_of(block, label);
      sorter.add_block(std::move(block), label.size());
    };
    for (auto& cell : blocks.resident()) add(std::move(cell.value));
    blocks.resident().clear();
    for (const std::string& block : blocks) add(block);

    const Uploads uploads = make_uploads(names);
    const ShardWriter::Call call{on_abort, run, budget, uploads};
    ShardWriter writer(names);
    sorter.drain([&](std::string_view record) { writer.add(record, call); });
    std::vector<std::string> temporaries = writer.finish();
    uploads->wait();
    for (std::int64_t part = 0; std::string& temporary : temporaries)
      out.emit({range.key, part++, std::move(temporary)});
  }

  ShardTemplate names;
  std::string label;
  std::shared_ptr<const std::string> spill_folder;
};

/// Unless the sink has a number of shards, the files are numbered from 0 without gaps.
struct NameRangeFiles {
  void process(const Bytes&, const std::vector<RangeFile>& unordered, Output<WrittenShard>& out) const {
    std::vector<RangeFile> files = unordered;
    std::ranges::sort(files, {}, [](const RangeFile& file) { return std::pair(file.range, file.part); });
    const FileSink& sink = names.sink;
    for (std::size_t number = 0; const RangeFile& file : files) {
      const auto range = static_cast<std::size_t>(file.range);
      if (sink.shards && range >= *sink.shards) {
        throw std::runtime_error(
            "the checkpoint has rows that this sink sorted into more shards. Change their number back, or remove the "
            "checkpoint folder to run the job again from the start");
      }
      out.emit({file.temporary, sink.shards
                                    ? names.path(sink.prefix, range, *sink.shards, static_cast<std::size_t>(file.part))
                                    : names.path(sink.prefix, number++, files.size())});
    }
  }

  ShardTemplate names;
};

}  // namespace

std::string sorted_block_label(const FileSink& sink) { return fmt::format("{:016x}", hash_bytes(label_of(sink))); }

graph::CollectionId in_one_window_to_sort(graph::Builder& builder, graph::CollectionId elements) {
  const graph::Collection input = builder.graph().collections[elements];
  if (input.unbounded)
    builder.refuse(
        "a stream has no last element, so it cannot be sorted as a whole; use GroupByKey and SortValues in each "
        "window");
  const graph::Builder::Scope scope(builder, {.name = "OneWindow"});
  const graph::Windowing global;
  return builder.add_output(builder.add_step({.operation = graph::WindowInto{}, .inputs = {elements}}), *input.type,
                            &global);
}

PCollection<WrittenShard> write_ranges(const PCollection<std::string>& blocks, const ShardTemplate& names) {
  const std::string label = sorted_block_label(names.sink);
  const ChooseRanges choose{label.size(), names.sink.shards, workers_of(PipelineOptions())};
  const auto starts = blocks | named("Sample", Combine::globally(choose)) | named("Ranges", AsSingleton());
  const auto files =
      blocks | named("Deal", ParDo(DealToRanges(label)).with_side_inputs(starts)) | named("GroupRanges", GroupByKey()) |
      named("Write", ParDo(WriteRange{names, label, spill_folder_of(builder_of(blocks))})) | named("Files", AsList());
  return blocks.pipeline() | named("StartNaming", Impulse()) |
         named("Name", ParDo(NameRangeFiles{names}).with_side_inputs(files));
}

}  // namespace millrace::detail
