#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "millrace/base/byte_size.h"
#include "millrace/base/kv.h"
#include "millrace/fs/file_system.h"
#include "millrace/sdk/pcollection.h"

// Every file sink shares this part. It begins once the elements are records, which are strings that stand for a line or
// a row each.
namespace millrace {

/// One file of some format, as it is written.
class RecordFile {
 public:
  virtual ~RecordFile() = default;

  /// Whether the closed file would still be within `limit` with one more record of this size.
  virtual bool has_room_for(std::size_t record_bytes, std::uint64_t limit) = 0;
  virtual void add(std::string_view record) = 0;
  virtual void close() = 0;
};

/// Starts a file, which may hold `buffer_bytes` back.
using OpenRecordFile =
    std::function<std::unique_ptr<RecordFile>(std::unique_ptr<WritableFile>, std::size_t buffer_bytes)>;

/// Says what becomes of records that were encoded before the program changed, and have waited in a checkpoint.
struct EarlierRecords {
  /// Appends the present form of a record or, for text, of several with line feeds between them. If this is empty,
  /// they have no such form, and go to a file of their own.
  std::function<void(std::string_view record, std::string& converted)> convert{};

  /// Starts that file. By default each record is a line.
  OpenRecordFile open{};
};

/// The settings of a file sink, which `FileWrite` gathers and a format completes.
struct FileSink {
  std::string prefix{};
  std::string suffix{};
  std::optional<std::size_t> shards{};
  std::optional<ByteSize> max_file_size{};
  std::optional<std::string> header{};
  bool ignores_windows = false;

  /// By default each record is a line.
  OpenRecordFile open{};

  /// Describes the fields, if the format's records do not name them. Checkpoints hold it with the records.
  std::string layout{};

  /// Says how to treat records that were stored with another `layout`. It is given that layout, which is empty for
  /// records of checkpoint version 1. It must be set if `layout` is.
  std::function<EarlierRecords(std::string_view layout)> adapt{};
};

/// Each returns the paths of the files, once they are published. A key is a folder below the prefix's own, and ends in
/// a slash.
PCollection<std::string> write_records(const PCollection<std::string>& records, FileSink sink);

/// Writes each record to the folder that is its key.
PCollection<std::string> write_records(const PCollection<KV<std::string, std::string>>& records, FileSink sink);

}  // namespace millrace
