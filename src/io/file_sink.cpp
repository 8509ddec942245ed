#include "millrace/io/file_sink.h"

#include <fmt/format.h>

#include <algorithm>

#include "fs/same_files.h"
#include "io/deal_to_shards.h"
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

using detail::FolderAndShard;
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

template <class Key>
class WriteShard {
 public:
  WriteShard(const ShardTemplate& names, bool is_stream)
      : names_(names),
        is_stream_(is_stream),
        uploads_(detail::make_uploads(names)),
        written_(file_system_for(names.sink.prefix)->calls_at_once(),
                 file_system_for(names.sink.prefix)->closes_at_once() > 1) {}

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
    const std::string stem = own.is_windowed ? own.stem(window, pane, run.run) : own.sink.prefix;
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
  return written.is_unbounded() ? detail::publish_stream(written, names) : detail::publish_batch(written, names);
}

template <class Key, class Record>
PCollection<std::string> write_by_shard(const PCollection<Record>& records, ShardTemplate names,
                                        const std::string& grouping) {
  names.sink.shards = names.sink.shards.value_or(1);
  // Each record goes into one file, whatever the panes that it came in did.
  const auto once = WindowInto().discarding().with_timestamp_combiner(TimestampCombiner::kEndOfWindow);
  const detail::DealToShards<Record, Key> deal(names.sink, !records.windowing().trigger.counts_elements());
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

/// Returns the records in the windows that their files are for.
template <class Record>
PCollection<Record> in_windows_of_files(const PCollection<Record>& records, const FileSink& sink) {
  if (!sink.ignores_windows) return records;
  if (records.is_unbounded())
    builder_of(records).refuse("a stream never ends, so its files must be for windows; remove ignoring_windows()");
  return records | named("IgnoreWindows", WindowInto(GlobalWindows()).triggering(DefaultTrigger()).discarding());
}

}  // namespace

PCollection<std::string> write_records(const PCollection<std::string>& all, FileSink sink) {
  if (sink.prefix == kStandardStream && !sink.open && compression_of(sink.suffix) == Compression::kNone)
    return detail::write_standard_output(all, sink.header);
  const auto records = in_windows_of_files(all, sink);
  const ShardTemplate names = check_sink(records, std::move(sink));
  if (!names.sink.shards && !names.is_windowed)
    return publish_shards(records | named("Write", ParDo([names] { return WriteBundles(names); })), names);
  const bool is_plain = !names.sink.open && !names.sink.max_file_size;
  return is_plain ? write_by_shard<std::int64_t>(records, names, "GroupByKey")
                  : write_by_shard<FolderAndShard>(records, names, "GroupRecords");
}

PCollection<std::string> write_records(const PCollection<KV<std::string, std::string>>& all, FileSink sink) {
  const auto records = in_windows_of_files(all, sink);
  return write_by_shard<FolderAndShard>(records, check_sink(records, std::move(sink)), "GroupRecords");
}

PCollection<std::string> detail::write_sorted_blocks(const PCollection<std::string>& blocks, FileSink sink) {
  const ShardTemplate names = check_sink(blocks, std::move(sink));
  return publish_shards(write_ranges(blocks, names), names);
}

}  // namespace millrace
