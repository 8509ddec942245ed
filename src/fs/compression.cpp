#include "millrace/fs/compression.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "fs/codec.h"
#include "fs/libarchive.h"

namespace millrace {
namespace {

class CompressingFile final : public WritableFile {
 public:
  CompressingFile(std::unique_ptr<WritableFile> file, Compression compression)
      : file_(std::move(file)), codec_(detail::make_compressor(compression)) {}

  void append(std::string_view bytes) override {
    while (!bytes.empty()) step(bytes, false);
  }

  void close() override {
    for (std::string_view nothing; !step(nothing, true);) {
    }
    file_->close();
  }

 private:
  bool step(std::string_view& input, bool is_last) {
    std::span<char> room = compressed_;
    const bool complete = codec_->step(input, room, is_last);
    file_->append({compressed_.data(), compressed_.size() - room.size()});
    return complete;
  }

  std::unique_ptr<WritableFile> file_;
  std::unique_ptr<detail::Codec> codec_;
  std::vector<char> compressed_ = std::vector<char>(detail::kCompressedBufferBytes);
};

struct Extension {
  const char* text;
  Compression compression;
};

constexpr std::array kExtensions{
    Extension{".gz", Compression::kGzip},   Extension{".gzip", Compression::kGzip},
    Extension{".zst", Compression::kZstd},  Extension{".zstd", Compression::kZstd},
    Extension{".bz2", Compression::kBzip2}, Extension{".bzip2", Compression::kBzip2},
    Extension{".xz", Compression::kXz},     Extension{".lz4", Compression::kLz4},
    Extension{".lz", Compression::kLzip},   Extension{".lzma", Compression::kLzma},
};

constexpr std::array kUnwritableExtensions{".zip", ".tar", ".tgz", ".tbz2", ".txz",     ".7z",   ".rar", ".snappy",
                                           ".sz",  ".br",  ".lzo", ".lzop", ".deflate", ".zlib", ".z"};

bool has_extension(std::string_view path, std::string_view extension) {
  return path.size() >= extension.size() &&
         ::strncasecmp(&path[path.size() - extension.size()], extension.data(), extension.size()) == 0;
}

}  // namespace

Compression compression_of(std::string_view path) {
  for (const Extension& extension : kExtensions) {
    if (has_extension(path, extension.text)) return extension.compression;
  }
  return Compression::kNone;
}

bool names_unwritable_format(std::string_view path) {
  // Libarchive's writer of LZ4 crashes on a file that is empty.
  if (compression_of(path) == Compression::kLz4) return true;
  if (compression_of(path) != Compression::kNone) path = path.substr(0, path.rfind('.'));
  return std::ranges::any_of(kUnwritableExtensions, [path](const char* each) { return has_extension(path, each); });
}

std::unique_ptr<WritableFile> compressing(std::unique_ptr<WritableFile> file, Compression compression) {
  if (compression == Compression::kNone) return file;
  if (detail::has_codec(compression)) return std::make_unique<CompressingFile>(std::move(file), compression);
  return detail::compress_by_libarchive(std::move(file), compression);
}

}  // namespace millrace
