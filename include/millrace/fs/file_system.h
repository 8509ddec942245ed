#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "millrace/base/time.h"

namespace millrace {

/// As a source's pattern this means standard input, and as a sink's prefix it means standard output.
inline constexpr std::string_view kStandardStream = "-";

/// Describes a file or a folder, as it was when it was found.
struct FileInfo {
  /// What a path leads to. Pipes and devices are `kOther`.
  enum class Kind : std::uint8_t { kFile, kFolder, kOther };

  std::string path{};
  std::int64_t size = 0;
  Kind kind = Kind::kFile;
  bool is_link = false;  ///< The size and kind are then those of what it points to.

  // A file system that cannot tell one of these leaves it as it is.
  std::string version{};   ///< It differs whenever the contents may, if their size does not.
  std::string identity{};  ///< It stays with the file when that is renamed or appended to, and no other file has it.
  Timestamp modified_at = kMinTimestamp;
};

/// A file that is open for reading at any offset.
class ReadableFile {
 public:
  virtual ~ReadableFile() = default;

  /// Fills `buffer` from `offset` on, unless the file ends first, and returns the count read.
  virtual std::size_t read_at(std::uint64_t offset, std::span<char> buffer) = 0;

  /// Whether each read waits for a network, so that few, large and concurrent ones pay.
  virtual bool is_remote() const { return false; }

  /// Reads as `read_at` does, but fetches no more than it is asked for, since the caller plans its own reads. If the
  /// file is remote, several threads may call this at once, and beside one that calls `read_at`.
  virtual std::size_t read_range(std::uint64_t offset, std::span<char> buffer) { return read_at(offset, buffer); }
};

/// A file that is being written. Destroying one that was not closed may leave an incomplete file.
class WritableFile {
 public:
  virtual ~WritableFile() = default;

  /// May come before the first `append`, to say that the file is not worth caching.
  virtual void expect_no_reads() {}

  virtual void append(std::string_view bytes) = 0;

  /// Returns once the contents are durable.
  virtual void close() = 0;
};

/// A closed file, and the path that it is to have.
struct Publication {
  std::string temporary;
  std::string path;
};

/// All file access goes through this. Paths keep their scheme. Implementations are thread-safe, and report failure by
/// an exception whose message names the path. That is a `FatalError` if the fault is not the one file's, so that
/// `with_failures()` does not skip file after file. There is no rename, because object stores have none.
class FileSystem {
 public:
  virtual ~FileSystem() = default;

  /// Describes the file or folder, or returns nothing if there is none at that path.
  virtual std::optional<FileInfo> stat(const std::string& path) = 0;

  /// Lists the names directly within `folder`, which is empty or ends in a slash. A folder that does not exist has
  /// none.
  virtual std::vector<std::string> list(const std::string& folder) = 0;

  /// Describes the entries of `folder` that begin with `start` and are wanted. An object store does it in one listing.
  virtual std::vector<FileInfo> find(const std::string& folder, const std::string& start,
                                     const std::function<bool(const std::string& name)>& is_wanted);

  /// The names within `folder` that begin with `start` and sort after `after`. An object store need not pass over
  /// the earlier ones, of which a bucket with versions keeps a trace even when they are removed.
  virtual std::vector<std::string> list_after(const std::string& folder, const std::string& start,
                                              const std::string& after);

  virtual std::unique_ptr<ReadableFile> open(const std::string& path) = 0;

  /// Opens a file that `stat` or `find` described. An object store makes use of the size, and may have the bytes.
  virtual std::unique_ptr<ReadableFile> open_found(const FileInfo& file) { return open(file.path); }

  /// Says that these files may be opened soon by `open_found`, in the order of their paths. Once one is, an object
  /// store fetches those that follow it.
  virtual void expect_reads(std::span<const FileInfo> /*files*/) {}

  /// Creates or empties the file, and any folders above it.
  virtual std::unique_ptr<WritableFile> create(const std::string& path) = 0;

  /// Writes the whole file at once, unless the path is taken. Of several callers, one gets true.
  virtual bool create_if_absent(const std::string& path, std::string_view contents) = 0;

  /// Makes the closed file `temporary` appear whole as `path`, in place of any file there, and then go. Safe to
  /// repeat: it does nothing if only `path` exists.
  virtual void publish(const std::string& temporary, const std::string& path) = 0;

  /// Publishes each file, in any order. A file system that can make many names durable at once should override it.
  virtual void publish_all(std::span<const Publication> files);

  /// Publishes `temporary` unless `path` is taken, and returns whether it did. Of several callers, one gets true. The
  /// default looks and then publishes, so a file system that concurrent jobs write to should override it.
  virtual bool publish_if_absent(const std::string& temporary, const std::string& path);

  /// Does nothing if the file does not exist.
  virtual void remove(const std::string& path) = 0;

  /// Takes a lock on a folder, which lasts until the result is dropped or the process ends. Returns null if someone
  /// else has it. A file system that has no locks grants every request.
  virtual std::shared_ptr<const void> try_lock(const std::string& folder);

  /// Whether jobs take turns in a checkpoint folder by a lease, as where there are no locks and many machines.
  virtual bool needs_leases() const { return false; }

  /// Whether a file can be seen while it is being written. In an object store it cannot.
  virtual bool shows_unfinished_files() const { return true; }

  /// How many calls are worth making at once, which is more than one where each waits for a network.
  virtual std::size_t calls_at_once() const { return 1; }

  /// How many files are worth closing at once. That is also more than one where closing waits for a disk.
  virtual std::size_t closes_at_once() const { return calls_at_once(); }
};

/// Serves paths that start with `scheme://` from now on.
void register_file_system(const std::string& scheme, std::shared_ptr<FileSystem> file_system);

/// Returns the file system of the path's scheme, or the local one if it has none. Throws for a scheme that nothing
/// serves.
std::shared_ptr<FileSystem> file_system_for(std::string_view path);

/// Reads all of a small file, as it is stored.
std::string read_file(const std::string& path);

/// Returns the path up to and including its last slash, or an empty string if it has none.
std::string folder_of(std::string_view path);

/// The names of Millrace's temporary files start with this.
inline constexpr std::string_view kTemporaryStart = ".millrace-";

/// A path beside `path` that no one else uses, and that a wildcard does not match.
std::string temporary_path_beside(std::string_view path, std::string_view label = "");

/// Returns the label of a name that `temporary_path_beside` made, or nothing for any other name.
std::optional<std::string_view> label_of_temporary(std::string_view name);

}  // namespace millrace
