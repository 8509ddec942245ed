#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "millrace/fs/compression.h"
#include "millrace/fs/file_system.h"
#include "millrace/io/part_time.h"

// What a source knows of the files that it watches. Checkpoints hold these structs. Those of format version 1 have no
// field names and only the first few fields, which must therefore stay where they are.
namespace millrace::detail {

/// Hashes of text that has been read, by which a file is recognised under any name, and compressed or not.
struct Fingerprint {
  std::int64_t head_size = 0;  ///< It is 0 if nothing has been read, or the hashes are not known.
  std::uint64_t head = 0;      ///< A hash of the file's first bytes.
  std::uint64_t tail = 0;      ///< A hash of the bytes just before the next line.
};

struct WatchedFile {
  enum class Rotation : std::uint8_t {
    kNone,
    kMoved,      ///< It has another name now, but its writer may still have it open.
    kSucceeded,  ///< The last look found text in a new file of its first name, so the writer has moved on.
    kFinal,      ///< It has been looked at since then, and is not expected to grow.
  };

  FileInfo info(const std::string& path) const {
    return {.path = path, .size = size, .version = version, .identity = identity};
  }
  const Fingerprint& known_start() const { return offset == 0 ? unread_start : fingerprint; }
  bool has_unread_text() const { return size != size_read; }

  /// Its name counts too, since a file that is being compressed has no telling bytes at first.
  bool is_compressed(const std::string& path) const {
    return has_compressed_data || compression_of(path) != Compression::kNone;
  }
  bool may_grow(const std::string& path) const {
    return can_grow && rotation != Rotation::kFinal && !is_compressed(path);
  }

  std::int64_t offset = 0;      ///< Where its next line starts, in the decompressed text.
  std::int64_t size = -1;       ///< The file's size at the last look.
  std::int64_t size_read = -1;  ///< The size at which all of its whole lines had been read.
  bool is_settled = false;      ///< It had the same size at the look before, too.

  std::uint64_t id = 0;  ///< Files are numbered from 1 as they are found. Those of format version 1 have 0 at first.
  std::string first_path{};
  Timestamp followed_since = kMinTimestamp;  ///< When the first file that was seen at that path had been modified.
  Fingerprint fingerprint{};
  Fingerprint unread_start{};  ///< Until a line is read, it is known by this head alone.

  // These are from the `FileInfo` of the last look.
  std::string identity{};
  std::string version{};
  Timestamp modified_at = kMinTimestamp;

  bool is_watched = true;  ///< Otherwise the pattern has changed, and its place is kept only in case it matches again.
  bool can_grow = true;    ///< It is false for an object in a store, until that is replaced by a longer one.
  Rotation rotation = Rotation::kNone;
  std::uint64_t copy_of = 0;  ///< While that file is there, this one is only a copy of it, and is not read.

  bool has_fragment = false;  ///< Text follows its last whole line.
  bool is_cut_short = false;  ///< That is because its compressed data stops too soon.
  bool has_warned = false;

  // A log that is copied and then truncated may be cut in the middle of a line, which goes on in the truncated file.
  std::uint64_t continued_in = 0;
  bool continues_copy = false;
  bool awaits_copy = false;  ///< That copy has yet to be read to its end.
  std::string carried{};     ///< The start of its first line, from that copy.

  PartTime time{};
  bool is_sampled = false;
  Timestamp starts_at = kMinTimestamp;  ///< The time of its first lines, from a sample before its turn came.

  bool has_compressed_data = false;  ///< So it was found when it was last read.
};

/// A file that is no longer where it was. It is remembered for a while, since a listing can miss a file that is being
/// renamed, and a folder can be unmounted and come back.
struct MissingFile {
  /// For this many looks it still holds the watermark, and any new file with its contents is taken for it.
  static constexpr std::int64_t kLooksOfGrace = 2;

  bool is_expected_back() const { return looks <= kLooksOfGrace; }

  std::string path{};
  WatchedFile file{};
  std::int64_t looks = 0;
  Timestamp since{};
};

struct WatchCursor {
  std::map<std::string, WatchedFile> files{};
  std::deque<std::string> to_read{};  ///< The files that had more to read or could grow at the last look, oldest first.

  std::vector<MissingFile> missing{};
  std::uint64_t last_id = 0;
  PartTime last_lines{};  ///< The times at which files ended, by which files of a single line confirm each other.
};

}  // namespace millrace::detail
