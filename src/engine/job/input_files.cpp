#include "engine/job/input_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/plan/lineage.h"
#include "millrace/fs/glob.h"

namespace millrace::engine {
namespace {

/// What `PipelineOptions::redact` leaves in place of a secret.
constexpr std::string_view kBlankedSecret = "[secret]";

bool holds_files(const graph::Graph& graph, graph::CollectionId collection) {
  return graph.collections[collection].type->same_as(detail::element_type<FileInfo>());
}

/// Such a step, as a filter is, passes on the files that will be read.
bool only_chooses_files(const graph::Graph& graph, const graph::Step& step) {
  return step.is<graph::ParDo>() && !step.outputs.empty() && holds_files(graph, step.outputs.front());
}

std::optional<FileInfo> look_up(const std::string& path) { return file_system_for(path)->stat(path); }

std::optional<std::string> compare_file(const std::string& path, const InputFiles::File& then,
                                        const std::optional<FileInfo>& now) {
  if (!now) return fmt::format("the input file {} has been removed", path);
  if (now->size == then.size && (then.version.empty() || now->version == then.version)) return std::nullopt;
  return fmt::format("the input file {} has changed", path);
}

}  // namespace

InputFiles::InputFiles(const graph::Graph& graph, const Plan& plan, const PipelineOptions& options)
    : graph_(graph), plan_(plan), options_(options), watched_(graph.collections.size()) {
  if (options.checkpoint_dir.empty()) return;
  for (StageId id = 0; id < plan.stages.size(); ++id) {
    for (const graph::StepId step : plan.stages[id].spec.steps) {
      for (const graph::CollectionId output : graph.steps[step].outputs) {
        if (graph.collections[output].unbounded || !holds_files(graph, output)) continue;
        const bool is_read = std::ranges::any_of(graph.collections[output].consumers, [&graph](graph::StepId consumer) {
          return !only_chooses_files(graph, graph.steps[consumer]);
        });
        watched_[output] = Watched{impulses_of(graph, plan, id), is_read};
      }
    }
  }
}

void InputFiles::start_list(StageId impulse, List files) {
  const auto is_from_it = [impulse](const std::optional<Watched>& each) {
    return each && each->impulses.contains(impulse);
  };
  const detail::Lock lock(mutex_);
  if (std::ranges::any_of(watched_, is_from_it)) sources_[impulse] = {std::move(files)};
}

void InputFiles::start_list_from_pattern(StageId impulse) {
  const auto matched = match_now(impulse);
  if (!matched) return;
  // The pattern's matches are the first files that the impulse's stage emits.
  const auto first = std::ranges::find_if(
      watched_, [impulse](const std::optional<Watched>& each) { return each && each->impulses.contains(impulse); });
  const bool is_read = first != watched_.end() && first->value_or(Watched{}).is_read;
  List files;
  for (const auto& [path, file] : *matched) files[path] = {file.size, file.version, is_read};
  start_list(impulse, std::move(files));
}

std::optional<std::map<std::string, FileInfo>> InputFiles::match_now(StageId impulse) const {
  const SourceIdentity& source = graph_.steps[plan_.stages[impulse].head].as<graph::Impulse>().source;
  const auto pattern = source.settings.find("pattern");
  if (source.kind != "files" || pattern == source.settings.end()) return std::nullopt;
  std::map<std::string, FileInfo> matched;
  for (const FileInfo& file : match_files(pattern->second)) matched.emplace(options_.redact(file.path), file);
  return matched;
}

void InputFiles::note(graph::CollectionId collection, stage::Batch& files) {
  const std::optional<Watched>& watched = watched_[collection];
  if (!watched) return;
  for (FileInfo file : files.values.as<FileInfo>()) {
    // One that the program made itself may hold no more than a path.
    if (file.version.empty()) {
      std::optional<FileInfo> found = look_up(file.path);
      if (!found) continue;
      file.size = found->size;
      file.version = std::move(found->version);
    }
    const detail::Lock lock(mutex_);
    for (auto& [impulse, source] : sources_) {
      if (!watched->impulses.contains(impulse)) continue;
      File& listed = source.files.try_emplace(options_.redact(file.path), File{file.size, file.version}).first->second;
      listed.is_read = listed.is_read || watched->is_read;
      source.stored.reset();
    }
  }
}

std::optional<Extent> InputFiles::snapshot(StageId impulse, SpillWriter& file) {
  const detail::Lock lock(mutex_);
  const auto source = sources_.find(impulse);
  if (source == sources_.end()) return std::nullopt;
  if (!source->second.stored) {
    file.append(detail::encoded(source->second.files).bytes());
    source->second.stored = file.finish();
  }
  return source->second.stored;
}

std::optional<std::string> InputFiles::find_change(StageId impulse, const List& saved) const {
  // One listing is far cheaper than a request for each file, and shows new files too.
  const auto matched = match_now(impulse).value_or(std::map<std::string, FileInfo>());
  for (const auto& [path, then] : saved) {
    const auto now = matched.find(path);
    const bool can_be_found = now != matched.end() || path.find(kBlankedSecret) == std::string::npos;
    if (!then.is_read || !can_be_found) continue;
    if (auto change = compare_file(path, then, now != matched.end() ? now->second : look_up(path))) return change;
  }
  for (const auto& [path, now] : matched) {
    if (!saved.contains(path)) return fmt::format("the input file {} has been added", path);
  }
  return std::nullopt;
}

std::optional<std::string> InputFiles::find_change(const PlannedStage& stage, stage::Batch& restrictions) {
  if (stage.root != Root::kSplittable || graph_.steps[stage.head].is_unbounded_source()) return std::nullopt;
  const graph::Step& splitter = graph_.steps[graph_.collections[stage.spec.input].producer];
  if (splitter.inputs.empty() || !holds_files(graph_, splitter.inputs.front())) return std::nullopt;

  const detail::Lock lock(mutex_);
  for (std::size_t row = 0; row < restrictions.size(); ++row) {
    // The row is a pair of a file and a restriction of unknown type, so its encoding starts with the file's.
    Encoder pair;
    stage.queued_type->encode(restrictions.values.at(row), pair);
    Decoder in(pair.bytes());
    const auto file = decode<FileInfo>(in);

    const std::string path = options_.redact(file.path);
    const auto lists_it = [&path](const auto& source) { return source.second.files.contains(path); };
    const bool is_bare_path = file.size == 0 && file.version.empty();
    if (is_bare_path || std::ranges::any_of(sources_, lists_it) || !checked_.insert(path).second) continue;
    if (auto change = compare_file(path, {file.size, file.version}, look_up(file.path))) return change;
  }
  return std::nullopt;
}

}  // namespace millrace::engine
