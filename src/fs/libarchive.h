#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "millrace/fs/contents.h"

// Millrace uses libarchive only to recognise archives, and for the compressions that have no `Codec`.
namespace millrace::detail {

struct Recognised {
  bool is_compressed = false;
  std::string archive{};  ///< The kind of archive, such as "zip". It is empty for anything else.
};

/// Judges a file by its first bytes.
Recognised recognise(std::string_view head);

/// `name` is for errors.
Contents decompress_by_libarchive(std::unique_ptr<InputStream> source, const std::string& name);

std::unique_ptr<WritableFile> compress_by_libarchive(std::unique_ptr<WritableFile> file, Compression compression);

}  // namespace millrace::detail
