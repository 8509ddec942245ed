#include "beam/harness/exits.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "beam/harness/buckets.h"
#include "beam/harness/wire_format.h"
#include "beam/portable/foreign_transform.h"
#include "millrace/stage/triggered_grouping.h"

// A runner spends microseconds on each of its elements, so one carries as many of ours as the model allows.
namespace millrace::harness {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{64} << 10U;

class BlockExit final : public Exit {
 public:
  BlockExit(bool packs, Edge& out) : packs_(packs), out_(out) {}

  void write(stage::Batch& batch, bool) override {
    // Blocks start small, so that a few elements that are each much work still spread over the workers.
    constexpr std::size_t kBlocksPerDoubling = 256;
    for (std::size_t row = 0, run_end = 0; row < batch.size();) {
      if (row == run_end) run_end = batch.stamps.run_end(row);
      const std::size_t first = row;
      const std::size_t end = std::min(run_end, row + 1 + (packs_ ? written_ / kBlocksPerDoubling : 0));
      values_.clear();
      while (row < end && values_.size() < kBlockBytes) batch.values.type().encode(batch.values.at(row++), values_);
      element_.clear();
      put_block(row - first, values_.bytes(), element_);
      written_ += row - first;
      out_.emit(batch.stamps[first], element_.bytes());
    }
  }

  void finish_bundle() override { written_ = 0; }

 private:
  bool packs_;
  Edge& out_;
  std::size_t written_ = 0;
  Encoder values_;
  Encoder element_;
};

/// Emits a key with a block.
class PairWriter {
 public:
  explicit PairWriter(Edge& out) : out_(out) {}

  /// Takes the values, and keeps the key.
  void emit(const Stamp& stamp, std::size_t count) {
    element_.clear();
    element_.put_sized(key.bytes());
    put_block(count, values.bytes(), element_);
    values.clear();
    out_.emit(stamp, element_.bytes());
  }

  Encoder key;
  Encoder values;

 private:
  Edge& out_;
  Encoder element_;
};

/// Sends each pair as an element of its own.
template <class EncodeValue>
class PairExit final : public Exit {
 public:
  PairExit(const stage::KeyCodec& keys, EncodeValue encode_value, Edge& out)
      : keys_(keys), encode_value_(std::move(encode_value)), writer_(out) {}

  void write(stage::Batch& batch, bool) override {
    for (std::size_t row = 0; row < batch.size(); ++row) {
      writer_.key.clear();
      keys_.encode_key(batch.values, row, writer_.key);
      encode_value_(batch.values, row, writer_.values);
      writer_.emit(batch.stamps[row], 1);
    }
  }

 private:
  const stage::KeyCodec& keys_;
  EncodeValue encode_value_;
  PairWriter writer_;
};

template <class EncodeValue>
std::unique_ptr<Exit> make_pair_exit(const stage::KeyCodec& keys, EncodeValue encode_value, Edge& out) {
  return std::make_unique<PairExit<EncodeValue>>(keys, std::move(encode_value), out);
}

/// Gathers each key's values within a bundle: for a GroupByKey, what lifting is for a combine.
class GatheringExit final : public Exit {
 public:
  GatheringExit(const stage::GroupingLogic& grouping, std::size_t most_bytes, Edge& out)
      : keys_(grouping.keys()), grouper_(grouping.make_grouper()), most_bytes_(most_bytes), writer_(out) {}

  void write(stage::Batch& batch, bool is_owned) override {
    constexpr std::size_t kBytesPerWindow = 256;
    if (!is_owned) {
      stage::Batch copy = batch.copy();
      return write(copy, true);
    }
    hashes_.resize(batch.size());
    keys_.hash_keys(batch.values, hashes_.data());
    for (std::size_t row = 0; row < batch.size(); row += rows_.size()) {
      rows_.resize(batch.stamps.window_run_end(row) - row);
      std::iota(rows_.begin(), rows_.end(), static_cast<std::uint32_t>(row));
      std::unique_ptr<stage::GroupTable>& table = tables_[batch.stamps.windows()[row]];
      bytes_ -= table ? table->bytes() + kBytesPerWindow : 0;
      if (!table) table = grouper_->make_table();
      table->add(batch.values, rows_, hashes_.data());
      bytes_ += table->bytes() + kBytesPerWindow;
    }
    if (bytes_ > most_bytes_) finish_bundle();
  }

  void finish_bundle() override {
    bytes_ = 0;
    for (const auto& [window, table] : std::exchange(tables_, {})) {
      const Stamp stamp{.time = window.max_timestamp(), .window = window};
      for (std::size_t entry = 0; entry < table->size(); ++entry) emit_key(*table, entry, stamp);
    }
  }

 private:
  void emit_key(const stage::GroupTable& table, std::size_t entry, const Stamp& stamp) {
    writer_.key.clear();
    table.encode_key(entry, writer_.key);
    for (std::size_t value = 0, count = table.value_count(entry); value < count;) {
      const std::size_t first = value;
      while (value < count && writer_.values.size() < kBlockBytes) table.encode_value(entry, value++, writer_.values);
      writer_.emit(stamp, value - first);
    }
  }

  const stage::KeyCodec& keys_;
  std::unique_ptr<stage::Grouper> grouper_;
  std::size_t most_bytes_;
  PairWriter writer_;
  std::map<Window, std::unique_ptr<stage::GroupTable>> tables_;
  std::size_t bytes_ = 0;
  std::vector<std::uint64_t> hashes_;
  std::vector<std::uint32_t> rows_;
};

/// Another SDK knows nothing of blocks, so it gets each element by itself.
class ForeignExit final : public Exit {
 public:
  ForeignExit(stage::ForeignTransform::WriteElement write_element, Edge& out)
      : write_element_(std::move(write_element)), out_(out) {}

  void write(stage::Batch& batch, bool) override {
    for (std::size_t row = 0; row < batch.size(); ++row) {
      element_.clear();
      write_element_(batch.values.at(row), element_);
      out_.emit(batch.stamps[row], element_.bytes());
    }
  }

 private:
  stage::ForeignTransform::WriteElement write_element_;
  Edge& out_;
  Encoder element_;
};

std::unique_ptr<Exit> make_grouping_exit(const Resources& resources, const graph::Step& step,
                                         const graph::Collection& input, Edge& out) {
  const stage::GroupingLogic& grouping = *step.as<graph::GroupByKey>().grouping;
  // A combine's accumulators have been through a table already.
  if (!grouping.merges_values() && input.windowing.allows_partial_combine())
    return std::make_unique<GatheringExit>(grouping, resources.limits.partial_combine_bytes, out);
  const auto encode_value = [&grouping](stage::Values& pairs, std::size_t row, Encoder& to) {
    grouping.encode_value(pairs, row, to);
  };
  return make_pair_exit(grouping.keys(), encode_value, out);
}

}  // namespace

std::unique_ptr<Exit> make_exit(const NodeContext& context, const stage::StageSpec::Exit& exit,
                                const std::string& output) {
  const Resources& resources = context.bundle.resources;
  Edge& out = *context.outputs.at(output);
  const graph::Step& consumer = resources.program.graph().steps[exit.consumer];
  const graph::Collection& collection = resources.program.graph().collections[exit.collection];
  if (consumer.is<graph::Foreign>()) {
    const model::Coder& coder = element_coder_of(context.bundle.descriptor, context.transform.outputs().at(output));
    return std::make_unique<ForeignExit>(consumer.as<graph::Foreign>().transform->writer(coder), out);
  }
  if (consumer.is<graph::GroupByKey>()) {
    const auto make = [&](Edge& pairs) { return make_grouping_exit(resources, consumer, collection, pairs); };
    const std::size_t buckets = count_buckets(resources.program, consumer);
    return buckets == 0 ? make(out) : make_bucket_exit(buckets, out, make);
  }
  if (consumer.keyed_logic() == nullptr) return std::make_unique<BlockExit>(!consumer.is_splittable(), out);
  const auto encode_pair = [](stage::Values& pairs, std::size_t row, Encoder& to) {
    pairs.type().encode(pairs.at(row), to);
  };
  return make_pair_exit(consumer.keyed_logic()->keys(), encode_pair, out);
}

}  // namespace millrace::harness
