#include "io/input_guard.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "fs/same_files.h"
#include "io/earlier_output.h"
#include "millrace/fs/glob.h"
#include "millrace/transforms/par_do.h"

namespace millrace::detail {
namespace {

std::string own_input_fault(const std::string& input) {
  return fmt::format(
      "the output would replace {}, which this job reads. Write to another prefix; or, if that file is only an earlier "
      "run's output, narrow the input to leave it out",
      input);
}

/// A pattern that names a pipe is an error, which is for the step that reads it to report.
std::vector<FileInfo> files_matching(const std::string& pattern) {
  try {
    const std::optional<FileInfo> literal = file_system_for(pattern)->stat(pattern);
    if (literal && literal->kind == FileInfo::Kind::kOther) return {};
  } catch (const std::invalid_argument&) {
    return {};  // So is a scheme that nothing serves.
  }
  return match_files(pattern);
}

/// Whether `folder` is the sink's own or, if it has folders, one below that.
bool is_folder_of(const ShardTemplate& names, const std::string& folder) {
  const std::string root = folder_identity(folder_of(names.sink.prefix));
  if (!names.has_folders) return folder_identity(folder) == root;
  for (std::string each = with_real_folder(folder); !each.empty();) {
    each = folder_of(each.substr(0, each.size() - 1));
    if (!each.empty() && folder_identity(each) == root) return true;
  }
  return false;
}

/// It does not know yet which folders and windows the sink will write, so it goes by the form of the name.
struct CheckInputFile {
  static constexpr bool kPlacesItsErrors = true;

  void process(const FileInfo& file) const {
    for (const std::string& path : {file.path, follow_link(file.path)}) {
      if (names.beside(path).matches(path) && is_folder_of(names, folder_of(path)))
        throw std::runtime_error(own_input_fault(file.path));
    }
  }

  ShardTemplate names;
};

/// Whether it holds files, and some step does more with them than choose among them.
bool is_of_files_read(const graph::Graph& graph, const graph::Collection& collection) {
  const auto holds_files = [](const graph::Collection& each) { return each.type->same_as(element_type<FileInfo>()); };
  const auto reads = [&](graph::StepId consumer) {
    return std::ranges::any_of(graph.steps[consumer].outputs,
                               [&](graph::CollectionId output) { return !holds_files(graph.collections[output]); });
  };
  return holds_files(collection) && std::ranges::any_of(collection.consumers, reads);
}

/// Adds the steps that check files one by one, and returns the patterns that need none.
std::vector<std::string> watch_reads(graph::Builder& builder, const ShardTemplate& names,
                                     const graph::Application& sink) {
  const graph::Graph& graph = builder.graph();
  std::vector<std::string> patterns;
  std::set<graph::CollectionId> covered;
  for (const graph::FilesRead& read : builder.files_read()) {
    if (read.matches && !is_of_files_read(graph, graph.collections[*read.matches])) continue;
    if (read.matches) covered.insert(*read.matches);
    if (read.pattern != kStandardStream) patterns.push_back(read.pattern);
  }
  for (graph::CollectionId id = 0; id < graph.collections.size(); ++id) {
    if (covered.contains(id) || !is_of_files_read(graph, graph.collections[id])) continue;
    const graph::Builder::Scope scope(
        builder, {.name = sink.name + "/CheckInput", .name_is_default = true, .line = sink.line, .built_in = true});
    ParDo(CheckInputFile{names}).expand(PCollection<FileInfo>(PBegin(builder.shared_from_this()), id));
  }
  return patterns;
}

}  // namespace

InputGuard::InputGuard(graph::Builder& builder, const ShardTemplate& names) {
  const graph::Application sink = builder.application();
  builder.on_complete(
      [patterns = patterns_, names, sink](graph::Builder& whole) { *patterns = watch_reads(whole, names, sink); });
  if (names.is_windowed || names.has_folders) return;
  // What this sink replaces is known from the start, so the job need not do its work first. One with checkpoints may
  // be part way through publishing, though, and would take its new files for input.
  builder.before_run([guard = *this, names, sink](const graph::Graph&, const graph::RunSettings& run) {
    if (!run.is_embedded || run.has_checkpoint_dir || guard.patterns_->empty()) return;
    try {
      guard.check(find_earlier_output(names, {}, "").replaced);
    } catch (const std::runtime_error& error) {
      throw PipelineError({.step = sink.name, .source_line = to_string(sink.line), .cause = error.what()});
    }
  });
}

void InputGuard::check(const std::set<std::string>& replaced) const {
  if (replaced.empty()) return;
  // A partitioned sink has files of one name in many folders, so each folder is resolved once.
  std::map<std::string, std::string> identities;
  const auto identity_of = [&identities](const std::string& path) {
    const auto [known, is_new] = identities.try_emplace(folder_of(path));
    if (is_new) known->second = folder_identity(known->first);
    return known->second + path.substr(known->first.size());
  };
  std::set<std::string> doomed;
  for (const std::string& path : replaced) doomed.insert(identity_of(path));
  for (const std::string& pattern : *patterns_) {
    for (const FileInfo& file : files_matching(pattern)) {
      if (doomed.contains(identity_of(file.path)) ||
          (file.is_link && doomed.contains(identity_of(follow_link(file.path)))))
        throw std::runtime_error(own_input_fault(file.path));
    }
  }
}

}  // namespace millrace::detail
