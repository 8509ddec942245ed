#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "kinesis/stream_api.h"

namespace millrace::kinesis {

/// Puts records for all of a process's workers, since a key's records may pass from one worker to another. PutRecords
/// keeps no order, so only one record of a key is ever on its way. Thread-safe.
class Producer {
 public:
  /// What one worker has added that Kinesis has not yet accepted.
  struct Backlog {
    std::size_t records = 0;
    std::size_t bytes = 0;
  };

  Producer(const StreamAddress& address, const aws::Credentials& credentials) : api_(address, credentials) {}

  /// Returns the backlog as it then is. Throws `std::invalid_argument` for a record that Kinesis would refuse.
  Backlog add(const std::string& key, std::string data, const std::shared_ptr<Backlog>& backlog);
  Backlog look_at(const Backlog& backlog);

  /// Makes one call, with anyone's records, and returns how long to wait before the next. Throws `FatalError`.
  SteadyClock::duration put_some();

 private:
  struct Waiting {
    std::string data;
    std::shared_ptr<Backlog> backlog;
  };
  using Queues = std::map<std::string, std::deque<Waiting>>;

  std::vector<Queues::iterator> take_batch(aws::Json& records);
  void settle(const std::vector<Queues::iterator>& batch, const std::vector<bool>& accepted);

  StreamApi api_;
  std::mutex mutex_;
  Queues queues_;
  std::deque<Queues::iterator> ready_;  // Those whose first record is not on its way.
  std::atomic<int> failures_ = 0;
};

}  // namespace millrace::kinesis
