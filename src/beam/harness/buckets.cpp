#include "beam/harness/buckets.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "millrace/base/hash.h"
#include "millrace/stage/triggered_grouping.h"

namespace millrace::harness {
namespace {

class BucketExit final : public Exit, private Node {
 public:
  BucketExit(std::size_t buckets, Edge& out, const std::function<std::unique_ptr<Exit>(Edge&)>& make_inner)
      : buckets_(buckets), out_(out) {
    pairs_.consumers.push_back(this);
    inner_ = make_inner(pairs_);
  }

  void write(stage::Batch& batch, bool is_owned) override { inner_->write(batch, is_owned); }

  void finish_bundle() override {
    inner_->finish_bundle();
    flush();
  }

 private:
  void receive(const Stamp& stamp, std::string_view pair) override {
    constexpr std::size_t kMostBytes = std::size_t{8} << 20U;
    std::vector<std::string>& buckets = windows_[stamp.window];
    if (buckets.empty()) {
      buckets.resize(buckets_);
      bytes_ += buckets_ * sizeof(std::string);
    }
    buckets[detail::hash_bytes(Decoder(pair).get_sized()) % buckets_] += pair;
    bytes_ += pair.size();
    if (bytes_ >= kMostBytes) flush();
  }

  void flush() {
    bytes_ = 0;
    Encoder element;
    for (const auto& [window, buckets] : std::exchange(windows_, {})) {
      for (std::size_t bucket = 0; bucket < buckets.size(); ++bucket) {
        if (buckets[bucket].empty()) continue;
        element.clear();
        element.put_sized(std::to_string(bucket));
        element.put_sized(buckets[bucket]);
        out_.emit({.time = window.max_timestamp(), .window = window}, element.bytes());
      }
    }
  }

  std::size_t buckets_;
  Edge& out_;
  Edge pairs_;
  std::unique_ptr<Exit> inner_;
  std::map<Window, std::vector<std::string>> windows_;  // Each string is keys, each followed by a block.
  std::size_t bytes_ = 0;
};

}  // namespace

// A bucket's window must fit in memory whole. So buckets are used only where little goes into one.
std::size_t count_buckets(const portable::Program& program, const graph::Step& grouping) {
  constexpr std::chrono::minutes kLongestWindow{1};
  constexpr std::size_t kInStream = 256;
  constexpr std::size_t kInBatchForEachSlot = 1024;
  const graph::Collection& input = program.graph().collections[grouping.inputs.front()];
  const graph::Windowing& windowing = input.windowing;
  // Triggers, sessions and timestamp combiners act for each key.
  if (program.target().runner != RunnerKind::kFlink || grouping.keyed_logic() != nullptr ||
      windowing.timestamp_combiner != TimestampCombiner::kEndOfWindow)
    return 0;
  if (input.unbounded) {
    const auto standard = windowing.is_global() ? std::nullopt : windowing.window_fn->standard();
    return standard && standard->size <= kLongestWindow ? kInStream : 0;
  }
  if (program.target().unbounded || !grouping.as<graph::GroupByKey>().grouping->merges_values()) return 0;
  return kInBatchForEachSlot * std::max<std::size_t>(program.options().cluster.parallelism.value_or(16), 4);
}

std::unique_ptr<Exit> make_bucket_exit(std::size_t buckets, Edge& out,
                                       const std::function<std::unique_ptr<Exit>(Edge&)>& make_inner) {
  return std::make_unique<BucketExit>(buckets, out, make_inner);
}

void for_each_key_in_bucket(Decoder& group,
                            const std::function<void(std::string_view key, const Block& values)>& take) {
  using Piece = std::pair<std::string_view, Block>;
  std::vector<Piece> pieces;
  group.get_sized();  // The bucket's number.
  group.get_each([&] {
    for (Decoder in(group.get_sized()); in.remaining() != 0;) {
      const std::string_view key = in.get_sized();
      pieces.emplace_back(key, take_block(in));
    }
  });
  std::ranges::stable_sort(pieces, {}, &Piece::first);

  std::string values;
  for (auto piece = pieces.begin(); piece != pieces.end();) {
    const std::string_view key = piece->first;
    std::size_t count = 0;
    for (values.clear(); piece != pieces.end() && piece->first == key; ++piece) {
      count += piece->second.count;
      values += piece->second.values;
    }
    take(key, {count, values});
  }
}

}  // namespace millrace::harness
