#include "beam/flink/submission.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <stdexcept>
#include <utility>

#include "base/process_name.h"
#include "beam/flink/deployment.h"
#include "beam/flink/flink_job.h"
#include "beam/flink/job_jar.h"
#include "beam/flink/saved_state.h"
#include "beam/submit/failure.h"
#include "beam/submit/foreign_steps.h"
#include "beam/submit/job_options.h"
#include "engine/plan/outline.h"
#include "millrace/base/log.h"
#include "millrace/coders/compare.h"
#include "millrace/fs/file_system.h"
#include "status/resume_text.h"

namespace millrace::flink {
namespace {

using portable::Program;

/// A job's name on Flink ends with two tags, by which a later submitter finds it.
struct Tags {
  explicit Tags(const Program& program) {
    constexpr std::array kOfTheSubmitter{"--detach=", "--flink_master=", "--flink_jars=", "--output_jar=", "--log_"};
    const PipelineOptions& options = program.options();
    std::vector<std::string> arguments = options.resolved_arguments;
    std::erase_if(arguments, [&](const std::string& argument) {
      return std::ranges::any_of(kOfTheSubmitter, [&](const char* flag) { return argument.starts_with(flag); });
    });
    command = short_hash(std::tuple(program.fingerprint(), arguments, std::filesystem::current_path().string()));
    if (!options.checkpoint_dir.empty()) {
      job = short_hash(as_uri(options.checkpoint_dir));
    } else {
      job = program.target().commits() || options.cluster.detach ? command : short_hash(detail::random_token());
    }
  }

  template <class T>
  static std::string short_hash(const T& value) {
    return fmt::format("{:010x}", detail::hash_value(value) >> 24U);
  }

  std::string name(const Program& program) const { return submit::job_name(program.options(), job + "-" + command); }

  std::string job;      ///< Two jobs with this tag must not run at once.
  std::string command;  ///< It covers the program and its options.
};

std::optional<ListedJob> find_first_active(const Cluster& cluster, const Tags& tags) {
  for (ListedJob& job : cluster.active_jobs()) {
    if (job.name.find("-" + tags.job + "-") != std::string::npos) return std::move(job);
  }
  return std::nullopt;
}

[[noreturn]] void refuse_second_job(const ListedJob& other, const PipelineOptions& options) {
  throw std::runtime_error(fmt::format(
      "Flink is running job {0} in {1}, from another program or with other options. Stop it first: run its own command "
      "again, which attaches, and press Ctrl-C; or run `flink stop -p {2}/savepoints {0}`",
      other.id, options.checkpoint_dir, as_uri(options.checkpoint_dir)));
}

[[noreturn]] void report_on_resume(const Program& program) {
  const std::shared_ptr<const graph::Graph>& graph = program.shared_graph();
  const status::JobDescription job(graph, engine::outline_of(*graph, engine::plan_stages(*graph)), program.options());
  const runner::ResumeReport report = check_deployment(program);
  if (report.refusal) throw runner::ResumeRefused(status::resume_text(job, report));
  throw HelpRequested(status::resume_text(job, report));
}

Deployment deployment_of(const Program& program) {
  if (program.target().commits()) return plan_deployment(program);
  return {{submit::lasting_names(program.graph())}};
}

std::string make_jar_of(const Program& program, const Tags& tags, const Deployment& deployment,
                        submit::Environment& environment) {
  JarContents contents{submit::translate(program, environment.proto(), deployment.continuity),
                       submit::job_options(program, tags.name(program)), deployment.description,
                       environment.take_artifacts()};
  submit::replace_placeholders(program, contents.pipeline, contents.artifacts);
  return make_jar(std::move(contents), program.options().cluster.flink_jars);
}

/// Sources that have told the outside world of their positions take that back. No worker is running yet.
void announce_rollback(const Program& program, CheckpointInfo run) {
  if (!run.has_gone_back) return;
  // Nothing that a sink has prepared may be taken for an orphan, since the savepoint may hold it.
  run.resumed = std::numeric_limits<std::uint64_t>::max();
  for (const auto& handler : program.graph().resume_handlers) handler(run);
  for (const auto& handler : program.graph().end_handlers) handler();
}

[[noreturn]] void write_jar(const Program& program) {
  const std::string& path = program.options().cluster.output_jar;
  const Deployment deployment = deployment_of(program);
  if (deployment.continuity.run.has_gone_back && !program.graph().leases.empty()) {
    throw std::runtime_error(
        "a rollback also sets back the source's lease table, which a jar cannot do. Go back with --flink_master");
  }
  submit::Environment environment(program);
  const std::string jar = make_jar_of(program, Tags(program), deployment, environment);
  const std::string temporary = temporary_path_beside(path);
  const std::unique_ptr<WritableFile> file = file_system_for(path)->create(temporary);
  file->append(jar);
  file->close();
  file_system_for(path)->publish(temporary, path);
  const std::string from = deployment.restore_from.empty() ? "" : fmt::format("-s {} ", deployment.restore_from);
  throw HelpRequested(fmt::format("wrote the job; start it with: flink run -d {}{}\n", from, path));
}

}  // namespace

std::shared_ptr<runner::Job> submit_job(std::shared_ptr<const Program> program) {
  const PipelineOptions& options = program->options();
  submit::job_options(*program, "");  // Bad options are refused before anything is touched.
  if (!options.check_resume.empty()) report_on_resume(*program);
  if (!options.cluster.output_jar.empty()) write_jar(*program);

  Cluster cluster(options.cluster.flink_master);
  const Tags tags(*program);
  if (const std::optional<ListedJob> running = find_first_active(cluster, tags)) {
    if (!running->name.ends_with(tags.command)) refuse_second_job(*running, options);
    if (options.cluster.environment() == EnvironmentKind::kLoopback) {
      throw std::runtime_error(fmt::format(
          "Flink has job {0} already, whose workers are threads of another process. If that has ended, run `flink "
          "cancel {0}`",
          running->id));
    }
    log(LogLevel::kWarning, fmt::format("attached to job {}, which Flink is running already", running->id));
    return follow_job({std::move(program), std::move(cluster), running->id});
  }

  const Deployment deployment = deployment_of(*program);
  auto environment = std::make_unique<submit::Environment>(*program);
  std::string jar = make_jar_of(*program, tags, deployment, *environment);
  announce_rollback(*program, deployment.continuity.run);
  if (!deployment.restore_from.empty()) log(LogLevel::kInfo, "resuming from " + as_path(deployment.restore_from));
  std::string id;
  try {
    id = cluster.run(std::move(jar), deployment.restore_from);
  } catch (const Rejection& rejection) {
    throw submit::explain_failure(*program, rejection.what());
  }
  // Two submitters may both have found no job.
  if (const std::optional<ListedJob> first = find_first_active(cluster, tags); first && first->id != id) {
    cluster.cancel(id);
    refuse_second_job(*first, options);
  }
  log(LogLevel::kInfo, fmt::format("job {} started on Flink", id));
  return follow_job({std::move(program), std::move(cluster), id, std::move(environment)});
}

}  // namespace millrace::flink
