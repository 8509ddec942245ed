#include "beam/flink/deployment.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "beam/flink/saved_state.h"
#include "beam/flink/state_holders.h"
#include "engine/recovery/resume_check.h"
#include "engine/recovery/resume_plan.h"
#include "engine/recovery/starting_point.h"
#include "millrace/base/clock.h"
#include "millrace/base/log.h"
#include "millrace/coders/compare.h"

// Flink finds state by its operators' ids, and takes whatever bytes it finds there. So each step has a lasting name,
// from which those ids are made. A step that takes over state takes over that name, whatever it is called now, and a
// step that must start empty gets a name that the checkpoint does not have.
namespace millrace::flink {
namespace {

using checkpoint::Manifest;
using engine::StateHolder;
using google::protobuf::Struct;

/// The lasting names, by the names in the manifest.
using LastingNames = std::map<std::string, std::string>;

/// What a deployment's description says.
struct Earlier {
  explicit Earlier(SavedState saved) : state(std::move(saved)) {
    try {
      manifest = checkpoint::decode_manifest(bytes_of("manifest"));
      const std::string encoded_names = bytes_of("names");
      Decoder in(encoded_names);
      names = decode<LastingNames>(in);
    } catch (const std::exception& error) {
      throw std::runtime_error(
          fmt::format("cannot use the state in {}: its description {}", state.folder, error.what()));
    }
    manifest.history.captured_as = detail::hash_value(std::tuple(state.launched_at(), state.number)) | 1U;
  }

  std::string bytes_of(const std::string& field) const {
    std::string bytes;
    const auto found = state.description.fields().find(field);
    if (found == state.description.fields().end() || !absl::Base64Unescape(found->second.string_value(), &bytes))
      throw std::runtime_error("is damaged");
    return bytes;
  }

  SavedState state;
  Manifest manifest{};
  LastingNames names{};
};

void refuse_embedded_folder(const std::string& folder) {
  if (file_system_for(folder)->list_after(folder + "/", "manifest-", "").empty()) return;
  throw std::runtime_error(
      fmt::format("{} has checkpoints of the embedded engine, which Flink cannot take up. Drain that job, and give "
                  "this one another "
                  "folder",
                  folder));
}

Earlier read_start(const std::string& given) {
  const auto path = checkpoint::CheckpointPath::parse(given);
  const std::string folder = as_path(path.folder);
  refuse_embedded_folder(folder);
  std::optional<SavedState> saved = find_saved_state(folder, path.id);
  if (!saved) throw std::runtime_error(fmt::format("there is no savepoint or checkpoint of Flink's at {}", given));
  return Earlier(*std::move(saved));
}

/// The job's steps, and what each is to take from an earlier deployment.
class Planner {
 public:
  explicit Planner(const portable::Program& program)
      : graph_(program.graph()),
        options_(program.options()),
        plan_(engine::plan_stages(graph_)),
        holders_(list_holders(graph_, plan_, options_)) {}

  const std::vector<StateHolder>& holders() const { return holders_; }

  engine::ResumePlan match(const Earlier& earlier) const {
    const checkpoint::FolderReader folder(earlier.state.folder);
    const engine::InputFiles input_files(graph_, plan_, options_);
    std::vector<engine::StateMatch> matches =
        engine::match_state({earlier.manifest, folder}, holders_, plan_, input_files, options_);
    for (engine::StateMatch& match : matches) refuse_conversion(match);
    return engine::plan_resume(std::move(matches), holders_, graph_, plan_);
  }

  std::vector<std::string> name_steps(const Earlier& earlier, const engine::ResumePlan& resume) const {
    std::vector<std::string> names = submit::lasting_names(graph_);
    std::set<std::string> taken;
    for (const auto& [saved, lasting] : earlier.names) taken.insert(lasting);
    for (std::string& name : names) {
      while (taken.contains(name)) name += "'";
    }
    for (const engine::StateMatch& match : resume.kept) {
      if (!is_copy_of_view(*match.holder)) names[match.holder->step->id] = earlier.names.at(match.saved->name);
    }
    return names;
  }

  Struct describe_job(Manifest manifest, const std::vector<std::string>& names) const {
    Struct description;
    auto& fields = *description.mutable_fields();
    auto& states = *fields["states"].mutable_struct_value()->mutable_fields();
    auto& of_earlier_input = *fields["states_of_earlier_input"].mutable_struct_value()->mutable_fields();
    states[fmt::format("{:x}-{}", manifest.job_id, manifest.run())].set_string_value(
        "its checkpoint folder or its run");

    LastingNames lasting;
    for (const StateHolder& holder : holders_) {
      const checkpoint::SavedStep& saved = manifest.steps.emplace_back(describe(holder, plan_));
      const std::string& name = names[holder.step->id];
      if (!is_copy_of_view(holder)) lasting[holder.name] = name;
      const std::string digest =
          fmt::format("{:x}", detail::hash_bytes(std::string(detail::encoded(saved).bytes()) + name));
      states[digest].set_string_value(fmt::format("the step {:?}", holder.name));
      if (!plan_.stages[holder.stage].streaming) of_earlier_input[digest] = states[digest];
    }
    fields["manifest"].set_string_value(absl::Base64Escape(checkpoint::encode_manifest(manifest)));
    fields["names"].set_string_value(absl::Base64Escape(detail::encoded(lasting).bytes()));
    fields["folder"].set_string_value(options_.checkpoint_dir.empty() ? "" : as_uri(options_.checkpoint_dir));
    fields["judged_states"].mutable_struct_value();
    fields["covers_all_state"].set_bool_value(std::ranges::none_of(graph_.steps, &graph::Step::is<graph::Foreign>));
    return description;
  }

 private:
  /// The engine converts values as it restores them. Flink restores them unseen.
  void refuse_conversion(engine::StateMatch& match) const {
    if (match.refusal || match.is_dropped || match.evolutions.empty()) return;
    match.refusal = match.holder->step->error(
        fmt::format("the fields of its {} have changed, and values that Flink holds cannot be converted. Undo the "
                    "change, or discard the step's state with --drop_state={:?}",
                    match.evolutions.begin()->first, match.saved->name));
    match.is_dropped = engine::is_within_any(match.saved->name, options_.drop_state);
  }

  const graph::Graph& graph_;
  const PipelineOptions& options_;
  engine::Plan plan_;
  std::vector<StateHolder> holders_;
};

/// A worker does not know Flink's checkpoints, so all that one deployment's sinks prepare has one number. Sinks remove
/// what is past a given number. So later deployments have lower ones, and clearing up after a stop spares them.
CheckpointInfo run_of(const Manifest& manifest) {
  const Duration until_end_of_time = kMaxTimestamp - manifest.clock.value_or(Timestamp());
  return {.job_id = manifest.job_id,
          .next = static_cast<std::uint64_t>(until_end_of_time.count()),
          .run = manifest.run(),
          .has_gone_back = manifest.history.new_run && manifest.history.new_run->goes_back};
}

/// Returns the state that the job takes up, and turns `manifest` from the job's latest into this deployment's.
std::optional<Earlier> choose_start(const portable::Program& program, std::optional<Earlier> latest,
                                    Manifest& manifest) {
  const PipelineOptions& options = program.options();
  manifest.history.new_run.reset();
  if (!engine::heeds_start_from(options, manifest)) {
    if (options.start_from.empty()) manifest.history.start_flags.reset();
    if (!latest || !latest->state.folder.empty()) return latest;
    throw std::runtime_error(fmt::format(
        "the latest state of the job in {} is not there, as when it was stopped with a savepoint in another folder. "
        "Give that savepoint as --start_from; or, to start afresh, give an empty --checkpoint_dir",
        options.checkpoint_dir));
  }
  Earlier start = read_start(options.start_from);
  // The job has ended at a savepoint elsewhere, which is taken to be this one.
  if (latest && latest->state.folder.empty() && latest->state.launched_at() == start.state.launched_at())
    manifest.history.captured_as = start.manifest.history.captured_as;
  engine::require_may_start(start.manifest, manifest, program.graph(), options);
  Manifest next = start.manifest;
  engine::follow_on(next, manifest, program.graph(), options);
  manifest = std::move(next);
  return start;
}

}  // namespace

Deployment plan_deployment(const portable::Program& program) {
  const PipelineOptions& options = program.options();
  const Planner planner(program);
  std::optional<Earlier> latest;
  // The id follows from the options, so that a jar which is written far from the job's state still has it.
  Manifest manifest{
      .job_id = detail::hash_value(options.checkpoint_dir.empty() ? options.job_name : as_uri(options.checkpoint_dir))};
  if (!options.checkpoint_dir.empty()) {
    const std::string folder = as_path(options.checkpoint_dir);
    refuse_embedded_folder(folder);
    if (std::optional<SavedState> saved = find_latest_of_job(folder)) manifest = latest.emplace(*saved).manifest;
  }
  const std::optional<Earlier> start = choose_start(program, std::move(latest), manifest);
  manifest.steps.clear();
  manifest.renames = options.rename_state;
  manifest.drops = options.drop_state;

  manifest.clock = wall_time();
  Deployment deployment{{submit::lasting_names(program.graph()), run_of(manifest)}};
  if (start) {
    const engine::ResumePlan resume = planner.match(*start);
    for (const std::string& warning : resume.warnings) log(LogLevel::kWarning, warning);
    deployment.continuity.names = planner.name_steps(*start, resume);
    deployment.restore_from = as_uri(start->state.folder);
  }
  deployment.description = planner.describe_job(std::move(manifest), deployment.continuity.names);
  if (start)
    (*deployment.description.mutable_fields())["judged_states"] = start->state.description.fields().at("states");
  return deployment;
}

CheckpointInfo run_that_took(const std::string& savepoint) { return run_of(read_start(savepoint).manifest); }

runner::ResumeReport check_deployment(const portable::Program& program) {
  const Earlier earlier = read_start(program.options().check_resume);
  runner::ResumeReport report{.checkpoint = earlier.state.number};
  try {
    const Planner planner(program);
    const engine::ResumePlan resume = planner.match(earlier);
    report.steps = engine::list_outcomes(earlier.manifest, planner.holders(), resume);
    report.warnings = resume.warnings;
  } catch (const PipelineError& error) {
    report.refusal = error.what();
  }
  return report;
}

}  // namespace millrace::flink
