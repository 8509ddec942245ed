#include "engine/recovery/upload.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <stop_token>
#include <string>

#include "base/connector_memory.h"
#include "base/machine.h"
#include "engine/recovery/parallel_tasks.h"
#include "millrace/base/byte_size.h"

namespace millrace::engine {
namespace {

struct UploadShape {
  std::size_t files = 1;
  std::size_t at_once = 1;
};

UploadShape shape_for(std::uint64_t bytes, const checkpoint::Store& store) {
  // A smaller file would gain less than its request or its sync costs.
  const std::uint64_t most_files = bytes / (store.is_remote() ? MiB(4) : MiB(16)).bytes;
  if (most_files <= 1) return {};

  std::size_t at_once = 0;
  if (store.is_remote()) {
    // An object store holds a part of each open file in memory, and sends several parts of a large one at once.
    const detail::BufferShare share(detail::BufferShare::Kind::kFile);
    at_once = std::clamp<std::size_t>(share.bytes() / MiB(16).bytes, 1, 4);
  } else {
    // Even on a small machine, one file can be copied while another is being synced.
    at_once = std::clamp<std::size_t>(detail::usable_cores() / 4, 2, 8);
  }
  // A file is rewritten whole once it is mostly dead, so none should be very large.
  const std::uint64_t fewest_files = (bytes / MiB(256).bytes) + 1;
  const std::uint64_t rounds = (fewest_files + at_once - 1) / at_once;
  return {std::min(rounds * at_once, most_files), at_once};
}

/// A data file, and the range of extents that go into it.
struct PlannedFile {
  std::uint64_t id;
  std::size_t begin;
  std::size_t end;
};

/// Neighbours stay together, since they are likely to die together.
std::vector<PlannedFile> plan_files(checkpoint::Store& store, const std::vector<Extent>& extents,
                                    std::uint64_t total_bytes, std::size_t count) {
  const std::uint64_t file_bytes = (total_bytes / count) + 1;
  std::vector<PlannedFile> files;
  std::uint64_t bytes = 0;
  std::uint64_t next_file_at = 0;
  for (std::size_t index = 0; index < extents.size(); ++index) {
    if (bytes >= next_file_at) {
      files.push_back({store.reserve_data_file(), index, index});
      next_file_at = ((bytes / file_bytes) + 1) * file_bytes;
    }
    ++files.back().end;
    bytes += extents[index].size;
  }
  return files;
}

checkpoint::Blob copy_extent(const Extent& extent, checkpoint::DataFileWriter& file, StoreWatchdog& watchdog) {
  static constexpr std::uint64_t kPieceBytes = std::uint64_t{256} << 10U;
  const std::stop_token stop = InterruptScope::token();
  return file.write([&](const checkpoint::TakePiece& take) {
    std::string piece;
    for (std::uint64_t done = 0; done < extent.size; done += piece.size()) {
      if (stop.stop_requested()) throw Interrupted();
      piece.clear();
      extent.part(done, std::min(kPieceBytes, extent.size - done)).read(piece);
      take(piece);
      watchdog.note_progress();
    }
  });
}

}  // namespace

std::vector<checkpoint::Blob> upload_extents(checkpoint::Store& store, const std::vector<Extent>& extents,
                                             StoreWatchdog& watchdog) {
  if (extents.empty()) return {};
  std::uint64_t total_bytes = 0;
  for (const Extent& extent : extents) total_bytes += extent.size;
  const UploadShape shape = shape_for(total_bytes, store);
  const std::vector<PlannedFile> files = plan_files(store, extents, total_bytes, shape.files);
  if (store.is_remote()) watchdog.set_uploads(std::min(shape.at_once, files.size()));

  std::vector<checkpoint::Blob> blobs(extents.size());
  run_in_background(files.size(), shape.at_once, [&](std::size_t task, std::size_t) {
    const PlannedFile& planned = files[task];
    checkpoint::DataFileWriter file = store.create_data_file(planned.id);
    for (std::size_t index = planned.begin; index < planned.end; ++index)
      blobs[index] = copy_extent(extents[index], file, watchdog);
    file.close();
    watchdog.note_progress();
  });
  return blobs;
}

}  // namespace millrace::engine
