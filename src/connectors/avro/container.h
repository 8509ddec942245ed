#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "connectors/avro/codecs.h"
#include "connectors/avro/input.h"
#include "millrace/fs/input_stream.h"

// A container file is a header and then blocks. Each ends with the file's own random marker, by which a reader can find
// a block from anywhere. A block is the count of its rows, the size of its data, and the data.
namespace millrace::avro {

inline constexpr std::size_t kMarkerBytes = 16;

struct FileHeader {
  /// Throws `BadValue`. Metadata other than the schema and the codec is dropped.
  static FileHeader decode(Input& in);
  std::string encode() const;

  std::string schema{};
  AvroCodec codec = AvroCodec::kNone;
  std::string marker{};
};

/// Reads a container file's header and whole blocks, in order. Its methods throw `BadValue` for a damaged file.
class BlockStream {
 public:
  struct Block {
    std::int64_t rows;
    std::string_view bytes;  ///< They run from its count to its marker, and last until the next call.
  };

  BlockStream(const FileInfo& file, std::int64_t position);

  std::int64_t position() const { return position_; }
  bool has_ended() { return peek(1).empty(); }

  /// Returns false while a pipe is silent.
  bool is_ready() { return begin_ < end_ || stream_->is_ready(); }

  FileHeader read_header();

  /// Stays where it is if it throws.
  Block read_block(std::string_view marker);

  /// Goes to the end of the next marker that starts before `limit`. If there is none, returns false.
  bool skip_past_marker(std::string_view marker, std::int64_t limit = INT64_MAX);

 private:
  /// Returns at least so many bytes, unless the file ends first.
  std::string_view peek(std::size_t bytes);
  void skip(std::size_t bytes);

  std::unique_ptr<InputStream> stream_;
  std::int64_t position_;

  // The bytes from `begin_` to `end_` are those at `position_`.
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace millrace::avro
