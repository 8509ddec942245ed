#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>

#include "millrace/fs/compression.h"
#include "millrace/fs/input_stream.h"

namespace millrace {

/// Compressed data is not valid, or inflates beyond all reason.
class DamagedFile : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Compressed data stops too soon, as it does while the file is being written.
class TruncatedFile : public DamagedFile {
 public:
  using DamagedFile::DamagedFile;
};

/// What a file holds once any compression is undone.
struct Contents {
  std::unique_ptr<InputStream> stream;
  Compression compression = Compression::kNone;  ///< If there are several layers, this is the outermost.
  std::string archive{};  ///< If the stream is an archive of other files, this is its kind, such as "zip".
};

/// Recognises compression by the first bytes of `stored`, whatever the file is called. This and reading throw
/// `DamagedFile`.
Contents open_contents(std::unique_ptr<InputStream> stored, const std::string& path);

/// Opens a file that has been found, and undoes its compression.
inline Contents open_contents(const FileInfo& file) { return open_contents(open_stored(file), file.path); }

/// Throws `DamagedFile` if a reader that holds `held` bytes of one record should wait for no more of it, because the
/// record is huge and the file inflates as no real data does. `position` is where those bytes end in the contents.
void check_held_bytes(std::size_t held, std::int64_t position, const InputStream& stream, const std::string& path);

}  // namespace millrace
