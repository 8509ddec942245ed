// Decides what `--start_from` means for a job's folder: a rollback, a second job, or nothing any more.
#pragma once

#include <optional>

#include "checkpoint/folder_reader.h"
#include "engine/plan/job_spec.h"

namespace millrace::engine {

/// A checkpoint that is to become the latest of the job's folder.
struct StartingPoint {
  checkpoint::FolderReader folder;
  checkpoint::Manifest manifest;  ///< It is as it was read.
};

/// Whether `--start_from` is given, and has yet to have its effect on the job whose latest checkpoint that is.
bool heeds_start_from(const PipelineOptions& options, const checkpoint::Manifest& latest);

/// Throws if the job cannot start from there, or would publish again without the user's word.
void require_may_start(const checkpoint::Manifest& start, const checkpoint::Manifest& latest, const graph::Graph& graph,
                       const PipelineOptions& options);

/// Returns nothing if the job is to resume from `latest`, because the flag is absent or has had its effect. Throws if
/// the job cannot start from there, or would publish again without the user's word. It changes nothing.
std::optional<StartingPoint> find_starting_point(const JobSpec& spec, const checkpoint::Manifest& latest);

/// Turns the starting point's manifest into the one that follows `latest`, and logs what that means for the output.
void follow_on(checkpoint::Manifest& start, const checkpoint::Manifest& latest, const graph::Graph& graph,
               const PipelineOptions& options);

}  // namespace millrace::engine
