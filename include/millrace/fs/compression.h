#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "millrace/fs/file_system.h"

namespace millrace {

/// The ways in which a file may be compressed.
enum class Compression : std::uint8_t { kNone, kGzip, kZstd, kBzip2, kXz, kLz4, kLzip, kLzma, kCompress };

/// Returns the compression that a name's extension promises, such as `.gz` or `.XZ`. It says how to write a file;
/// reading goes by contents.
Compression compression_of(std::string_view path);

/// Whether a name's extension promises an archive or a compression that cannot be written, as `.zip` does.
bool names_unwritable_format(std::string_view path);

/// Compresses what is appended on its way to `file`.
std::unique_ptr<WritableFile> compressing(std::unique_ptr<WritableFile> file, Compression compression);

}  // namespace millrace
