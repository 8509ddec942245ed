#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "beam/portable/foreign_transform.h"
#include "beam/portable/worker_pool.h"

namespace millrace::expansion {

/// Lists a class path's jars in its order. An entry is a jar, or `FOLDER/*`. Throws if one is neither, or has none.
std::vector<std::filesystem::path> jars_of(const std::string& class_path);

/// How a runner gets the Java workers of a job, which is the way that it gets our own. For loopback, it is also the
/// pool that starts them, as children of this process.
class JavaEnvironment {
 public:
  static constexpr std::string_view kIdStart = "java_";

  /// `ours` is the environment of our workers, and `offered` is the one that Java's service gave, which is a container
  /// of Beam's. Adds the files to be staged to the job's.
  JavaEnvironment(const std::string& class_path, const model::Environment& ours, const model::Environment& offered,
                  portable::UnexpandedJob& job);
  JavaEnvironment(const JavaEnvironment&) = delete;
  JavaEnvironment& operator=(const JavaEnvironment&) = delete;
  ~JavaEnvironment() { stop_.request_stop(); }

  /// Transforms with one class path share an environment, which has this id.
  static std::string id_of(const std::string& class_path);

  const model::Environment& proto() const { return proto_; }

 private:
  void start_pool(const std::string& class_path);
  void stage_jars(const std::string& class_path, bool for_boot, portable::UnexpandedJob& job);

  model::Environment proto_;
  std::stop_source stop_;
  std::optional<portable::WorkerPool> pool_;
};

}  // namespace millrace::expansion
