#include "beam/submit/job_options.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>

namespace millrace::submit {
namespace {

using Settings = std::map<std::string, std::vector<std::string>>;

Settings passed_options(const ClusterOptions& options) {
  Settings settings;
  for (const std::string& given : options.runner_option) {
    const std::string option = portable::in_beam_spelling(given);
    const std::size_t equals = option.find('=');
    settings[option.substr(0, equals)].push_back(option.substr(equals + 1));
  }
  return settings;
}

void add_flink_defaults(const portable::Program& program, Settings& settings) {
  const PipelineOptions& options = program.options();
  // A source's turn ends only with its bundle, which would otherwise stay open for a second.
  if (program.target().streaming) settings["max_bundle_time_mills"] = {"100"};
  // Or a script's events would overtake each other.
  if (program.target().scripted) settings["parallelism"] = settings["max_bundle_size"] = {"1"};
  // A step that waits for a side input stops reading its main input, whose producer would then block the worker.
  if (!program.target().streaming && std::ranges::any_of(program.graph().steps, &graph::Step::is<graph::View>))
    settings["execution_mode_for_batch"] = {"BATCH_FORCED"};
  if (!program.target().commits()) return;
  settings["checkpointing_interval"] = {std::to_string(options.checkpoint_interval.count())};
  // Without this, a checkpoint keeps back the output of the bundle that it ends until more input comes, as the
  // watermark passes it.
  settings["finish_bundle_before_checkpointing"] = {"true"};
  settings["num_concurrent_checkpoints"] = {std::to_string(program.target().concurrent_checkpoints())};
  // Flink would otherwise remove the checkpoints of a job that fails or is cancelled.
  settings["externalized_checkpoints_enabled"] = settings["retain_externalized_checkpoints_on_cancellation"] = {"true"};
  // Beam can name a folder only together with a state backend. The launcher leaves that choice to the cluster.
  if (options.checkpoint_dir.empty() || program.target().has_launcher) return;
  const bool is_local = options.checkpoint_dir.find("://") == std::string::npos;
  settings["state_backend"] = {"filesystem"};
  settings["state_backend_storage_path"] = {
      is_local ? "file://" + std::filesystem::absolute(options.checkpoint_dir).string() : options.checkpoint_dir};
}

Settings default_options(const portable::Program& program) {
  const PipelineOptions& options = program.options();
  const portable::Target& target = program.target();
  Settings settings;
  const auto add_if_given = [&settings](const std::string& name, const std::string& value) {
    if (!value.empty()) settings[name] = {value};
  };
  if (target.streaming) settings["streaming"] = {"true"};
  if (options.cluster.parallelism) settings["parallelism"] = {std::to_string(*options.cluster.parallelism)};
  // Without this, each stage of a batch job starts workers of its own. A stream that restarts would get its dead one.
  if (!target.streaming && (target.runner == RunnerKind::kFlink || target.runner == RunnerKind::kSpark))
    settings["environment_cache_millis"] = {"10000"};
  if (target.runner == RunnerKind::kFlink) add_flink_defaults(program, settings);
  if (target.runner != RunnerKind::kDataflow) return settings;
  add_if_given("project", options.cluster.project);
  add_if_given("region", options.cluster.region);
  add_if_given("temp_location", options.temp_location);
  add_if_given("staging_location",
               options.cluster.staging_location.empty() ? options.temp_location : options.cluster.staging_location);
  add_if_given("sdk_container_image", options.cluster.sdk_container_image);
  return settings;
}

/// With another value of one of these, a stream on Flink would lose data or repeat it.
void refuse_unsafe(const portable::Target& target, const Settings& passed) {
  if (target.runner != RunnerKind::kFlink) return;
  if (passed.contains("savepoint_path") || passed.contains("allow_non_restored_state")) {
    throw OptionsError(
        "Flink would give a savepoint's state to any step with the same id, unchecked. Give --start_from and "
        "--flink_master in place of that --runner_option");
  }
  if (target.has_launcher && passed.contains("flink_master"))
    throw OptionsError("give --flink_master itself, not as a --runner_option");
  if (target.has_launcher && passed.contains("job_name"))
    throw OptionsError("give --job_name itself, not as a --runner_option");
  if (!target.commits()) return;
  for (const char* name : {"num_concurrent_checkpoints", "finish_bundle_before_checkpointing", "checkpointing_mode",
                           "unaligned_checkpoint_enabled", "operator_chaining", "shutdown_sources_after_idle_ms"}) {
    if (passed.contains(name))
      throw OptionsError(fmt::format("--runner_option: exact results depend on {}, so it cannot be set", name));
  }
}

void refuse_unusable(const portable::Program& program, const Settings& settings) {
  const PipelineOptions& options = program.options();
  const portable::Target& target = program.target();
  const bool changes_state = !options.rename_state.empty() || !options.drop_state.empty() ||
                             !options.rename_field.empty() || !options.drop_field.empty();
  if ((changes_state || !options.check_resume.empty()) && !(target.has_launcher && target.commits())) {
    throw OptionsError(
        "--check_resume, and the flags that rename or drop state, are for the embedded runner, and for a stream that "
        "goes to Flink with no job server");
  }
  if (!options.checkpoint_dir.empty() && !(target.runner == RunnerKind::kFlink && target.commits()))
    throw OptionsError(fmt::format("--checkpoint_dir would do nothing for this job on {}", target.name()));
  if (target.runner == RunnerKind::kSpark && target.streaming) throw OptionsError("--streaming does not work on Spark");
  if (target.runner != RunnerKind::kDataflow) return;
  for (const char* name : {"project", "region", "temp_location"}) {
    if (!settings.contains(name)) throw OptionsError(fmt::format("--runner=dataflow needs --{}", name));
  }
}

}  // namespace

std::string job_name(const PipelineOptions& options, const std::string& tag) {
  std::string text = "millrace-";
  for (const char c : absl::AsciiStrToLower(options.job_name))
    text += absl::ascii_isalnum(static_cast<unsigned char>(c)) ? c : '-';
  return text + "-" + tag;
}

google::protobuf::Struct job_options(const portable::Program& program, const std::string& job) {
  Settings settings = passed_options(program.options().cluster);
  if (settings.contains("streaming")) throw OptionsError("give --streaming itself, not as a --runner_option");
  refuse_unsafe(program.target(), settings);
  settings.merge(default_options(program));
  settings.try_emplace("job_name", std::vector{job});
  refuse_unusable(program, settings);

  // Numbers stay text, since a protobuf value would make them doubles.
  google::protobuf::Struct proto;
  for (const auto& [name, texts] : settings) {
    google::protobuf::Value& value = (*proto.mutable_fields())[fmt::format("beam:option:{}:v1", name)];
    if (texts.size() > 1 || name == "experiments") {
      for (const std::string& text : texts) value.mutable_list_value()->add_values()->set_string_value(text);
    } else if (texts[0] == "true" || texts[0] == "false") {
      value.set_bool_value(texts[0] == "true");
    } else {
      value.set_string_value(texts[0]);
    }
  }
  return proto;
}

std::vector<std::string> passed_option_names(const ClusterOptions& options) {
  std::vector<std::string> names;
  for (const auto& [name, texts] : passed_options(options)) names.push_back(name);
  return names;
}

}  // namespace millrace::submit
