#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "millrace/http.h"
#include "millrace/metrics/metrics.h"

namespace millrace::flink {

/// Flink has answered a request with an error. The text is Flink's, and often a whole stack trace.
class Rejection : public std::runtime_error {
 public:
  Rejection(int http_status, const std::string& text) : std::runtime_error(text), status(http_status) {}

  int status;
};

struct ListedJob {
  std::string id;
  std::string name;
  std::int64_t started_at = 0;
};

struct JobFailure {
  std::int64_t time = 0;
  std::string trace;
};

enum class SavepointKind : std::uint8_t { kGoOn, kStop, kDrain };

/// A savepoint that Flink has finished with.
struct SavepointOutcome {
  std::string location;  ///< It is empty if there is none.
  std::string failure;
};

/// A client of Flink's REST interface. Its calls throw `Rejection`, or `http::TransportError`. Thread-safe.
class Cluster {
 public:
  /// Throws `std::runtime_error` unless Flink answers there.
  explicit Cluster(const std::string& address);

  /// The jobs that have not ended, oldest first.
  std::vector<ListedJob> active_jobs() const;

  /// Runs the jar's job, from the savepoint if one is given, and returns its id.
  std::string run(std::string jar, const std::string& savepoint) const;

  /// Flink's own word for it, such as RUNNING.
  std::string state(const std::string& job) const;

  /// The state in Flink's record of the job, which lags by some seconds. Failures and metrics come from that record.
  std::string recorded_state(const std::string& job) const;

  /// The latest ones, oldest first.
  std::vector<JobFailure> failures(const std::string& job) const;

  bool has_completed_checkpoint(const std::string& job) const;

  /// A stream's metrics count from its last restart.
  MetricResults metrics(const std::string& job) const;

  void cancel(const std::string& job) const;

  /// Returns the id by which `savepoint_outcome` knows the request.
  std::string request_savepoint(const std::string& job, const std::string& folder, SavepointKind kind) const;

  /// Returns nothing while Flink is still at it.
  std::optional<SavepointOutcome> savepoint_outcome(const std::string& job, const std::string& request) const;

 private:
  nlohmann::json send(http::Request request) const;
  nlohmann::json get(const std::string& path) const;
  nlohmann::json post(const std::string& path, const nlohmann::json& body) const;

  std::string url_;
  http::Client client_;
};

}  // namespace millrace::flink
