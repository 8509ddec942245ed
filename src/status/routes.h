#pragma once

#include <functional>
#include <string_view>

#include "status/http_server.h"
#include "status/job_description.h"

namespace millrace::status {

/// What `--status_port` serves at a path.
HttpServer::Reply reply_for(std::string_view path, const JobDescription& job, const std::function<Reading()>& read);

}  // namespace millrace::status
