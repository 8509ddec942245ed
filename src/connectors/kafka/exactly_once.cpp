#include "connectors/kafka/exactly_once.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>

#include "base/connector_memory.h"
#include "connectors/kafka/transactional_producer.h"
#include "millrace/base/hash.h"
#include "millrace/base/log.h"
#include "millrace/io/transactional_sink.h"
#include "millrace/transforms/sample.h"

// Each series of batches has a transactional id and a consumer group of its own. A transaction holds some batches and a
// marker with the last one's number, so whoever takes the series over can tell which have been written.
namespace millrace::kafka {
namespace {

/// What this process knows of a series. It outlasts the writers, of which there is one at a time.
struct SeriesHistory {
  bool has_taken_over = false;
  std::optional<Marker> first_marker;  ///< This is the one that it found then.
  std::int64_t last_batch_tried = 0;   ///< It has asked for no later batch to be committed.
};

/// What the copies and writers of one sink share within a process.
class Destination {
 public:
  Destination(Cluster to_cluster, std::string to_topic, ExactlyOnceOptions with_options)
      : cluster(std::move(to_cluster)), topic(std::move(to_topic)), options(std::move(with_options)) {}

  SeriesHistory& history_of(const std::string& series_id) {
    const detail::Lock lock(mutex_);
    return histories_[series_id];
  }

  const Cluster cluster;
  const std::string topic;
  const ExactlyOnceOptions options;
  const std::uint64_t run = detail::random_number();
  const Timestamp started_at = wall_time();
  const detail::BufferShare memory{detail::BufferShare::Kind::kStream};
  RetryWarnings warnings;

 private:
  detail::Mutex mutex_;
  std::map<std::string, SeriesHistory> histories_ MILLRACE_GUARDED_BY(mutex_);
};

class BatchWriter final : public TransactionWriter {
 public:
  BatchWriter(std::shared_ptr<Destination> to, const BatchSeries& series)
      : to_(std::move(to)),
        series_(series),
        id_(to_->options.id_prefix + series.id),
        history_(to_->history_of(series.id)),
        producer_(connect()) {}

  std::int64_t recover() override {
    const std::optional<Marker> marker = producer_->take_over();
    // Being fenced proves no rival, since a broker also fences a producer whose transaction times out. A marker does.
    if (history_.has_taken_over && marker && marker->run != to_->run && marker != history_.first_marker) {
      throw FatalError(fmt::format(
          "another job has taken over the transactional id {}, and written to \"{}\". It resumed from this job's "
          "checkpoints, or from a copy of them, so this one must stay stopped",
          id_, to_->topic));
    }
    const bool is_usable = marker && !is_of_another_history(*marker);
    if (!is_usable) require_pending_batches_unwritten(marker);
    if (!history_.has_taken_over) history_.first_marker = marker;
    history_.has_taken_over = true;
    return is_usable ? marker->last_batch : series_.known_committed;
  }

  void write(std::string_view batch) override {
    std::size_t count = 0;
    for (Decoder in(batch); in.remaining() != 0; ++count) {
      UnpackedRecord record = unpack(in);
      if (to_->options.drop_records_over && record.size > to_->options.drop_records_over->bytes) {
        log(LogLevel::kWarning, fmt::format("a record of {} bytes is left out of \"{}\", as drop_records_over says",
                                            record.size, to_->topic));
      } else {
        producer_->send(record);
      }
    }
    // Records are copied once more as they are compressed or sent. A longer queue only falls out of the cache.
    const std::size_t queue_bytes = to_->memory.part(2 * to_->options.shards, KiB(256), MiB(2));
    producer_->await_deliveries(queue_bytes / memory_of_record(0, batch.size() / std::max<std::size_t>(count, 1)));
  }

  void commit(std::int64_t last_batch) override {
    history_.last_batch_tried = std::max(history_.last_batch_tried, last_batch);
    producer_->commit({last_batch, to_->run, std::max(wall_time(), series_.oldest_pending)});
  }

 private:
  /// A login or a topic that has worked is waited for, as by a client that had never lost its connection.
  std::unique_ptr<TransactionalProducer> connect() const {
    try {
      return std::make_unique<TransactionalProducer>(to_->cluster, to_->topic, id_, to_->warnings);
    } catch (const Interrupted&) {
      throw;
    } catch (const FatalError& error) {
      if (history_.has_taken_over) throw ServiceUnavailable(error.what());
      throw;
    }
  }

  /// A job that resumes from an old copy of its checkpoints makes other batches under numbers that are taken. The
  /// marker then claims a batch that had not been made when it was committed.
  bool is_of_another_history(const Marker& marker) const {
    return marker.last_batch > series_.known_committed && marker.committed_at < series_.oldest_pending;
  }

  void require_pending_batches_unwritten(const std::optional<Marker>& unusable) {
    const std::optional<std::string> doubt =
        unusable ? "shows that the job once went on beyond this checkpoint, which must be an old copy" : find_doubt();
    if (!doubt) return;
    const std::string problem = fmt::format(
        "cannot tell whether the records that await \"{}\" in the checkpoint have been written. The group {} {}",
        to_->topic, id_, *doubt);
    if (!to_->options.accept_duplicates) {
      throw FatalError(fmt::format(
          "{}. To write them, perhaps a second time, run once with accept_duplicates. Nothing is lost either way",
          problem));
    }
    log(LogLevel::kWarning, fmt::format("{}. They are written, as accept_duplicates says", problem));
  }

  /// There is no marker before a series' first commit, or once Kafka has expired or deleted it.
  /// Says why the pending batches may have been committed though there is no marker, or nothing if they cannot have
  /// been.
  std::optional<std::string> find_doubt() {
    const bool are_of_this_run = series_.oldest_pending >= to_->started_at;
    if (are_of_this_run && history_.last_batch_tried <= series_.known_committed) return std::nullopt;
    if (!are_of_this_run && series_.known_committed > 0)
      return "has lost its offset: that has expired, or the group or topic was deleted, or the topic, cluster or "
             "id_prefix is another";

    // Their marker would be younger than they are. No broker keeps offsets for less than a minute, and a tenth of the
    // time is left over for clocks that differ.
    const Duration age = std::max(wall_time(), system_time()) - series_.oldest_pending;
    const auto would_be_kept = [age](Duration retention) { return age < retention * 9 / 10; };
    if (would_be_kept(std::chrono::minutes(1))) return std::nullopt;
    const std::optional<Duration> retention = producer_->find_marker_retention();
    if (!retention)
      return "has no offset, but one may have expired, and the brokers' offsets.retention.minutes takes "
             "DescribeConfigs to read";
    if (would_be_kept(*retention)) return std::nullopt;
    return fmt::format(
        "has no offset, but one may have expired, since the records are {} s old and offsets.retention.minutes is {}",
        age / std::chrono::seconds(1), *retention / std::chrono::minutes(1));
  }

  const std::shared_ptr<Destination> to_;
  const BatchSeries series_;
  const std::string id_;
  SeriesHistory& history_;
  const std::unique_ptr<TransactionalProducer> producer_;
};

class Sink {
 public:
  Sink(std::shared_ptr<Destination> to, std::size_t largest_record)
      : to_(std::move(to)), largest_record_(largest_record) {}

  static std::optional<std::uint64_t> hash_key(const Record& record) {
    if (!record.key) return std::nullopt;
    return detail::hash_bytes(record.key->text());
  }

  void encode(const Record& record, std::string& batch) {
    packed_.clear();
    const std::size_t size = pack(record, packed_);
    // It is refused before a checkpoint holds it, while a change to the pipeline can still leave it out.
    if (size > largest_record_ && !to_->options.drop_records_over) {
      throw std::runtime_error(
          fmt::format("cannot write a record of {} bytes to \"{}\": {}", size, to_->topic, kOverClientLimits));
    }
    batch += packed_.bytes();
  }

  std::unique_ptr<TransactionWriter> open(const BatchSeries& series) const {
    return std::make_unique<BatchWriter>(to_, series);
  }

 private:
  std::shared_ptr<Destination> to_;
  std::size_t largest_record_;
  Encoder packed_;
};

}  // namespace

PDone write_exactly_once(const PCollection<Record>& records, const Cluster& cluster, const std::string& topic,
                         const ExactlyOnceOptions& options) {
  std::size_t largest_record = 0;
  try {
    const Configuration settings = configure(cluster, transactional_role(options.id_prefix));
    largest_record = std::min(std::stoull(value_of(settings.get(), "message.max.bytes")),
                              std::stoull(value_of(settings.get(), "queue.buffering.max.kbytes")) << 10U);
  } catch (const std::invalid_argument& error) {
    builder_of(records).refuse(error.what());
  }
  const Sink sink(std::make_shared<Destination>(cluster, topic, options), largest_record);
  return records | named("Transactions", WriteInTransactions(sink, {.shards = options.shards}));
}

}  // namespace millrace::kafka
