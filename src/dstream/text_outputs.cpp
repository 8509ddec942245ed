#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "fs/same_files.h"
#include "millrace/dstream/outputs.h"
#include "millrace/fs/file_system.h"

namespace millrace::detail {
namespace {

std::string dotted(const std::string& suffix) { return suffix.empty() || suffix[0] == '.' ? suffix : "." + suffix; }

void write_lines(const Rdd<std::string>& lines, WritableFile& file) {
  constexpr std::size_t kBlockBytes = std::size_t{128} << 10U;
  std::string block;
  lines.foreach ([&](const std::string& line) {
    block.append(line).push_back('\n');
    if (block.size() >= kBlockBytes) file.append(std::exchange(block, {}));
  });
  file.append(block);
  file.close();
}

}  // namespace

void print_batch(const Rdd<std::string>& lines, std::size_t most) {
  std::string text = fmt::format("{0:-<43}\nTime: {1} ms\n{0:-<43}\n", "", lines.time().time_since_epoch().count());
  for (const std::string& line : lines.take(most)) text.append(line).push_back('\n');
  text += std::cmp_greater(lines.count(), most) ? "...\n\n" : "\n";
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

BatchFolders::BatchFolders(std::string prefix, const std::string& suffix)
    : prefix_(std::move(prefix)), suffix_(dotted(suffix)) {}

void BatchFolders::claim(graph::Builder& builder) const {
  if (prefix_.empty() || prefix_.ends_with('/'))
    builder.refuse(fmt::format("the prefix \"{0}\" must be the start of a name, such as \"{0}batch\"", prefix_));
  try {
    file_system_for(prefix_);
  } catch (const std::invalid_argument& error) {
    builder.refuse(error.what());
  }
  builder.claim(fmt::format("the folders {}-*{}", with_real_folder(prefix_), suffix_));
  builder.before_run([job = job_](const graph::Graph&, const graph::RunSettings& run) {
    job->may_repeat = !run.is_embedded;
    if (run.is_embedded) job->id = std::random_device()();
  });
  builder.on_resume([job = job_](const CheckpointInfo& run) {
    job->may_repeat = run.resumed != 0;
    job->id = run.job_id;
  });
}

void BatchFolders::save(const Rdd<std::string>& lines) const {
  const std::string folder = fmt::format("{}-{}{}/", prefix_, lines.time().time_since_epoch().count(), suffix_);
  const std::shared_ptr<FileSystem> files = file_system_for(folder);
  // The same name in each run of a job, so that a repeat after a crash leaves no other behind.
  const std::string temporary = fmt::format("{}.part-{:016x}.tmp", folder, job_->id);
  write_lines(lines, *files->create(temporary));
  for (std::size_t part = 0;; ++part) {
    const std::string path = fmt::format("{}part-{:05}", folder, part);
    if (files->publish_if_absent(temporary, path)) break;
    if (!lines.is_empty() && !(job_->may_repeat && have_same_contents(temporary, path))) continue;
    files->remove(temporary);
    break;
  }
  files->create(folder + "_SUCCESS")->close();
}

}  // namespace millrace::detail
