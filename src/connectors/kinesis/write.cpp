#include <algorithm>
#include <memory>
#include <utility>

#include "base/connector_memory.h"
#include "connectors/kinesis/producer.h"
#include "millrace/base/mutex.h"
#include "millrace/kinesis/kinesis_io.h"

namespace millrace {
namespace kinesis {
namespace {

/// A producer that lasts while any worker has it, and so only in processes that write.
class SharedProducer {
 public:
  explicit SharedProducer(const WriteOptions& options)
      : address_(options.stream_name, options.endpoint_url, options.region), options_(options) {}

  std::shared_ptr<Producer> get() {
    const detail::Lock lock(mutex_);
    std::shared_ptr<Producer> producer = producer_.lock();
    if (!producer) {
      // A record that is on its way is in memory three more times, in base64.
      producer =
          std::make_shared<Producer>(address_, options_, std::max<std::size_t>(memory_.bytes() / 5, KiB(256).bytes));
      producer_ = producer;
    }
    return producer;
  }

 private:
  StreamAddress address_;
  WriteOptions options_;
  const detail::BufferShare memory_{detail::BufferShare::Kind::kStream};
  detail::Mutex mutex_;
  std::weak_ptr<Producer> producer_ MILLRACE_GUARDED_BY(mutex_);
};

class PutRecords {
 public:
  explicit PutRecords(std::shared_ptr<Producer> producer) : producer_(std::move(producer)) {}

  void process(const KV<std::string, Bytes>& record, AbortHandlers& job) {
    const bool is_full = producer_->add(record.key, record.value.str(), backlog_);
    if (is_full) put_until([this] { return !producer_->is_full(*backlog_); }, job);
  }

  void finish_bundle(AbortHandlers& job) {
    put_until([this] { return producer_->is_empty(*backlog_); }, job);
  }

 private:
  template <class Condition>
  void put_until(const Condition& is_done, AbortHandlers& job) {
    Duration pause{};
    while (!is_done()) {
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
