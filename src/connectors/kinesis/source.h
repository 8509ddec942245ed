#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "base/connector_memory.h"
#include "connectors/kinesis/consumer.h"
#include "graph/contested_lease.h"
#include "millrace/base/mutex.h"
#include "millrace/kinesis/kinesis_io.h"

namespace millrace::kinesis {

/// What one application of `KinesisIO::read` shares within a process.
class Source final : public graph::ContestedLease {
 public:
  /// Throws `std::invalid_argument`.
  Source(const StreamOptions& options, KinesisIO::Read::Timing timing);

  /// Completes the settings, just before the job runs. Throws `PipelineError` if the job could lose state.
  void fit_to(const graph::Graph& graph, graph::StepId reader, const graph::RunSettings& run);

  bool acquire(const std::stop_token& stop) override;
  void confirm(const std::stop_token& ending) override;
  void close();

  /// For a rollback: returns once the table has no position that the readers have not committed from then on.
  void go_back();
  bool has_gone_back() const { return has_gone_back_; }

  /// For a worker of another runner, whose submitter has called `go_back`.
  void note_gone_back() { has_gone_back_ = true; }

  /// On other runners than the embedded one, the first call starts it.
  std::shared_ptr<Consumer> consumer_for(const std::string& job);

  const StreamOptions& options() const { return settings_.options; }
  const KinesisIO::Read::Timing& timing() const { return timing_; }
  bool has_limit() const { return options().max_records || options().max_read_time; }
  bool is_bounded() const { return has_limit() && !timing_.batches; }
  bool is_embedded() const { return settings_.is_sole_process; }

  /// Whether results depend on records that the table has moved past.
  bool keeps_state() const { return keeps_state_; }

 private:
  ConsumerSettings settings_;
  KinesisIO::Read::Timing timing_;
  bool keeps_state_ = false;
  std::atomic<bool> has_gone_back_ = false;
  const detail::BufferShare memory_{detail::BufferShare::Kind::kStream};

  detail::Mutex mutex_;
  std::shared_ptr<Consumer> consumer_ MILLRACE_GUARDED_BY(mutex_);
};

}  // namespace millrace::kinesis
