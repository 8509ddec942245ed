#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "fs/spill_file.h"
#include "millrace/base/time.h"
#include "millrace/coders/byte_stream.h"

// A run is spilled state: records of a key and some of its encoded values, in the order of `RecordKey`. A key with
// many values has many records, so no record is much larger than a page.
namespace millrace::state {

/// Windows come first, so that what the watermark has passed is a prefix of every run.
struct RecordKey {
  Window window{};
  std::uint32_t hash = 0;
  std::string_view bytes{};

  friend auto operator<=>(const RecordKey&, const RecordKey&) = default;
};

/// Decoded, a value takes room even if its encoding takes none.
constexpr std::size_t weight_of_values(std::size_t count, std::size_t bytes) { return bytes + (16 * count); }

/// Tells whether a record may take another value. Its values come to outweigh its key, which each record repeats.
constexpr bool page_has_room(const RecordKey& key, std::size_t count, std::size_t bytes, std::size_t page_bytes) {
  return weight_of_values(count, bytes) < std::max(page_bytes, key.bytes.size());
}

/// Writes a run, at once or over several slices. While it is not paused, nothing else may use its file.
class RunWriter {
 public:
  /// Starts paused.
  RunWriter() = default;
  explicit RunWriter(SpillWriter& file) : file_(&file) {}

  void add(const RecordKey& key, std::size_t count, std::string_view values);
  Extent finish();

  void pause();
  void resume(SpillWriter& file) { file_ = &file; }

  /// The offset at which the next record starts.
  std::uint64_t size() const { return size_; }

 private:
  SpillWriter* file_ = nullptr;
  std::vector<Extent> pieces_;
  Encoder header_;
  Encoder length_;
  std::uint64_t size_ = 0;
};

class RunReader {
 public:
  /// Points at the first record.
  RunReader(Extent run, std::size_t buffer_bytes, std::size_t rank = 0);
  RunReader(const RunReader&) = delete;
  RunReader& operator=(const RunReader&) = delete;

  std::size_t rank() const { return rank_; }
  bool done() const { return record_ == run_.size; }
  void advance();

  /// The key's bytes last until `advance`.
  const RecordKey& key() const { return key_; }

  /// Says where the values are, for as long as this reader lives. It is cheaper than an `Extent`, which shares its
  /// file.
  struct Place {
    const Extent* run;
    std::uint64_t offset;
    std::size_t size;
    std::size_t count;

    Extent extent() const { return run->part(offset, size); }
  };
  Place values() const { return {&run_, values_, values_size_, count_}; }
  void append_values_to(std::string& out) const;

  std::uint64_t offset() const { return record_; }
  std::uint64_t record_bytes() const { return values_ + values_size_ - record_; }

  /// Returns the records from the present one on.
  Extent rest() const { return run_.part(record_, run_.size - record_); }

 private:
  void read_header();
  std::string_view buffered(std::uint64_t offset, std::size_t least);

  Extent run_;
  std::size_t buffer_bytes_;
  std::size_t rank_;
  std::string buffer_;
  std::uint64_t buffer_start_ = 0;
  std::uint64_t record_ = 0;
  std::uint64_t values_ = 0;
  std::size_t values_size_ = 0;
  std::size_t count_ = 0;
  RecordKey key_;
};

/// Reads several runs as one. Of records with one key, that of the first run comes first, so a key's values stay in
/// the order in which they came.
class RunMerger {
 public:
  RunMerger(const std::vector<Extent>& runs, std::size_t buffer_bytes);

  bool done() const { return heap_.empty(); }
  const RunReader& current() const { return *heap_.front(); }
  void advance();

  /// There is one for each run, in the order given.
  const std::deque<RunReader>& readers() const { return readers_; }

 private:
  std::deque<RunReader> readers_;
  std::vector<RunReader*> heap_;
};

}  // namespace millrace::state
