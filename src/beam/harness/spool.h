#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "beam/harness/runner_link.h"
#include "fs/spill_file.h"

namespace millrace::harness {

/// A bundle's output, which is sent only after its result. Beam's Java runners read none until then, and stop reading
/// the stream that all bundles share once one has sent 100 messages. So a bundle that waited to send would wait for
/// ever.
class Spool {
 public:
  /// What exceeds `most_bytes` waits in `folder`.
  Spool(std::size_t most_bytes, std::string folder) : room_(most_bytes), file_(std::move(folder)) {}

  void add(const std::string& endpoint, const fn_api::Elements& elements);
  void send(RunnerLink& link) &&;

 private:
  /// Serialised messages merge by being joined.
  struct Message {
    std::string bytes{};
    Extent stored{};
  };

  std::size_t room_;
  SpillWriter file_;
  std::map<std::string, std::vector<Message>> messages_;
};

}  // namespace millrace::harness
