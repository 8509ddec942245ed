#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <vector>

#include "checkpoint/folder_reader.h"
#include "engine/plan/job_spec.h"
#include "fs/spill_file.h"

namespace millrace::engine {

/// A checkpoint with fewer bytes than this is restored by the calling thread, since more threads would gain nothing.
inline constexpr std::uint64_t kSmallCheckpointBytes = std::uint64_t{4} << 20U;

using LocalCopies = std::map<checkpoint::Blob, Extent>;

/// Copies the blobs to local disk, and checks them. Blobs that lie near each other are read by one request, and several
/// threads make requests at once. Each calls `on_progress` often, which may throw to end the download.
LocalCopies download_blobs(const checkpoint::FolderReader& folder, std::vector<checkpoint::Blob> blobs,
                           const JobSpec& spec, const std::function<void()>& on_progress);

}  // namespace millrace::engine
