#include "beam/flink/cluster.h"

#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "base/process_name.h"
#include "beam/portable/monitoring.h"
#include "org/apache/beam/model/job_management/v1/beam_job_api.pb.h"

namespace millrace::flink {
namespace {

using nlohmann::json;

/// Starting a job includes translating it, and reading its savepoint.
constexpr std::chrono::minutes kLongestRequest{10};

std::string url_of(const std::string& address) {
  const std::string whole = address.find("://") == std::string::npos ? "http://" + address : address;
  return std::string(absl::StripSuffix(whole, "/"));
}

}  // namespace

Cluster::Cluster(const std::string& address) : url_(url_of(address)), client_({.timeout = kLongestRequest}) {
  try {
    get("/config").at("flink-version");
  } catch (const http::TransportError& error) {
    throw std::runtime_error(fmt::format(
        "cannot reach Flink's REST interface, whose port is usually 8081, by --flink_master: {}", error.what()));
  } catch (const std::invalid_argument& error) {
    throw std::runtime_error(fmt::format("--flink_master must be a URL or HOST:PORT: {}", error.what()));
  } catch (const std::exception& error) {
    throw std::runtime_error(
        fmt::format("--flink_master answers, but not as Flink's REST interface does: {:.300}", error.what()));
  }
}

json Cluster::send(http::Request request) const {
  const std::string action = http::describe(request);
  const http::Response response = client_.send(std::move(request));
  json body = json::parse(response.body, nullptr, false);
  if (response.status / 100 == 2 && !body.is_discarded()) return body;
  if (!body.contains("errors"))
    throw Rejection(response.status, fmt::format("{} gave the status {}, and no JSON", action, response.status));
  throw Rejection(response.status, fmt::to_string(fmt::join(body["errors"].get<std::vector<std::string>>(), "\n")));
}

json Cluster::get(const std::string& path) const { return send({.url = url_ + path}); }

json Cluster::post(const std::string& path, const json& body) const {
  return send({"POST", url_ + path, {{"Content-Type", "application/json"}}, body.dump()});
}

std::vector<ListedJob> Cluster::active_jobs() const {
  std::vector<ListedJob> jobs;
  const json overview = get("/jobs/overview");
  for (const json& job : overview.at("jobs")) {
    if (job.at("end-time") < 0 || job.at("state") == "SUSPENDED")
      jobs.push_back({job.at("jid"), job.at("name"), job.at("start-time")});
  }
  std::ranges::sort(jobs, {}, [](const ListedJob& job) { return std::pair(job.started_at, job.id); });
  return jobs;
}

std::string Cluster::run(std::string jar, const std::string& savepoint) const {
  const std::string boundary = detail::random_token() + detail::random_token();
  jar.insert(0, fmt::format("--{}\r\nContent-Disposition: form-data; name=\"jarfile\"; filename=\"job.jar\"\r\n"
                            "Content-Type: application/x-java-archive\r\n\r\n",
                            boundary));
  jar += fmt::format("\r\n--{}--\r\n", boundary);
  const http::Header form{"Content-Type", "multipart/form-data; boundary=" + boundary};
  std::string stored;
  try {
    stored = send({"POST", url_ + "/jars/upload", {form}, std::move(jar)}).at("filename");
  } catch (const Rejection& rejection) {
    if (rejection.status != 404) throw;
    throw std::runtime_error(
        "this cluster takes no jars by its REST interface. Set its web.submit.enable, or use --output_jar");
  }

  const std::string path = "/jars/" + http::escape(stored.substr(stored.rfind('/') + 1));
  // The job has its own copy once it runs, and Flink would keep the upload for ever.
  const auto remove_upload = [&] { client_.send({"DELETE", url_ + path}); };
  json settings = json::object();
  if (!savepoint.empty()) settings["savepointPath"] = savepoint;
  try {
    std::string job = post(path + "/run", settings).at("jobid");
    remove_upload();
    return job;
  } catch (const Rejection&) {
    remove_upload();
    throw;
  }
}

std::string Cluster::state(const std::string& job) const { return get("/jobs/" + job + "/status").at("status"); }

std::string Cluster::recorded_state(const std::string& job) const { return get("/jobs/" + job).at("state"); }

std::vector<JobFailure> Cluster::failures(const std::string& job) const {
  std::vector<JobFailure> failures;
  const json reply = get("/jobs/" + job + "/exceptions");
  for (const json& entry : reply.at("exceptionHistory").at("entries"))
    failures.push_back({entry.at("timestamp"), entry.at("stacktrace")});
  std::ranges::sort(failures, {}, &JobFailure::time);
  return failures;
}

bool Cluster::has_completed_checkpoint(const std::string& job) const {
  return get("/jobs/" + job + "/checkpoints").value("counts", json::object()).value("completed", std::int64_t{0}) > 0;
}

MetricResults Cluster::metrics(const std::string& job) const {
  portable::MonitoringInfos infos;
  const json reply = get("/jobs/" + job + "/accumulators");
  for (const json& accumulator : reply.at("user-task-accumulators")) {
    // The launcher has the first for each subtask of a stream's stages, and Beam the second for a whole batch job.
    const std::string name = accumulator.at("name");
    if (!name.starts_with("millrace.metrics/") && name != "__metricscontainers") continue;
    job_api::MetricResults results;
    if (google::protobuf::util::JsonStringToMessage(accumulator.at("value").get<std::string>(), &results).ok())
      infos.MergeFrom(results.attempted());
  }
  return portable::user_metrics_of(infos);
}

void Cluster::cancel(const std::string& job) const { send({"PATCH", url_ + "/jobs/" + job + "?mode=cancel"}); }

std::string Cluster::request_savepoint(const std::string& job, const std::string& folder, SavepointKind kind) const {
  if (kind == SavepointKind::kGoOn)
    return post("/jobs/" + job + "/savepoints", {{"target-directory", folder}}).at("request-id");
  return post("/jobs/" + job + "/stop", {{"targetDirectory", folder}, {"drain", kind == SavepointKind::kDrain}})
      .at("request-id");
}

std::optional<SavepointOutcome> Cluster::savepoint_outcome(const std::string& job, const std::string& request) const {
  const json reply = get("/jobs/" + job + "/savepoints/" + request);
  if (reply.at("status").at("id") != "COMPLETED") return std::nullopt;
  const json& operation = reply.at("operation");
  if (operation.contains("failure-cause")) return SavepointOutcome{"", operation["failure-cause"].at("stack-trace")};
  return SavepointOutcome{operation.at("location"), ""};
}

}  // namespace millrace::flink
