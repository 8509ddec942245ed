#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "beam/harness/runner_link.h"
#include "fs/spill_file.h"

namespace millrace::harness {

/// A bundle's output on its way to the runner.
///
/// Beam's Java runners read none until they have the bundle's result, and stop reading the stream that all bundles
/// share once one has sent 100 messages. So a bundle that waited to send would wait for ever, and for them the output
/// is kept until the bundle ends.
class Spool {
 public:
  /// What exceeds `most_bytes` waits in `folder`. If `at_once` is not null, all goes there as it comes instead.
  Spool(std::size_t most_bytes, std::string folder, RunnerLink* at_once = nullptr)
      : at_once_(at_once), room_(most_bytes), file_(std::move(folder)) {}

  void add(const std::string& endpoint, const fn_api::Elements& elements);

  /// The bytes that it has been given to keep.
  std::size_t size() const { return size_; }

  /// Whether a Java runner has room for all of it before the bundle's result.
  bool fits_runners_queue() const;

  /// Sends what it has kept, and is then empty.
  void send(RunnerLink& link);

 private:
  /// Serialised messages merge by being joined.
  struct Message {
    std::string bytes{};
    Extent stored{};
  };

  RunnerLink* at_once_;
  std::size_t room_;
  std::size_t size_ = 0;
  SpillWriter file_;
  std::map<std::string, std::vector<Message>> messages_;
};

}  // namespace millrace::harness
