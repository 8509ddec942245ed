#include "status/routes.h"

#include <string>

#include "page_files.h"
#include "status/job_summary.h"
#include "status/page_data.h"
#include "status/prometheus.h"
#include "status/stalls.h"

namespace millrace::status {
namespace {

/// A stall is told of but is no failure, since a restart would seldom mend it.
HttpServer::Reply health(const JobDescription& job, const Reading& reading) {
  const bool is_well =
      reading.state == JobState::kRunning || reading.state == JobState::kDone || reading.state == JobState::kDrained;
  std::string body = std::string(JobSummary(job, reading).state) + "\n";
  for (const Stall& stall : find_stalls(job, reading.now)) body += stall.message + "\n";
  return {.status = is_well ? 200U : 503U, .body = body};
}

HttpServer::Reply readiness(const JobDescription& job, const Reading& reading) {
  const JobSummary summary(job, reading);
  return {.status = summary.is_ready ? 200U : 503U, .body = std::string(summary.state) + "\n"};
}

}  // namespace

HttpServer::Reply reply_for(std::string_view path, const JobDescription& job, const std::function<Reading()>& read) {
  if (path == "/") return {200, "text/html; charset=utf-8", std::string(page::kIndex)};
  if (path == "/style.css") return {200, "text/css; charset=utf-8", std::string(page::kStyle)};
  if (path == "/main.js") return {200, "text/javascript; charset=utf-8", std::string(page::kMain)};
  if (path == "/graph.js") return {200, "text/javascript; charset=utf-8", std::string(page::kGraph)};
  if (path == "/charts.js") return {200, "text/javascript; charset=utf-8", std::string(page::kCharts)};
  if (path == "/favicon.ico") return {.status = 204};
  if (path == "/status.json") return {200, "application/json", page_data(job, read())};
  if (path == "/metrics") return {200, "text/plain; version=0.0.4; charset=utf-8", as_prometheus(job, read())};
  if (path == "/healthz") return health(job, read());
  if (path == "/readyz") return readiness(job, read());
  return {.status = 404, .body = "there is only /, /status.json, /metrics, /healthz and /readyz\n"};
}

}  // namespace millrace::status
