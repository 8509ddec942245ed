#include <fmt/format.h>

#include <filesystem>

#include "io/shard_files.h"
#include "millrace/io/text_io.h"
#include "millrace/transforms/group_by_key.h"
#include "millrace/transforms/map.h"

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

  void process(const std::string& line, AbortHandlers& on_abort) {
    if (!file_) file_ = std::make_unique<PendingShard>(names_, on_abort);
    block_.append(line).push_back('\n');
    if (block_.size() >= kBlockBytes) write_block();
  }

  void finish_bundle(Output<WrittenShard>& out) {
    if (!file_) return;
    write_block();
    out.emit({0, std::exchange(file_, nullptr)->close()});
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

  explicit DealToShards(std::size_t shards) : blocks_(shards) {}

  void process(const std::string& line, Output<Block>& out) {
    blocks_[next_].append(line).push_back('\n');
    next_ = (next_ + 1) % blocks_.size();
    bytes_ += line.size() + 1;
    if (bytes_ >= std::max(kBlockBytes, kLeastBlockBytes * blocks_.size())) finish_bundle(out);
  }

  void finish_bundle(Output<Block>& out) {
    for (std::size_t shard = 0; shard < blocks_.size(); ++shard) {
      if (!blocks_[shard].empty())
        out.emit({static_cast<std::int64_t>(shard), Bytes(std::string_view(blocks_[shard]))});
      blocks_[shard].clear();
      if (blocks_[shard].capacity() > 2 * kBlockBytes) blocks_[shard].shrink_to_fit();
    }
    bytes_ = 0;
  }

 private:
  static constexpr std::size_t kLeastBlockBytes = 64;

  std::vector<std::string> blocks_;
  std::size_t next_ = 0;
  std::size_t bytes_ = 0;
};

struct WriteShard {
  WrittenShard operator()(const KV<std::int64_t, Iterable<Bytes>>& shard, AbortHandlers& on_abort) const {
    PendingShard file(names, on_abort);
    for (const Bytes& block : shard.value) file.append(block.text());
    return {shard.key, file.close()};
  }

  ShardTemplate names;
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
  if (!lines.windowing().is_global()) {
    builder.refuse("the lines must be in the global window; apply WindowInto(GlobalWindows()) first");
  }
  try {
    file_system_for(prefix_);
  } catch (const std::invalid_argument& error) {
    builder.refuse(error.what());
  }
  builder.claim(fmt::format("the files {}-*{}", std::filesystem::path(prefix_).lexically_normal().string(), suffix_));

  const ShardTemplate names{prefix_, suffix_, header_ ? *header_ + "\n" : ""};
  const PCollection<WrittenShard> written =
      shards_ ? lines | named("Shard", ParDo(DealToShards(*shards_))) | GroupByKey() |
                    named("Write", Map(WriteShard{names}))
              : lines | named("Write", ParDo([names] { return WriteBundles(names); }));
  return detail::publish_shards(written, names, shards_);
}

}  // namespace millrace
