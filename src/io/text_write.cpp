#include <fmt/format.h>

#include <filesystem>
#include <map>

#include "io/shard_files.h"
#include "millrace/io/text_io.h"
#include "millrace/transforms/group_by_key.h"
#include "millrace/transforms/map.h"
#include "millrace/transforms/window.h"

namespace millrace {
namespace {

using detail::PendingShard;
using detail::ShardTemplate;
using detail::WrittenShard;

constexpr std::size_t kBlockBytes = std::size_t{128} << 10U;
constexpr std::size_t kMostShards = 99'999;

/// Writes each bundle to a file of its own.
class WriteBundles {
 public:
  explicit WriteBundles(ShardTemplate names) : names_(std::move(names)) {}

  void process(const std::string& line, AbortHandlers& on_abort, const CheckpointInfo& run) {
    if (!file_) file_ = std::make_unique<PendingShard>(names_, on_abort, run);
    block_.append(line).push_back('\n');
    if (block_.size() >= kBlockBytes) write_block();
  }

  void finish_bundle(Output<WrittenShard>& out) {
    if (!file_) return;
    write_block();
    out.emit({std::exchange(file_, nullptr)->close(), ""});
  }

 private:
  void write_block() {
    file_->append(block_);
    block_.clear();
  }

  ShardTemplate names_;
  std::unique_ptr<PendingShard> file_;
  std::string block_;
};

/// Deals lines to shards in turn, and packs them into blocks so that the grouping moves few elements.
class DealToShards {
 public:
  using Block = KV<std::int64_t, Bytes>;

  /// A trigger that counts lines must see each on its own.
  DealToShards(std::size_t shards, bool packs)
      : shards_(shards), most_bytes_(packs ? std::max(kBlockBytes, kLeastBlockBytes * shards) : 0) {}

  void process(const std::string& line, const Window& window, Output<Block>& out) {
    blocks_[{window, next_}].append(line).push_back('\n');
    next_ = (next_ + 1) % shards_;
    bytes_ += line.size() + 1;
    if (bytes_ >= most_bytes_) finish_bundle(out);
  }

  void finish_bundle(Output<Block>& out) {
    for (auto& [place, block] : std::exchange(blocks_, {})) {
      const auto& [window, shard] = place;
      out.emit_in(window, std::min(window.max_timestamp(), kEndOfGlobalWindow),
                  Block{static_cast<std::int64_t>(shard), Bytes(std::move(block))});
    }
    bytes_ = 0;
  }

 private:
  static constexpr std::size_t kLeastBlockBytes = 64;

  std::size_t shards_;
  std::size_t most_bytes_;
  std::map<std::pair<Window, std::size_t>, std::string> blocks_;
  std::size_t next_ = 0;
  std::size_t bytes_ = 0;
};

struct WriteShard {
  void process(const KV<std::int64_t, Iterable<Bytes>>& blocks, const Window& window, const Pane& pane,
               AbortHandlers& on_abort, const CheckpointInfo& run, Output<WrittenShard>& out) const {
    if (blocks.value.empty()) return;
    PendingShard file(names, on_abort, run);
    for (const Bytes& block : blocks.value) file.append(block.text());
    const auto shard = static_cast<std::size_t>(blocks.key);
    out.emit({file.close(),
              names.is_windowed ? names.path(window, pane, run.generation, shard, shards) : names.path(shard, shards)});
  }

  ShardTemplate names;
  std::size_t shards;
};

}  // namespace

TextIO::Write TextIO::Write::with_num_shards(std::size_t count) const {
  Write copy = *this;
  copy.shards_ = count;
  return copy;
}

TextIO::Write TextIO::Write::with_suffix(std::string suffix) const {
  Write copy = *this;
  copy.suffix_ = std::move(suffix);
  return copy;
}

TextIO::Write TextIO::Write::with_header(std::string header) const {
  Write copy = *this;
  copy.header_ = std::move(header);
  return copy;
}

PCollection<std::string> TextIO::Write::expand(const PCollection<std::string>& lines) const {
  graph::Builder& builder = builder_of(lines);
  if (prefix_.empty() || prefix_.ends_with('/')) {
    builder.refuse(fmt::format("the output \"{0}\" must be the start of a file's name, such as \"{0}part\"", prefix_));
  }
  if (suffix_.find('/') != std::string::npos) builder.refuse("the suffix cannot contain a slash");
  if (shards_ && (*shards_ == 0 || *shards_ > kMostShards)) {
    builder.refuse(fmt::format("the number of shards must be from 1 to {}, not {}", kMostShards, *shards_));
  }
  try {
    file_system_for(prefix_);
  } catch (const std::invalid_argument& error) {
    builder.refuse(error.what());
  }
  builder.claim(fmt::format("the files {}-*{}", std::filesystem::path(prefix_).lexically_normal().string(), suffix_));

  const graph::Windowing windowing = lines.windowing();
  const ShardTemplate names{prefix_, suffix_, header_ ? *header_ + "\n" : "",
                            !windowing.is_global() || lines.is_unbounded()};
  if (!shards_ && !names.is_windowed) {
    return detail::publish_shards(lines | named("Write", ParDo([names] { return WriteBundles(names); })), names,
                                  shards_);
  }

  // Each line goes into one file, whatever the panes that it came in did.
  const auto once = WindowInto().discarding().with_timestamp_combiner(TimestampCombiner::kEndOfWindow);
  const std::size_t shards = shards_.value_or(1);
  const auto blocks = lines | named("Shard", ParDo(DealToShards(shards, !windowing.trigger.counts_elements())));
  const auto groups = blocks | (names.is_windowed ? once : once.triggering(DefaultTrigger())) | GroupByKey();
  return detail::publish_shards(groups | named("Write", ParDo(WriteShard{names, shards})), names, shards);
}

}  // namespace millrace
