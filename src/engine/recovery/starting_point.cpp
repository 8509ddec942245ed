#include "engine/recovery/starting_point.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <stdexcept>
#include <string>

#include "checkpoint/savepoint.h"
#include "millrace/base/log.h"

namespace millrace::engine {
namespace {

using checkpoint::Manifest;

std::uint64_t hash_of_program() {
  const std::unique_ptr<ReadableFile> program = file_system_for("/")->open("/proc/self/exe");
  std::string piece(MiB(1).bytes, '\0');
  std::uint64_t hash = 0;
  std::uint64_t offset = 0;
  while (const std::size_t size = program->read_at(offset, piece)) {
    hash = (hash * 31) + detail::hash_bytes(std::string_view(piece).substr(0, size));
    offset += size;
  }
  return hash;
}

checkpoint::StartFlags given_flags(const PipelineOptions& options) {
  static const std::uint64_t program = hash_of_program();
  return {options.redact(options.start_from), options.abandon_run.value_or(0), program};
}

/// No job has taken a checkpoint in the folder.
bool is_unused(const Manifest& latest) { return latest.history.captured_as == 0; }

bool is_same_state(const Manifest& one, const Manifest& other) {
  return one.job_id == other.job_id && one.history.captured_as == other.history.captured_as;
}

/// Names the sinks that the engine knows of. Any step may have effects, so the text ends with those.
std::string describe_outputs(const graph::Graph& graph) {
  std::set<std::string> sinks;
  for (const graph::Step& step : graph.steps) {
    if (step.has_stable_input()) sinks.insert(step.transform);
  }
  if (sinks.empty()) return "any step that writes to the outside";
  return fmt::format("{} and any other step that writes to the outside", fmt::join(sinks, ", "));
}

/// A restart must not go back again, but a deploy that keeps the flags may well be meant to. The program tells the
/// two apart.
bool has_had_its_effect(const PipelineOptions& options, const Manifest& latest) {
  const std::optional<checkpoint::StartFlags>& applied = latest.history.start_flags;
  if (!applied) return false;
  const checkpoint::StartFlags given = given_flags(options);
  if (given.start_from != applied->start_from || given.abandon_run != applied->abandon_run) return false;
  if (given.program != applied->program) {
    throw std::runtime_error(
        fmt::format("another program has started from {} already. To go on from the latest checkpoint, leave out "
                    "--start_from and --abandon_run. To go back there again, give --abandon_run={}",
                    given.start_from, latest.run()));
  }
  log(LogLevel::kWarning,
      fmt::format("--start_from has had its effect, so the job resumes from its latest checkpoint. To go back to {} "
                  "again, give --abandon_run={}",
                  given.start_from, latest.run()));
  return true;
}

void require_usable(const Manifest& start, const Manifest& latest, const PipelineOptions& options) {
  if (start.history.awaits_publishing && !is_same_state(start, latest)) {
    throw std::runtime_error(
        fmt::format("{} holds output that its job had yet to publish, and only that job can. Start from an earlier "
                    "checkpoint, or take a savepoint of that job. To move a job, copy its folder and give the copy as "
                    "--checkpoint_dir",
                    options.start_from));
  }
  if (!is_unused(latest) && start.job_id != latest.job_id && start.job_id != latest.history.first_job) {
    throw std::runtime_error(
        fmt::format("{} is of another job than the one in {}. To start a second job from it, give an empty "
                    "--checkpoint_dir",
                    options.start_from, options.checkpoint_dir));
  }
}

void require_consent(const Manifest& latest, const graph::Graph& graph, const PipelineOptions& options) {
  if (graph.has_volatile_source)
    throw std::runtime_error("a job that reads a Channel cannot go back, since it could not read that input again");
  if (options.abandon_run == latest.run()) return;
  throw std::runtime_error(fmt::format(
      "the job has gone on since {}, and is in its run {}. Going back withdraws nothing that it has published, and "
      "the results of all later input are published again, by {}. To accept that, give --abandon_run={}. To go on "
      "from the latest checkpoint, leave out --start_from",
      options.start_from, latest.run(), describe_outputs(graph), latest.run()));
}

}  // namespace

bool heeds_start_from(const PipelineOptions& options, const Manifest& latest) {
  return !options.start_from.empty() && !has_had_its_effect(options, latest);
}

void require_may_start(const Manifest& start, const Manifest& latest, const graph::Graph& graph,
                       const PipelineOptions& options) {
  require_usable(start, latest, options);
  if (is_unused(latest) && options.abandon_run) {
    throw std::runtime_error(
        fmt::format("{} has no job's checkpoints, so there is no run to abandon. For a rollback, give the job's own "
                    "--checkpoint_dir. For a second job, leave out --abandon_run",
                    options.checkpoint_dir));
  }
  if (!is_unused(latest) && !is_same_state(start, latest)) require_consent(latest, graph, options);
}

std::optional<StartingPoint> find_starting_point(const JobSpec& spec, const Manifest& latest) {
  const PipelineOptions& options = spec.options();
  if (!heeds_start_from(options, latest)) return std::nullopt;
  if (!spec.plan().streaming)
    throw std::runtime_error(
        "--start_from is for streams. A batch job is run again from its input, and replaces its output");

  const auto path = checkpoint::CheckpointPath::parse(options.start_from);
  StartingPoint start{checkpoint::FolderReader(path.folder), {}};
  start.manifest = checkpoint::read_for_start(start.folder, path.id);
  require_may_start(start.manifest, latest, spec.graph(), options);
  return start;
}

void follow_on(Manifest& start, const Manifest& latest, const graph::Graph& graph, const PipelineOptions& options) {
  const checkpoint::StartFlags flags = given_flags(options);
  const std::uint64_t run = std::max(start.run(), latest.run()) + 1;
  const bool goes_back = !is_unused(latest) && !is_same_state(start, latest);
  if (is_unused(latest)) {
    log(LogLevel::kWarning,
        fmt::format("starting a second job from {}. The results of all later input are published by {}. If the first "
                    "job has gone on and writes to the same places, they get both",
                    flags.start_from, describe_outputs(graph)));
  } else if (goes_back) {
    log(LogLevel::kWarning,
        fmt::format("going back to {} as run {}. What the job has published since then stays", flags.start_from, run));
  }

  const bool is_own = start.job_id == latest.job_id;
  start.history = {.captured_as = latest.id + 1,
                   .runs_added = run - start.generation - 1,
                   .first_job = is_own ? latest.history.first_job : start.job_id,
                   .start_flags = flags,
                   .new_run = checkpoint::NewRun{is_own ? start.history.captured_as : 1, goes_back},
                   .awaits_publishing = start.history.awaits_publishing};
  start.id = latest.id + 1;
  start.job_id = latest.job_id;
  start.clock = std::max(start.clock, latest.clock);
}

}  // namespace millrace::engine
