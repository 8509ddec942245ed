#include "millrace/io/file_io.h"

#include <fmt/format.h>

#include <stdexcept>

#include "io/standard_streams.h"
#include "millrace/fs/contents.h"
#include "millrace/fs/glob.h"
#include "millrace/transforms/sources.h"

namespace millrace {

void detail::MatchFiles::process(const std::string& pattern, Output<FileInfo>& out) const {
  const std::vector<FileInfo> files = match_files(pattern);
  if (files.empty() && !allow_empty) throw std::runtime_error(fmt::format("no file matches \"{}\"", pattern));
  file_system_for(pattern)->expect_reads(files);
  for (FileInfo file : files) {
    if (file.path == kStandardStream) file.path = "./-";
    out.emit(std::move(file));
  }
}

FileContents detail::ReadWholeFile::operator()(const FileInfo& file) const {
  constexpr std::size_t kStep = std::size_t{1} << 20U;
  const std::unique_ptr<InputStream> stream = open_contents(file).stream;
  std::string contents;
  std::string piece(std::min(kStep, static_cast<std::size_t>(file.size) + (kStep >> 6U)), '\0');
  while (const std::size_t count = stream->read(piece)) {
    if (std::max<std::uint64_t>(contents.size() + count, static_cast<std::uint64_t>(file.size)) > largest.bytes)
      throw std::runtime_error(
          fmt::format("{} has more than {} bytes, the most that this step reads whole", file.path, largest.bytes));
    contents.append(piece, 0, count);
    check_held_bytes(contents.size(), std::ssize(contents), *stream, file.path);
  }
  return {file.path, Bytes(std::move(contents))};
}

FileIO::Match FileIO::Match::allow_empty_match() const {
  Match copy = *this;
  copy.allow_empty_ = true;
  return copy;
}

PCollection<FileInfo> FileIO::Match::expand(const PBegin& pipeline) const {
  if (pattern_ == kStandardStream) detail::claim_standard_input(builder_of(pipeline));
  const auto match = [pattern = pattern_, files = detail::MatchFiles{allow_empty_}](const Bytes&,
                                                                                    Output<FileInfo>& out) {
    pattern == kStandardStream ? out.emit({.path = pattern, .kind = FileInfo::Kind::kOther})
                               : files.process(pattern, out);
  };
  const auto files = pipeline | Impulse().for_source(SourceIdentity::files(pattern_)) | named("Match", ParDo(match));
  builder_of(pipeline).note_files_read(pattern_, files.id());
  return files;
}

}  // namespace millrace
