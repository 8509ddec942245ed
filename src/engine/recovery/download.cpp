#include "engine/recovery/download.h"

#include <algorithm>
#include <deque>
#include <span>
#include <utility>

#include "engine/recovery/parallel_tasks.h"
#include "millrace/base/byte_size.h"

namespace millrace::engine {
namespace {

using checkpoint::Blob;

struct DownloadLimits {
  std::size_t threads;
  std::size_t request_bytes;
  std::uint64_t stretch_bytes;  ///< A stretch is no longer than this, unless it is one blob.
  std::uint64_t gap_bytes;      ///< Reading this many dead bytes is cheaper than another request.
};

DownloadLimits limits_for(const checkpoint::FolderReader& folder, const JobSpec& spec) {
  if (!folder.is_remote()) return {spec.budget().workers, KiB(256).bytes, MiB(8).bytes, KiB(64).bytes};

  // No state is in memory yet, so requests may use its part of the limit. There are up to two for each thread, and
  // the bytes of each are in memory twice as they arrive.
  const std::size_t bytes = (spec.budget().state_bytes + spec.budget().queue_memory_bytes) / 4;
  const std::size_t threads = std::clamp<std::size_t>(bytes / MiB(2).bytes, 1, 16);
  const std::size_t request_bytes = std::clamp<std::size_t>(bytes / threads, MiB(1).bytes, MiB(8).bytes);
  return {threads, request_bytes, request_bytes, MiB(1).bytes};
}

/// Neighbouring blobs of one file, which one thread reads.
struct Stretch {
  std::uint64_t end() const { return blobs.back().end(); }
  std::uint64_t bytes() const { return end() - blobs.front().offset; }

  std::span<const Blob> blobs;
  std::vector<Extent> copies{};
};

std::vector<Stretch> find_stretches(std::span<const Blob> sorted, const DownloadLimits& limits) {
  const auto can_join = [&limits](const Stretch& stretch, const Blob& blob) {
    const Blob& first = stretch.blobs.front();
    return blob.file == first.file && blob.offset <= stretch.end() + limits.gap_bytes &&
           blob.end() - first.offset <= limits.stretch_bytes;
  };
  std::vector<Stretch> stretches;
  for (const Blob& blob : sorted) {
    if (!stretches.empty() && can_join(stretches.back(), blob)) {
      stretches.back().blobs = {stretches.back().blobs.data(), &blob + 1};
    } else {
      stretches.push_back({{&blob, 1}});
    }
  }
  return stretches;
}

}  // namespace

LocalCopies download_blobs(const checkpoint::FolderReader& folder, std::vector<Blob> blobs, const JobSpec& spec,
                           const std::function<void()>& on_progress) {
  if (blobs.empty()) return {};
  std::ranges::sort(blobs);
  blobs.erase(std::unique(blobs.begin(), blobs.end()), blobs.end());
  const DownloadLimits limits = limits_for(folder, spec);
  std::vector<Stretch> stretches = find_stretches(blobs, limits);
  // The longest start first, so that none is left to run alone at the end.
  std::ranges::stable_sort(stretches, std::ranges::greater(), &Stretch::bytes);

  std::uint64_t total_bytes = 0;
  for (const Stretch& stretch : stretches) total_bytes += stretch.bytes();
  constexpr std::size_t kFewRequests = 4;
  const bool is_small =
      total_bytes < kSmallCheckpointBytes && (!folder.is_remote() || stretches.size() <= kFewRequests);
  const std::size_t threads = is_small ? 1 : limits.threads;

  std::deque<SpillWriter> files;
  while (files.size() < threads) files.emplace_back(spec.options().temp_location);
  run_in_parallel(stretches.size(), threads, [&](std::size_t task, std::size_t thread) {
    Stretch& stretch = stretches[task];
    SpillWriter& file = files[thread];
    // A blob that is a large part of the checkpoint gets as large a part of the requests.
    const std::size_t at_once = std::max<std::uint64_t>(threads * stretch.bytes() / (total_bytes + 1), 1);
    checkpoint::DataFileReader reader =
        folder.open_data_file(stretch.blobs.front().file, stretch.end(), {limits.request_bytes, at_once});
    stretch.copies.reserve(stretch.blobs.size());
    for (const Blob& blob : stretch.blobs) {
      reader.read(blob, [&](std::string_view piece) {
        on_progress();
        file.append(piece);
      });
      stretch.copies.push_back(file.finish());
    }
  });

  LocalCopies copies;
  for (Stretch& stretch : stretches) {
    for (std::size_t index = 0; index < stretch.blobs.size(); ++index)
      copies.emplace(stretch.blobs[index], std::move(stretch.copies[index]));
  }
  return copies;
}

}  // namespace millrace::engine
