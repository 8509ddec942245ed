#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "beam/harness/node.h"
#include "beam/harness/read_cursor.h"
#include "beam/harness/wire_format.h"
#include "beam/portable/monitoring.h"

namespace millrace::harness {

/// Runs the bundles of one descriptor, one at a time.
class Processor {
 public:
  Processor(Resources& resources, std::shared_ptr<const fn_api::ProcessBundleDescriptor> descriptor);
  Processor(const Processor&) = delete;
  Processor& operator=(const Processor&) = delete;
  ~Processor();

  struct Outcome {
    fn_api::ProcessBundleResponse response;
    Spool output;  ///< What must be sent after the response.
    runner::Callbacks finalizers;
  };

  /// Other threads may ask about the bundle once this has returned.
  void prepare(const std::string& instruction, const fn_api::ProcessBundleRequest& request);

  /// After an exception, the processor must not be used again.
  Outcome run();

  // Any thread may call the next three.
  void report(portable::MonitoringInfos& infos) const;

  /// It may wait a second for the DoFn. It splits nothing if the processor has gone on to another bundle.
  fn_api::ProcessBundleSplitResponse split(const fn_api::ProcessBundleSplitRequest& request);

  void stop() { bundle_.stopped = true; }

 private:
  void add_source(const std::string& id, const model::PTransform& transform);
  void add_consumers_of(const std::string& collection);
  void read_input();
  void read_elements(Chunk chunk);

  std::shared_ptr<const fn_api::ProcessBundleDescriptor> descriptor_;
  Bundle bundle_;
  std::unique_ptr<Stopwatch> stopwatch_;  // It is null if the runner has no use for times.
  std::map<std::string, Edge> edges_;
  std::map<std::string, std::unique_ptr<Node>> nodes_;
  std::vector<Node*> downstream_first_;
  std::size_t inputs_ = 1;  // It counts the source, and each family of timers.

  std::string source_;
  std::string source_endpoint_;
  CoderTree source_coder_;
  Edge* source_edge_ = nullptr;
  Reassembler elements_;
  ReadCursor cursor_;
  detail::Mutex split_mutex_;  // It is held during a split, which keeps out other splits and the next bundle.
};

}  // namespace millrace::harness
