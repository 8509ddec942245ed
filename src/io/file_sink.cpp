#include "millrace/io/file_sink.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "fs/same_files.h"
#include "io/overlapped_output.h"
#include "io/publish.h"
#include "io/record_blocks.h"
#include "io/shard_files.h"
#include "io/sorted_files.h"
#include "io/standard_streams.h"
#include "millrace/fs/compression.h"
#include "millrace/io/sorted_write.h"
#include "millrace/transforms/group_by_key.h"
#include "millrace/transforms/map.h"
#include "millrace/transforms/window.h"

namespace millrace {
namespace {

using detail::ShardTemplate;
using detail::ShardWriter;
using detail::WrittenShard;

/// Writes each bundle to files of its own.
class WriteBundles {
 public:
  explicit WriteBundles(const ShardTemplate& names) : uploads_(detail::make_uploads(names)), writer_(names) {}

  void process(const std::string& record, AbortHandlers& on_abort, const CheckpointInfo& run, MemoryBudget budget) {
    writer_.add(record, {on_abort, run, budget, uploads_});
  }

  void finish_bundle(Output<WrittenShard>& out) {
    std::vector<std::string> temporaries = writer_.finish();
    uploads_->wait();
    for (std::string& temporary : temporaries) out.emit({std::move(temporary), ""});
  }

 private:
  detail::Uploads uploads_;
  ShardWriter writer_;
};

// Under a plain shard number, a block's records are lines. Under a folder and a number they are sized.
using FolderAndShard = KV<std::string, std::int64_t>;

/// Deals each folder's records to its shards in turn.
template <class Record, class Key>
class DealToShards {
 public:
  using Block = KV<Key, Bytes>;

  /// A trigger that counts records must see each on its own.
  DealToShards(const FileSink& sink, bool packs)
      : shards_(sink.shards.value_or(1)), packs_(packs), label_(detail::label_of(sink)) {}

  /// Taking the pane says that the records of every pane are wanted, even if they repeat an earlier one's.
  void process(const Record& record, const Window& window, const Pane&, MemoryBudget budget, Output<Block>& out) {
    if constexpr (std::is_same_v<Record, std::string>) add(window, "", record);
    else add(window, record.key, record.value);
    if (!packs_ || bytes_ >= std::clamp<std::size_t>(budget.buffer_bytes / 4, KiB(128).bytes, MiB(8).bytes))
      finish_bundle(out);
  }

  void finish_bundle(Output<Block>& out) {
    for (auto& [window, folders] : std::exchange(windows_, {})) {
      const Timestamp time = std::min(window.max_timestamp(), kEndOfGlobalWindow);
      for (auto& [name, folder] : folders) {
        for (auto& [shard, block] : folder.blocks) {
          if constexpr (kIsSized) {
            out.emit_in(window, time, Block{{name, shard}, Bytes(std::move(block))});
          } else {
            detail::end_block_of_lines(label_, block);
            out.emit_in(window, time, Block{shard, Bytes(std::move(block))});
          }
        }
      }
    }
    bytes_ = 0;
  }

 private:
  static constexpr bool kIsSized = std::is_same_v<Key, FolderAndShard>;
  static constexpr std::size_t kBytesOfAnEntry = 160;

  struct Folder {
    std::size_t next;
    std::map<std::int64_t, std::string> blocks{};
  };

  void add(const Window& window, const std::string& name, std::string_view record) {
    Folder& folder = windows_[window].try_emplace(name, Folder{records_++}).first->second;
    std::string& block = folder.blocks[static_cast<std::int64_t>(folder.next++ % shards_)];
    bytes_ += record.size() + (block.empty() ? kBytesOfAnEntry + name.size() + label_.size() : 1);
    if constexpr (kIsSized) {
      if (block.empty()) detail::start_sized_block(label_, block);
      size_.clear();
      size_.put_varint(record.size());
      block.append(size_.bytes()).append(record);
    } else {
      block.append(record).push_back('\n');
    }
  }

  std::size_t shards_;
  bool packs_;
  std::string label_;
  std::map<Window, std::map<std::string, Folder>> windows_;
  std::size_t records_ = 0;
  std::size_t bytes_ = 0;
  Encoder size_;
};

template <class Key>
class WriteShard {
 public:
  WriteShard(const ShardTemplate& names, bool is_stream)
      : names_(names),
        is_stream_(is_stream),
        uploads_(detail::make_uploads(names)),
        written_(file_system_for(names.sink.prefix)->calls_at_once()) {}

  void process(const KV<Key, Iterable<Bytes>>& blocks, Timestamp time, const Window& window, const Pane& pane,
               AbortHandlers& on_abort, const CheckpointInfo& run, MemoryBudget budget, Output<WrittenShard>& out) {
    detail::BlockWriter writer(names_, {on_abort, run, budget, uploads_});
    FolderAndShard place;
    if constexpr (std::is_same_v<Key, FolderAndShard>) {
      place = blocks.key;
      for (const Bytes& block : blocks.value) writer.add_sized(block.text());
    } else {
      place.value = blocks.key;
      for (const Bytes& block : blocks.value) writer.add_lines(block.text());
    }
    ShardTemplate own = names_.below(place.key);
    const std::string stem = own.is_windowed ? own.stem(window, pane, run.generation) : own.sink.prefix;
    const auto shard = static_cast<std::size_t>(place.value);
    // Records that were dealt while the sink had more shards keep theirs, under a count that it fits in.
    const std::size_t count = std::max(own.sink.shards.value_or(1), shard + 1);
    for (std::size_t part = 0; detail::BlockWriter::File& file : writer.finish()) {
      own.sink.suffix = file.suffix;
      const WrittenShard written{std::move(file.temporary), own.path(stem, shard, count, part++)};
      const auto choose_path = [own, written, is_stream = is_stream_] {
        return is_stream ? WrittenShard{written.temporary, detail::first_free_path(own, written.path)} : written;
      };
      written_.add(choose_path, {time, window, pane}, out);
    }
  }

  void finish_bundle(Output<WrittenShard>& out) {
    uploads_->wait();
    written_.finish_bundle(out);
  }

 private:
  ShardTemplate names_;
  bool is_stream_;
  detail::Uploads uploads_;
  detail::OverlappedOutput<WrittenShard> written_;  // It holds elements back exactly when uploads are unfinished.
};

PCollection<std::string> publish_shards(const PCollection<WrittenShard>& written, const ShardTemplate& names) {
  builder_of(written).on_resume([names](const CheckpointInfo& run) { detail::remove_orphans(names, run); });
  return written.is_unbounded() ? detail::publish_stream(written, names) : detail::publish_batch(written, names);
}

template <class Key, class Record>
PCollection<std::string> write_by_shard(const PCollection<Record>& records, ShardTemplate names,
                                        const std::string& grouping) {
  names.sink.shards = names.sink.shards.value_or(1);
  // Each record goes into one file, whatever the panes that it came in did.
  const auto once = WindowInto().discarding().with_timestamp_combiner(TimestampCombiner::kEndOfWindow);
  const DealToShards<Record, Key> deal(names.sink, !records.windowing().trigger.counts_elements());
  const auto groups = records | named("Shard", ParDo(deal)) |
                      (names.is_windowed ? once : once.triggering(DefaultTrigger())) | named(grouping, GroupByKey());
  const auto make_writer = [names, is_stream = groups.is_unbounded()] { return WriteShard<Key>(names, is_stream); };
  return publish_shards(groups | named("Write", ParDo(make_writer)), names);
}

template <class Record>
ShardTemplate check_sink(const PCollection<Record>& records, FileSink sink) {
  constexpr bool kHasFolders = !std::is_same_v<Record, std::string>;
  constexpr std::size_t kMostShards = 99'999;
  graph::Builder& builder = builder_of(records);
  if (sink.prefix == kStandardStream) builder.refuse("standard output takes only plain lines, with no folders");
  if (kHasFolders && sink.prefix.ends_with('/')) sink.prefix += "part";
  if (sink.prefix.empty() || sink.prefix.ends_with('/'))
    builder.refuse(
        fmt::format("the output \"{0}\" must be the start of a file's name, such as \"{0}part\"", sink.prefix));
  if (sink.suffix.find('/') != std::string::npos) builder.refuse("the suffix cannot contain a slash");
  if (sink.shards && (*sink.shards == 0 || *sink.shards > kMostShards))
    builder.refuse(fmt::format("the number of shards must be from 1 to {}, not {}", kMostShards, *sink.shards));
  if (sink.max_file_size == ByteSize{0}) builder.refuse("the largest file size must be positive");
  if (names_unwritable_format(sink.suffix)) {
    builder.refuse(fmt::format("the suffix \"{}\" names a format that cannot be written; use .gz, .zst, .bz2 or .xz",
                               sink.suffix));
  }
  if (sink.open && (sink.header || compression_of(sink.suffix) != Compression::kNone))
    builder.refuse("this format has its own header and compression");
  try {
    file_system_for(sink.prefix);
  } catch (const std::invalid_argument& error) {
    builder.refuse(error.what());
  }
  builder.claim(fmt::format("the files {}-*{}", detail::with_real_folder(sink.prefix), sink.suffix));
  return {std::move(sink), !records.windowing().is_global() || records.is_unbounded(), kHasFolders};
}

}  // namespace

PCollection<std::string> write_records(const PCollection<std::string>& records, FileSink sink) {
  if (sink.prefix == kStandardStream && !sink.open && compression_of(sink.suffix) == Compression::kNone)
    return detail::write_standard_output(records, sink.header);
  const ShardTemplate names = check_sink(records, std::move(sink));
  if (!names.sink.shards && !names.is_windowed)
    return publish_shards(records | named("Write", ParDo([names] { return WriteBundles(names); })), names);
  const bool is_plain = !names.sink.open && !names.sink.max_file_size;
  return is_plain ? write_by_shard<std::int64_t>(records, names, "GroupByKey")
                  : write_by_shard<FolderAndShard>(records, names, "GroupRecords");
}

PCollection<std::string> write_records(const PCollection<KV<std::string, std::string>>& records, FileSink sink) {
  return write_by_shard<FolderAndShard>(records, check_sink(records, std::move(sink)), "GroupRecords");
}

PCollection<std::string> detail::write_sorted_blocks(const PCollection<std::string>& blocks, FileSink sink) {
  const ShardTemplate names = check_sink(blocks, std::move(sink));
  return publish_shards(write_ranges(blocks, names), names);
}

}  // namespace millrace
