#include <arrow/array.h>
#include <fmt/format.h>

#include "connectors/parquet/column_readers.h"
#include "connectors/parquet/parquet_file.h"
#include "millrace/formats/parquet_io.h"

namespace millrace {
namespace formats {
namespace {

using detail::FilePiece;

class ParquetParser final : public detail::RowParser {
 public:
  ParquetParser(const ValueType& row, const ParquetReadOptions& options)
      : row_(row), context_{{.numbers = {options.decimal_mark}, .date_order = options.date_order}} {}

  void start(FilePiece piece) override {
    piece_ = std::move(piece);
    has_started_ = false;
    next_ = 0;
    end_ = 0;
    has_failed_ = false;
  }

  Found next(void* row, BadInput& bad) override {
    try {
      if (next_ == end_ && (has_failed_ || !read_batch())) return Found::kEnd;
    } catch (const std::exception&) {
      has_failed_ = true;
      bad = detail::unreadable_file(piece_.file.path);
      bad.cause += fmt::format(" (in row group {}, from row {} on)", piece_.position, piece_.line);
      return Found::kBadInput;
    }
    const std::int64_t line = piece_.line++;
    try {
      context_.allowance.renew();
      read_(next_++, row);
      return Found::kRow;
    } catch (const BadValue& error) {
      bad = {piece_.file.path, line, "", fmt::format("{}, {}", place_of(line), error.describe("column"))};
      return Found::kBadInput;
    }
  }

  std::int64_t mark() const override { return piece_.line - 1; }
  std::string place_of(std::int64_t mark) override { return fmt::format("{}, row {}", piece_.file.path, mark); }

 private:
  bool read_batch() {
    read_ = nullptr;
    rows_.reset();
    if (!has_started_) {
      const FileInfo& wanted = piece_.file;
      if (!file_ || file_->info().path != wanted.path || file_->info().size != wanted.size ||
          file_->info().version != wanted.version)
        file_ = std::make_unique<ParquetFile>(wanted, row_);
      file_->start_group(static_cast<int>(piece_.position));
      has_started_ = true;
    }
    rows_ = file_->next_rows();
    if (!rows_) return false;
    read_ = read_column(*rows_, whole_, row_, context_);
    next_ = 0;
    end_ = rows_->length();
    return true;
  }

  const ValueType& row_;
  Field whole_;
  FilePiece piece_;
  std::unique_ptr<ParquetFile> file_;
  std::shared_ptr<arrow::Array> rows_;
  ReadContext context_;
  ColumnReader read_;
  std::int64_t next_ = 0;
  std::int64_t end_ = 0;
  bool has_started_ = false;
  bool has_failed_ = false;
};

/// A piece is a row group. As each is a restriction, any worker may take it.
struct CutParquet {
  struct Group {
    FilePiece piece;
    std::int64_t bytes = 0;  ///< Its even share of the file.
  };

  static Group initial_restriction(const FileInfo& file) { return {{file}}; }
  static std::int64_t restriction_size(const FileInfo&, const Group& group) { return group.bytes; }

  std::vector<Group> split_restriction(const FileInfo& file, const Group&) const {
    try {
      ParquetFile opened(file, *row);
      const std::shared_ptr<parquet::FileMetaData> metadata = opened.metadata();
      if (metadata->num_row_groups() == 0) return {};
      // A column that cannot fit is then the file's one fault, and not each row's.
      ReadContext context;
      read_column(*opened.no_rows(), Field(), *row, context);
      std::vector<Group> groups;
      const int count = metadata->num_row_groups();
      std::int64_t line = 1;
      for (int index = 0; index < count; ++index) {
        groups.push_back({{file, index, line}, file.size / count});
        line += metadata->RowGroup(index)->num_rows();
      }
      return groups;
    } catch (const BadValue& error) {
      return {Group{{.file = file, .fault = fmt::format("{}, {}", file.path, error.describe("column"))}}};
    } catch (const std::exception&) {
      return {Group{{.file = file, .fault = detail::unreadable_file(file.path).cause}}};
    }
  }

  static void process(const FileInfo&, CursorTracker<Group>& tracker, Output<FilePiece>& out) {
    out.emit(tracker.cursor().piece);
  }

  const ValueType* row;
};

}  // namespace
}  // namespace formats

detail::RowFormat detail::parquet_format(const ValueType& row, const ParquetReadOptions& options) {
  return {[&row](const PCollection<FileInfo>& files) { return files | named("Cut", ParDo(formats::CutParquet{&row})); },
          [&row, options] { return std::make_unique<formats::ParquetParser>(row, options); }};
}

}  // namespace millrace
