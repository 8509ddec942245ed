#include "fs/libarchive.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <exception>
#include <new>
#include <utility>
#include <vector>

#include "fs/codec.h"

namespace millrace::detail {
namespace {

struct Filter {
  Compression compression;
  int code;
  int (*support)(archive*);
};

// Libarchive's other filters run outside programs, or take text such as "begin 644 x" for their own.
constexpr std::array kFilters{
    Filter{Compression::kBzip2, ARCHIVE_FILTER_BZIP2, archive_read_support_filter_bzip2},
    Filter{Compression::kXz, ARCHIVE_FILTER_XZ, archive_read_support_filter_xz},
    Filter{Compression::kLz4, ARCHIVE_FILTER_LZ4, archive_read_support_filter_lz4},
    Filter{Compression::kLzip, ARCHIVE_FILTER_LZIP, archive_read_support_filter_lzip},
    Filter{Compression::kLzma, ARCHIVE_FILTER_LZMA, archive_read_support_filter_lzma},
    Filter{Compression::kCompress, ARCHIVE_FILTER_COMPRESS, archive_read_support_filter_compress},
};

struct ArchiveFormat {
  const char* name;
  int (*support)(archive*);
};

constexpr std::array kArchiveFormats{
    ArchiveFormat{"zip", archive_read_support_format_zip_streamable},
    ArchiveFormat{"tar", archive_read_support_format_tar},
    ArchiveFormat{"7-Zip", archive_read_support_format_7zip},
    ArchiveFormat{"RAR", archive_read_support_format_rar},
    ArchiveFormat{"RAR", archive_read_support_format_rar5},
};

using Archive = std::unique_ptr<archive, decltype(&archive_free)>;

Archive own(archive* made) {
  if (made == nullptr) throw std::bad_alloc();
  return {made, archive_free};
}

/// It undoes compression, and takes whatever is within for one file.
Archive make_decompressing_reader() {
  Archive reader = own(archive_read_new());
  for (const Filter& filter : kFilters) filter.support(reader.get());
  archive_read_support_format_raw(reader.get());
  archive_read_support_format_empty(reader.get());
  return reader;
}

const char* error_of(const Archive& archive) {
  const char* error = archive_error_string(archive.get());
  return error != nullptr ? error : "libarchive gives no reason";
}

class FilterStream final : public InputStream {
 public:
  FilterStream(std::unique_ptr<InputStream> source, std::string name)
      : source_(std::move(source)), name_(std::move(name)) {
    if (archive_read_open(reader_.get(), this, nullptr, fetch, nullptr) != ARCHIVE_OK) fail();
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader_.get(), &entry);
    if (status < ARCHIVE_WARN) fail();
    is_empty_ = status == ARCHIVE_EOF;
  }

  /// Libarchive counts filters from the innermost, and the last is the source itself.
  Compression outermost_compression() const {
    const int code = archive_filter_code(reader_.get(), archive_filter_count(reader_.get()) - 2);
    const auto* filter = std::ranges::find(kFilters, code, &Filter::code);
    return filter != kFilters.end() ? filter->compression : Compression::kNone;
  }

  std::size_t read(std::span<char> buffer) override {
    const la_ssize_t count = is_empty_ ? 0 : archive_read_data(reader_.get(), buffer.data(), buffer.size());
    if (count < 0) fail();
    if (count == 0) require_end();
    return static_cast<std::size_t>(count);
  }

  std::int64_t stored_position() const override { return std::min(source_->stored_position(), consumed()); }

 private:
  /// An exception cannot pass through libarchive, so it waits in `failure_`.
  static la_ssize_t fetch(archive*, void* self, const void** data) noexcept {
    FilterStream& stream = *static_cast<FilterStream*>(self);
    try {
      const auto count = static_cast<la_ssize_t>(stream.source_->read(stream.compressed_));
      *data = stream.compressed_.data();
      stream.fetched_ += count;
      stream.source_has_ended_ = count == 0;
      return count;
    } catch (...) {
      stream.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  std::int64_t consumed() const { return archive_filter_bytes(reader_.get(), -1); }

  /// Libarchive stops in silence at whatever is not another member, which may be the start of one that was cut off.
  void require_end() {
    if (failure_) std::rethrow_exception(failure_);
    if (consumed() == fetched_ && (source_has_ended_ || source_->read(compressed_) == 0)) return;
    if (source_has_ended_) throw TruncatedFile(fmt::format("{} is truncated, or has other data at its end", name_));
    throw DamagedFile(fmt::format("{} is not valid: other data follows its compressed data", name_));
  }

  [[noreturn]] void fail() const {
    if (failure_) std::rethrow_exception(failure_);
    if (source_has_ended_) throw TruncatedFile(fmt::format("{} is truncated or damaged: {}", name_, error_of(reader_)));
    throw DamagedFile(fmt::format("{} is not valid compressed data: {}", name_, error_of(reader_)));
  }

  std::unique_ptr<InputStream> source_;
  std::string name_;
  std::vector<char> compressed_ = std::vector<char>(kCompressedBufferBytes);
  std::int64_t fetched_ = 0;
  bool source_has_ended_ = false;
  bool is_empty_ = false;
  std::exception_ptr failure_;
  Archive reader_ = make_decompressing_reader();
};

class FilterFile final : public WritableFile {
 public:
  FilterFile(std::unique_ptr<WritableFile> file, Compression compression) : file_(std::move(file)) {
    check(
        archive_write_add_filter(writer_.get(), std::ranges::find(kFilters, compression, &Filter::compression)->code));
    check(archive_write_set_format_raw(writer_.get()));
    // By default the output is padded to whole blocks, as for a tape.
    check(archive_write_set_bytes_in_last_block(writer_.get(), 1));
    check(archive_write_open(writer_.get(), this, nullptr, store, nullptr));
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    if (!entry) throw std::bad_alloc();
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    check(archive_write_header(writer_.get(), entry.get()));
  }

  // Freeing a writer flushes it, and a file that was given up needs none of that.
  ~FilterFile() override { is_given_up_ = true; }

  void append(std::string_view bytes) override {
    while (!bytes.empty()) {
      const la_ssize_t count = archive_write_data(writer_.get(), bytes.data(), bytes.size());
      check(count);
      bytes.remove_prefix(static_cast<std::size_t>(count));
    }
  }

  void close() override {
    check(archive_write_close(writer_.get()));
    file_->close();
  }

 private:
  static la_ssize_t store(archive*, void* self, const void* data, std::size_t size) noexcept {
    FilterFile& file = *static_cast<FilterFile*>(self);
    try {
      if (!file.is_given_up_) file.file_->append({static_cast<const char*>(data), size});
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      file.failure_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  }

  void check(la_ssize_t status) const {
    if (failure_) std::rethrow_exception(failure_);
    if (status < 0) throw std::runtime_error(fmt::format("cannot compress: {}", error_of(writer_)));
  }

  std::unique_ptr<WritableFile> file_;
  std::exception_ptr failure_;
  bool is_given_up_ = false;
  Archive writer_ = own(archive_write_new());
};

}  // namespace

Recognised recognise(std::string_view head) {
  if (head.empty()) return {};
  // Opening fails only if a filter took the data, and then ran out of it or found it damaged.
  const Archive reader = make_decompressing_reader();
  if (archive_read_open_memory(reader.get(), head.data(), head.size()) != ARCHIVE_OK ||
      archive_filter_code(reader.get(), 0) != ARCHIVE_FILTER_NONE) {
    return {.is_compressed = true};
  }
  // Tar takes a run of zeros for an empty archive, but a log that was truncated under its writer starts with one too.
  if (head.front() == '\0') return {};
  for (const ArchiveFormat& format : kArchiveFormats) {
    const Archive judge = own(archive_read_new());
    format.support(judge.get());
    if (archive_read_open_memory(judge.get(), head.data(), head.size()) == ARCHIVE_OK) return {.archive = format.name};
  }
  return {};
}

Contents decompress_by_libarchive(std::unique_ptr<InputStream> source, const std::string& name) {
  auto stream = std::make_unique<FilterStream>(std::move(source), name);
  const Compression compression = stream->outermost_compression();
  return {std::move(stream), compression};
}

std::unique_ptr<WritableFile> compress_by_libarchive(std::unique_ptr<WritableFile> file, Compression compression) {
  return std::make_unique<FilterFile>(std::move(file), compression);
}

}  // namespace millrace::detail
