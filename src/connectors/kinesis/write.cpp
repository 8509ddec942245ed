#include <memory>
#include <mutex>
#include <utility>

#include "connectors/kinesis/producer.h"
#include "millrace/kinesis/kinesis_io.h"

namespace millrace {
namespace kinesis {
namespace {

/// A producer that lasts while any worker has it, and so only in processes that write.
class SharedProducer {
 public:
  explicit SharedProducer(const WriteOptions& options)
      : address_(options.stream_name, options.endpoint_url, options.region), credentials_(options.credentials) {}

  std::shared_ptr<Producer> get() {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<Producer> producer = producer_.lock();
    if (!producer) producer_ = producer = std::make_shared<Producer>(address_, credentials_);
    return producer;
  }

 private:
  StreamAddress address_;
  aws::Credentials credentials_;
  std::mutex mutex_;
  std::weak_ptr<Producer> producer_;
};

class PutRecords {
 public:
  explicit PutRecords(std::shared_ptr<Producer> producer) : producer_(std::move(producer)) {}

  void process(const KV<std::string, Bytes>& record, AbortHandlers& job) {
    const Producer::Backlog backlog = producer_->add(record.key, record.value.str(), backlog_);
    if (backlog.records > kMostWaiting.records || backlog.bytes > kMostWaiting.bytes) put_down_to(kMostWaiting, job);
  }

  void finish_bundle(AbortHandlers& job) { put_down_to({}, job); }

 private:
  static constexpr Producer::Backlog kMostWaiting{1'000, 8'000'000};

  void put_down_to(const Producer::Backlog& most, AbortHandlers& job) {
    for (Duration pause{};;) {
      const Producer::Backlog backlog = producer_->look_at(*backlog_);
      if (backlog.records <= most.records && backlog.bytes <= most.bytes) return;
      job.sleep_for(pause);
      pause = std::chrono::ceil<Duration>(producer_->put_some());
    }
  }

  std::shared_ptr<Producer> producer_;
  std::shared_ptr<Producer::Backlog> backlog_ = std::make_shared<Producer::Backlog>();
};

}  // namespace
}  // namespace kinesis

PDone KinesisIO::Write::expand(const PCollection<KV<std::string, Bytes>>& records) const {
  std::shared_ptr<kinesis::SharedProducer> producer;
  try {
    producer = std::make_shared<kinesis::SharedProducer>(options_);
  } catch (const std::invalid_argument& error) {
    builder_of(records).refuse(error.what());
  }
  return records | named("Put", ParDo([producer] { return kinesis::PutRecords(producer->get()); }));
}

PDone KinesisIO::Write::expand(const PCollection<KV<std::string, std::string>>& records) const {
  return expand(records | MapValues([](std::string text) { return Bytes(std::move(text)); }));
}

}  // namespace millrace
