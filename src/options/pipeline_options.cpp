#include "millrace/options/pipeline_options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <span>

#include "options/early_log_format.h"
#include "options/flag_name.h"
#include "options/help.h"
#include "options/sources.h"

namespace millrace {
namespace {

constexpr std::size_t kMostWorkers = 1024;
constexpr std::size_t kMostCheckpoints = 1000;
constexpr ByteSize kLeastMemory = KiB(16);

void assign(const Flag::Spec& flag, const detail::Setting& setting) {
  try {
    flag.assign(flag.variable, setting.texts);
  } catch (const std::invalid_argument& expected) {
    const bool shown = !flag.secret && setting.texts.size() == 1;
    throw OptionsError(fmt::format("{} must be {}{}", setting.origin, expected.what(),
                                   shown ? fmt::format(", not {:?}", setting.texts.front()) : ""));
  }
}

void refuse_missing(const Flags& flags, const detail::Settings& settings) {
  std::string missing;
  for (const Flag& flag : flags.all()) {
    const auto setting = settings.find(&flag);
    // `--output=$UNSET` is as good as missing.
    const bool given = setting != settings.end() && !setting->second.texts.empty() && !setting->second.texts[0].empty();
    if (!flag.spec().required || given) continue;
    missing += fmt::format("{}--{} ({})", missing.empty() ? "" : ", ", flag.spec().name, flag.spec().description);
  }
  if (!missing.empty()) throw OptionsError("missing required option " + missing);
}

void require_way_to_runner(const PipelineOptions& options) {
  const ClusterOptions& cluster = options.cluster;
  const RunnerKind runner = options.runner_kind();
  if (runner == RunnerKind::kEmbedded || runner == RunnerKind::kDataflow || !cluster.job_endpoint.empty()) return;
  if (runner != RunnerKind::kFlink)
    throw OptionsError("this --runner needs --job_endpoint=HOST:PORT, where its job server listens");
  if (cluster.flink_master.empty() && cluster.output_jar.empty() && options.check_resume.empty()) {
    throw OptionsError(
        "--runner=flink needs --flink_master=URL, which is Flink's REST interface; or --output_jar=FILE; or "
        "--job_endpoint=HOST:PORT, where a job server listens");
  }
}

void replace_all(std::string& text, std::string_view secret) {
  constexpr std::string_view kBlank = "[secret]";
  for (std::size_t at = 0; (at = text.find(secret, at)) != std::string::npos; at += kBlank.size()) {
    text.replace(at, secret.size(), kBlank);
  }
  // A long element is cut off, perhaps within the secret.
  for (std::size_t length = secret.size(); length > 1; --length) {
    const std::string tail = std::string(secret.substr(0, length)) + "...";
    if (text.ends_with(tail)) text.replace(text.size() - tail.size(), length, kBlank);
  }
}

}  // namespace

void PipelineOptions::parse(Flags& flags, int argc, const char* const* argv) {
  const std::span<const char* const> command(argv, static_cast<std::size_t>(argc));
  const std::span<const char* const> arguments = command.subspan(std::min<std::size_t>(1, command.size()));
  job_name = command.empty() ? "" : std::filesystem::path(command.front()).filename().string();

  const std::size_t own_flags = flags.all().size();
  std::string config;
  flags.add("runner", runner, "Where the pipeline runs: embedded, flink, spark, prism, dataflow or portable");
  flags.add("workers", workers, "Worker threads; by default, the cores that the process may use");
  flags.add("memory_limit", memory_limit, "Memory for grouping and queues; by default, half of what is allowed");
  flags.add("temp_location", temp_location, "Folder for data beyond the memory limit; by default, TMPDIR or /tmp");
  flags.add("job_name", job_name, "The job's name in messages");
  flags.add("checkpoint_dir", checkpoint_dir, "Folder in which to save progress, and from which to resume");
  flags.add("checkpoint_interval", checkpoint_interval, "Time between checkpoints");
  flags.add("rename_state", rename_state, "OLD=NEW: give a renamed step or composite its saved state");
  flags.add("drop_state", drop_state, "Discard the saved state of this step or composite");
  flags.add("rename_field", rename_field, "OLD=NEW: give a struct's renamed field its saved values");
  flags.add("drop_field", drop_field, "Discard the saved values of a field that was replaced, or changed its type");
  flags.add_unless_taken("keep_checkpoints", keep_checkpoints, "How many checkpoints a stream keeps");
  flags.add_unless_taken("start_from", start_from, "Take up the state of this savepoint, or of FOLDER@NUMBER, once");
  flags.add_unless_taken("abandon_run", abandon_run,
                         "Accept that --start_from goes back from this run, and repeats output");
  flags.add_unless_taken("check_resume", check_resume,
                         "Say what a resume from this checkpoint would do, and run nothing");
  flags.add_unless_taken("check_format", check_format, "Say that as text or json");
  flags.add_unless_taken("control", control, "Let the owner's millrace command watch, save, stop and drain the job");
  monitor.declare(flags);
  cluster.declare(flags);
  const Flag* const config_flag = &flags.add("config", config, "A file of name = value lines");

  if (std::ranges::any_of(arguments, [](std::string_view each) { return each == "--help" || each == "-h"; })) {
    throw HelpRequested(detail::help_text(job_name, flags, own_flags));
  }

  detail::follow_log_format(flags, detail::skim_for_log_format(flags, arguments), monitor);

  // `merge` keeps what is there already.
  detail::Settings settings = detail::read_command_line(flags, arguments);
  settings.merge(detail::read_environment(flags));
  if (const auto file = settings.find(config_flag); file != settings.end()) {
    settings.merge(detail::read_config_file(flags, file->second.texts.back()));
  }
  detail::follow_log_format(flags, settings, monitor);
  refuse_missing(flags, settings);
  for (const auto& [flag, setting] : settings) assign(flag->spec(), setting);
  validate();

  for (const Flag& flag : flags.all()) {
    if (&flag == config_flag) continue;
    for (std::string& text : flag.spec().format(flag.spec().variable)) {
      if (flag.spec().secret) {
        secrets.push_back(std::move(text));
      } else {
        resolved_arguments.push_back(fmt::format("--{}={}", flag.spec().name, text));
      }
    }
  }
}

RunnerKind PipelineOptions::runner_kind() const {
  using enum RunnerKind;
  constexpr auto kNames = std::to_array<std::pair<std::string_view, RunnerKind>>({{"embedded", kEmbedded},
                                                                                  {"direct", kEmbedded},
                                                                                  {"portable", kPortable},
                                                                                  {"flink", kFlink},
                                                                                  {"spark", kSpark},
                                                                                  {"prism", kPrism},
                                                                                  {"dataflow", kDataflow}});
  const std::string given = detail::lower_case(runner);
  for (const auto& [name, kind] : kNames) {
    if (given == name || given == std::string(name) + "runner") return kind;
  }
  throw OptionsError(
      fmt::format("--runner must be embedded, flink, spark, prism, dataflow or portable, not {:?}", runner));
}

void PipelineOptions::validate() const {
  const bool is_embedded = runner_kind() == RunnerKind::kEmbedded;
  const bool is_for_flink_itself = !cluster.flink_master.empty() || !cluster.output_jar.empty();
  if (!is_embedded) cluster.validate(runner_kind());
  if (is_embedded && (is_for_flink_itself || cluster.detach))
    throw OptionsError("--flink_master, --output_jar and --detach need --runner=flink");
  require_way_to_runner(*this);
  monitor.validate(is_embedded);
  if (workers && (*workers == 0 || *workers > kMostWorkers)) {
    throw OptionsError(fmt::format("--workers must be from 1 to {}, not {}", kMostWorkers, *workers));
  }
  if (memory_limit && *memory_limit < kLeastMemory) {
    throw OptionsError(fmt::format("--memory_limit must be at least {}, not {}; give a unit, as in 200MB",
                                   detail::format_byte_size(kLeastMemory), detail::format_byte_size(*memory_limit)));
  }
  if (is_embedded && temp_location.find("://") != std::string::npos) {
    throw OptionsError("--temp_location must be a local folder on the embedded runner");
  }
  if (checkpoint_interval.count() <= 0) throw OptionsError("--checkpoint_interval must be positive");
  if (keep_checkpoints == 0 || keep_checkpoints > kMostCheckpoints)
    throw OptionsError(
        fmt::format("--keep_checkpoints must be from 1 to {}, not {}", kMostCheckpoints, keep_checkpoints));
  if (abandon_run && start_from.empty()) throw OptionsError("--abandon_run needs --start_from");
  if (!is_embedded && !is_for_flink_itself && !start_from.empty())
    throw OptionsError("--start_from is for the embedded runner, and for Flink by --flink_master or --output_jar");
  if (!is_embedded && runner_kind() != RunnerKind::kFlink && !check_resume.empty())
    throw OptionsError("--check_resume is for the embedded runner, and for Flink");
  if (check_format != "text" && check_format != "json")
    throw OptionsError(fmt::format("--check_format must be text or json, not {:?}", check_format));
  for (const std::string& rename : rename_state) {
    if (rename.find('=') == std::string::npos)
      throw OptionsError(fmt::format("--rename_state must be OLD=NEW, not {:?}", rename));
  }
  for (const std::string& rename : rename_field) {
    if (rename.find('=') == std::string::npos)
      throw OptionsError(fmt::format("--rename_field must be OLD=NEW, not {:?}", rename));
  }
  if (tuning.batch_size == 0) throw OptionsError("tuning.batch_size must be at least 1");
}

std::string PipelineOptions::redact(std::string text) const {
  std::vector<std::string> forms;
  for (const std::string& secret : secrets) {
    if (secret.empty()) continue;
    const std::string quoted = fmt::format("{:?}", secret);  // As within a printed element.
    forms.push_back(secret);
    if (quoted.size() > secret.size() + 2) forms.push_back(quoted.substr(1, quoted.size() - 2));
  }
  // Longest first, since one secret may contain another.
  std::ranges::sort(forms, std::greater(), &std::string::size);
  for (const std::string& form : forms) replace_all(text, form);
  return text;
}

}  // namespace millrace
