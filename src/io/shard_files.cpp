#include "io/shard_files.h"

#include <fmt/format.h>

#include <charconv>

#include "io/line_file.h"
#include "millrace/base/byte_size.h"
#include "millrace/fs/compression.h"

namespace millrace::detail {
namespace {

/// Marks a temporary file as one sink's, in one job.
std::string owner_label(const ShardTemplate& names, const CheckpointInfo& run) {
  return fmt::format("{:016x}-", hash_value(std::tuple(run.job_id, names.sink.prefix, names.sink.suffix)));
}

class ClosedInBackground final : public WritableFile {
 public:
  ClosedInBackground(std::unique_ptr<WritableFile> file, Uploads uploads, bool is_remote)
      : file_(std::move(file)), uploads_(std::move(uploads)), is_remote_(is_remote) {}

  void append(std::string_view bytes) override {
    file_->append(bytes);
    size_ += bytes.size();
  }

  void close() override {
    // An object store's file holds no more than its size, and no more than three parts. A local one holds nothing.
    const std::size_t held = is_remote_ ? std::min<std::size_t>(size_, MiB(24).bytes) : 0;
    uploads_->start([file = std::move(file_)] { file->close(); }, held);
  }

 private:
  std::shared_ptr<WritableFile> file_;
  Uploads uploads_;
  bool is_remote_;
  std::size_t size_ = 0;
};

}  // namespace

Uploads make_uploads(const ShardTemplate& names) {
  return std::make_shared<ConcurrentCalls>(file_system_for(names.sink.prefix)->closes_at_once());
}

std::string temporary_path(const ShardTemplate& names, const CheckpointInfo& run) {
  return temporary_path_beside(names.sink.prefix, fmt::format("{}{}-", owner_label(names, run), run.next));
}

bool is_temporary_of(const std::string& path, const ShardTemplate& names, const CheckpointInfo& run) {
  const std::string name = path.substr(folder_of(path).size());
  return label_of_temporary(name).value_or("").starts_with(owner_label(names, run));
}

void remove_orphans(const ShardTemplate& names, const CheckpointInfo& run) {
  const std::shared_ptr<FileSystem> file_system = file_system_for(names.sink.prefix);
  const std::string owner = owner_label(names, run);
  const std::string folder = folder_of(names.sink.prefix);
  ConcurrentCalls removals(file_system->calls_at_once());
  for (const FileInfo& file : file_system->find(folder, std::string(kTemporaryStart), [](const std::string& name) {
         return label_of_temporary(name).has_value();
       })) {
    const std::string name = file.path.substr(folder.size());
    const std::string_view label = label_of_temporary(name).value_or("");
    if (!label.starts_with(owner)) continue;
    std::uint64_t checkpoint = 0;
    std::from_chars(label.data() + owner.size(), std::to_address(label.end()), checkpoint);
    if (checkpoint > run.resumed) removals.start([&file_system, path = file.path] { file_system->remove(path); });
  }
  removals.wait();
}

void ShardWriter::start_file(const Call& call) {
  if (file_) file_->close();
  const FileSink& sink = format_;
  const std::string& path = paths_.emplace_back(temporary_path(names_, call.run));
  const std::shared_ptr<FileSystem> file_system = file_system_for(path);
  call.on_abort.add([file_system, path, uploads = call.uploads] {
    uploads->abandon();
    file_system->remove(path);
  });
  std::unique_ptr<WritableFile> file =
      std::make_unique<ClosedInBackground>(file_system->create(path), call.uploads, file_system->calls_at_once() > 1);
  file = compressing(std::move(file), compression_of(sink.suffix));
  file_ = sink.open ? sink.open(std::move(file), call.budget.buffer_bytes)
                    : std::make_unique<LineFile>(std::move(file), sink.header);
}

std::vector<std::string> ShardWriter::finish() {
  if (file_) std::exchange(file_, nullptr)->close();
  return std::exchange(paths_, {});
}

}  // namespace millrace::detail
