#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "millrace/base/kv.h"
#include "millrace/dstream/batch_clock.h"
#include "millrace/kinesis/options.h"
#include "millrace/kinesis/record.h"
#include "millrace/transforms/pairs.h"

namespace millrace {

/// Reads and writes Amazon Kinesis. Link `Millrace::kinesis`.
class KinesisIO {
 public:
  /// The transform that `KinesisIO::read` returns.
  class Read : public LibraryTransform {
   public:
    /// Says how records get their timestamps. By default a record has the time of its arrival.
    struct Timing {
      std::function<Timestamp(const kinesis::Record&)> time_of{};
      Duration max_out_of_order{};
      std::optional<BatchClock> batches{};
    };

    Read(kinesis::StreamOptions options, SourceLine line)
        : LibraryTransform("ReadKinesis", line), options_(std::move(options)) {}

    /// The watermark then stays `max_out_of_order` behind the shard whose latest time is the earliest.
    [[nodiscard]] Read with_timestamps(std::function<Timestamp(const kinesis::Record&)> time_of,
                                       Duration max_out_of_order) const;

    /// Puts records into fixed windows by when they are read. Positions then wait for their window's output, so that
    /// grouping within those windows needs no checkpoint folder.
    [[nodiscard]] Read in_batches(Duration interval) const { return in_batches(BatchClock(interval)); }
    [[nodiscard]] Read in_batches(BatchClock clock) const;

    PCollection<kinesis::Record> expand(const PBegin& pipeline) const;

   private:
    kinesis::StreamOptions options_;
    Timing timing_;
  };

  /// The transform that `KinesisIO::write` returns.
  class Write : public LibraryTransform {
   public:
    Write(kinesis::WriteOptions options, SourceLine line)
        : LibraryTransform("WriteKinesis", line), options_(std::move(options)) {}

    PDone expand(const PCollection<KV<std::string, Bytes>>& records) const;
    PDone expand(const PCollection<KV<std::string, std::string>>& records) const;

    template <class T>
    detail::Rejected expand(const PCollection<T>&) const {
      static_assert(detail::kNever<T>,
                    "KinesisIO::write needs a PCollection of KV<std::string, Bytes> or KV<std::string, std::string>: a "
                    "partition key and data.");
      return {};
    }

   private:
    kinesis::WriteOptions options_;
  };

  /// A stream's records, each key's in order. The collection is unbounded unless the options have a limit.
  static Read read(kinesis::StreamOptions options, SourceLine line = SourceLine::current()) {
    return {std::move(options), line};
  }

  /// Puts pairs of partition key and data, at least once, and each key's in the order in which they come.
  static Write write(kinesis::WriteOptions options, SourceLine line = SourceLine::current()) {
    return {std::move(options), line};
  }
};

}  // namespace millrace
