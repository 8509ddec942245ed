// The reports of `list` and `show`, which come mostly from the manifests.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <nlohmann/json.hpp>
#include <set>

#include "inspect/positions.h"
#include "inspect/reports.h"
#include "inspect/type_text.h"

namespace millrace::inspect {
namespace {

std::string_view name_of_status(checkpoint::Status status) {
  constexpr std::array<std::string_view, 4> kNames{"running", "draining", "drained", "finished"};
  const auto index = static_cast<std::size_t>(status);
  return index < kNames.size() ? kNames[index] : "unknown";
}

Json time_or_null(const std::optional<Timestamp>& time) { return time ? Json(time_text(*time)) : Json(); }

Json summarize(const Folder& folder, const checkpoint::Manifest& manifest) {
  std::uint64_t bytes = 0;
  std::set<std::uint64_t> files;
  for (const checkpoint::SavedStep& step : manifest.steps) {
    for (const checkpoint::Part& part : step.parts) {
      bytes += part.blob.live_bytes();
      files.insert(part.blob.file);
    }
  }
  return {{"number", manifest.id},
          {"time", time_text(folder.time_of(manifest))},
          {"status", name_of_status(manifest.status)},
          {"run", manifest.run()},
          {"is_savepoint", manifest.history.is_savepoint},
          {"bytes", bytes},
          {"data_files", files.size()}};
}

std::string_view kind_of_step(const checkpoint::Manifest& manifest, const checkpoint::SavedStep& step) {
  using enum checkpoint::Signature::Kind;
  if (step.role == checkpoint::Role::kImpulse) return "source";
  if (step.role == checkpoint::Role::kWaiting) return "waiting";
  if (step.role == checkpoint::Role::kQueued) return holds_positions(manifest, step) ? "positions" : "queue";
  if (step.signature.kind == kGroups) return "groups";
  if (step.signature.kind == kPanes) return "panes";
  return step.signature.kind == kCells ? "cells" : "unknown";
}

void add_sizes(const checkpoint::SavedStep& step, Json& report) {
  std::uint64_t bytes = 0;
  std::uint64_t page_bytes = 0;
  std::uint64_t skipped_bytes = 0;
  for (const checkpoint::Part& part : step.parts) {
    bytes += part.blob.live_bytes();
    skipped_bytes += part.blob.skipped;
    if (part.kind == checkpoint::PartKind::kPages) page_bytes += part.blob.live_bytes();
  }
  report["bytes"] = bytes;
  report["page_bytes"] = page_bytes;
  report["skipped_bytes"] = skipped_bytes;
  report["parts"] = step.parts.size();
}

Json describe_step(const checkpoint::Manifest& manifest, const checkpoint::SavedStep& step) {
  Json report{{"name", step.name}, {"kind", kind_of_step(manifest, step)}, {"description", step.signature.describe()}};
  add_sizes(step, report);
  report["key_type"] = step.key ? Json(describe_type(*step.key)) : Json();
  Json types = Json::object();
  for (const auto& [name, schema] : step.schemas) types[printable(name)] = describe_type(schema);
  report["types"] = std::move(types);
  report["input_watermark"] = time_or_null(step.watermark);
  report["output_watermark"] = time_or_null(step.output_watermark);
  std::optional<Timestamp> hold;
  if (!step.holds.empty()) hold = std::ranges::min(step.holds, {}, &checkpoint::Hold::time).time;
  report["earliest_hold"] = time_or_null(hold);
  return report;
}

void add_positions(const checkpoint::SavedStep& step, const ReadOptions& options, BlobCopier& copier, Json& report) {
  read_state_of(step, options, [&] {
    try {
      report["positions"] = read_positions(step, options.coders, copier);
    } catch (const UnknownEncoding& error) {
      report["positions_error"] = error.what();
    }
  });
}

Json describe_steps(Folder& folder, const checkpoint::Manifest& manifest, const ReadOptions& options) {
  const std::vector<const checkpoint::SavedStep*> steps = find_steps(manifest, options.step);
  std::vector<checkpoint::Blob> blobs;
  for (const checkpoint::SavedStep* step : steps) {
    if (holds_positions(manifest, *step)) std::ranges::copy(blobs_of(step->parts), std::back_inserter(blobs));
  }
  BlobCopier copier(folder, manifest.id, blobs, options.temp_location);

  Json reports = Json::array();
  for (const checkpoint::SavedStep* step : steps) {
    Json report = describe_step(manifest, *step);
    if (holds_positions(manifest, *step)) add_positions(*step, options, copier, report);
    reports.push_back(std::move(report));
  }
  return reports;
}

Json summarize_all(const Folder& folder, const std::vector<std::uint64_t>& ids) {
  Json checkpoints = Json::array();
  for (const std::uint64_t id : ids) {
    try {
      checkpoints.push_back(summarize(folder, folder.read_manifest(id)));
    } catch (const CheckpointRemoved&) {
      // An earlier one is just left out. If the latest has gone, there are newer ones that the listing lacks.
      if (id == ids.back()) throw;
    } catch (const std::exception& error) {
      checkpoints.push_back({{"number", id}, {"status", "unreadable"}, {"error", error.what()}});
    }
  }
  return checkpoints;
}

}  // namespace

Json list_checkpoints(const checkpoint::CheckpointPath& path) {
  const Folder folder(path.folder);
  Json checkpoints;
  retry_if_removed(path, [&] { checkpoints = summarize_all(folder, folder.list(path.id)); });
  return {{"folder", folder.path()}, {"checkpoints", std::move(checkpoints)}};
}

Json show_checkpoint(const ReadOptions& options) {
  Json report;
  read_checkpoint(options.path, [&](Folder& folder, const checkpoint::Manifest& manifest) {
    report = {{"folder", folder.path()}};
    report.update(summarize(folder, manifest));
    report["job_id"] = fmt::format("{:016x}", manifest.job_id);
    report["drains"] = manifest.generation;
    const std::optional<checkpoint::StartFlags>& flags = manifest.history.start_flags;
    report["started_from"] = flags ? Json(flags->start_from) : Json();
    report["renamed_state"] = manifest.renames;
    report["dropped_state"] = manifest.drops;
    report["steps"] = describe_steps(folder, manifest, options);
  });
  return report;
}

}  // namespace millrace::inspect
