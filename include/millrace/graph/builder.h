#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/graph/graph.h"

namespace millrace::graph {

/// How a transform is being applied.
struct Application {
  std::string name{};
  bool name_is_default = false;  ///< A default name gets a counter if it is taken; a chosen one is refused.
  SourceLine line{};
  bool built_in = false;    ///< The steps within it report this line, which is the user's, and not their own.
  std::string_view kind{};  ///< Of a library transform, whatever it is named.
};

/// How a graph is about to be run.
struct RunSettings {
  std::string job_name;
  std::string temp_location;  ///< A local folder, or empty for the system's.
  bool is_embedded;
  bool has_checkpoint_dir;
  Duration checkpoint_interval;
  bool may_go_back = false;  ///< A rollback has been asked for, which a source that cannot read again must refuse.
};

/// A pattern of files that the job reads.
struct FilesRead {
  std::string pattern;
  std::optional<CollectionId> matches;  ///< The collection of their `FileInfo`, if there is one.
};

/// Grows a graph, and names its steps by the transforms that enclose them.
class Builder : public std::enable_shared_from_this<Builder> {
 public:
  /// The extent of one transform's expansion.
  class Scope {
   public:
    Scope(Builder& builder, const Application& application);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Builder& builder_;
  };

  Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  /// Adds the step that the innermost scope consists of.
  StepId add_step(Step step);

  /// The output is windowed as the step's first input is, unless `windowing` is given.
  CollectionId add_output(StepId step, const detail::ElementType& type, const Windowing* windowing = nullptr);

  /// Refuses a second claim on something that only one transform may use, such as a set of output files.
  void claim(const std::string& resource);

  /// Tells the file sinks of input that they must not replace.
  void note_files_read(std::string pattern, std::optional<CollectionId> matches = std::nullopt) {
    files_read_.push_back({std::move(pattern), matches});
  }
  const std::vector<FilesRead>& files_read() const { return files_read_; }

  /// The transform being applied, with its full name.
  const Application& application() const;

  /// Whether the step is part of a library transform of that kind, such as "Join".
  bool is_within(StepId step, std::string_view kind) const;

  /// Throws a `PipelineError` that names the transform being applied.
  [[noreturn]] void refuse(std::string cause) const;

  /// `handler` runs as a job with checkpoints starts or resumes, before any step.
  void on_resume(std::function<void(const CheckpointInfo&)> handler) {
    graph_->resume_handlers.push_back(std::move(handler));
  }

  /// `handler` runs once the job has ended, however it did.
  void on_end(std::function<void()> handler) { graph_->end_handlers.push_back(std::move(handler)); }

  /// `complete` adds the steps that must come after all of the user's, as the pipeline is run.
  void on_complete(std::function<void(Builder&)> complete) { completers_.push_back(std::move(complete)); }

  /// `check` then sees the whole graph, in each of the job's processes, and may throw.
  void before_run(std::function<void(const Graph&, const RunSettings&)> check) { checks_.push_back(std::move(check)); }

  /// The step must be a splittable ParDo.
  void throttle(StepId step, std::shared_ptr<stage::SourceThrottle> throttle) {
    std::get<ParDo>(graph_->steps[step].operation).throttle = std::move(throttle);
  }

  void add_lease(std::shared_ptr<Lease> lease) { graph_->leases.push_back(std::move(lease)); }
  void note_volatile_source() { graph_->has_volatile_source = true; }
  void stop_in_order() { graph_->stops_in_order = true; }

  const Graph& graph() const { return *graph_; }

  /// Ends construction.
  std::shared_ptr<const Graph> finish(const RunSettings& settings = {});

 private:
  struct State;

  std::shared_ptr<Graph> graph_;
  std::unique_ptr<State> state_;
  std::vector<FilesRead> files_read_;
  std::vector<std::function<void(Builder&)>> completers_;
  std::vector<std::function<void(const Graph&, const RunSettings&)>> checks_;
};

}  // namespace millrace::graph
