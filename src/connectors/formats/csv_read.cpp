#include <memory>
#include <optional>

#include "connectors/formats/csv_sniffer.h"
#include "connectors/formats/csv_table.h"
#include "millrace/io/encoding.h"

namespace millrace {
namespace formats {
namespace {

class CsvParser final : public detail::RowParser {
 public:
  CsvParser(const ValueType& row, CsvReadOptions options)
      : row_(row), options_(std::move(options)), lines_(options_.encoding) {}

  void start(detail::FilePiece piece) override {
    if (!table_ || piece.file.path != piece_.file.path || piece.layout != piece_.layout)
      table_ = std::make_unique<CsvTable>(row_, piece, options_);
    piece_ = std::move(piece);
    std::string& text = piece_.text.edit();
    if (!text.ends_with('\n') && !text.ends_with('\r')) text.push_back('\n');
    const std::size_t size = text.size();
    text.append(kPaddingBytes, ' ');
    table_->start({text.data(), size});
  }

  Found next_rows(const detail::RowSlots& slots, std::size_t& filled, BadInput& bad) override {
    return read_plain_rows_first(*this, slots, filled, bad,
                                 [this](const detail::RowSlots& rest) { return table_->read_plain_rows(rest); });
  }

  Found next(void* row, BadInput& bad) override {
    try {
      return table_->read_row(row) ? Found::kRow : Found::kEnd;
    } catch (const BadValue& error) {
      bad = lines_.bad_row(piece_, static_cast<std::size_t>(mark()), table_->row_text(), error, "column");
      return Found::kBadInput;
    }
  }

  std::int64_t mark() const override { return table_->row_text().data() - piece_.text.text().data(); }
  std::string place_of(std::int64_t mark) override { return lines_.place_of(piece_, static_cast<std::size_t>(mark)); }

 private:
  const ValueType& row_;
  CsvReadOptions options_;
  detail::FilePiece piece_;
  std::unique_ptr<CsvTable> table_;
  LineFinder lines_;
};

/// Throws `std::invalid_argument`.
void check_options(const ValueType& row, const CsvReadOptions& options) {
  const char delimiter = options.delimiter.value_or(',');
  detail::csv_header(row, {.delimiter = delimiter});
  check_encoding(options.encoding);
  if (delimiter == CsvCharacter::kNone) throw std::invalid_argument("the delimiter cannot be none");
  const std::string taken = "\r\n " + (options.delimiter ? std::string(1, delimiter) : ",;\t|");
  for (const std::optional<CsvCharacter>& character : {options.quote, options.escape}) {
    if (character && taken.find(*character) != std::string::npos)
      throw std::invalid_argument("neither the quote nor the escape can be a delimiter, a space or a line ending");
  }
}

}  // namespace
}  // namespace formats

formats::TextCutter formats::csv_cutter(const ValueType& row, const CsvReadOptions& options) {
  const auto begin = [&row, options](const FileInfo& file, BlockReader& reader) {
    return sniff_csv(file, reader, row, options);
  };
  const auto boundary = [options](std::string_view text, const Bytes& stored) {
    const auto layout = CsvLayout::from_bytes(stored, options);
    return size_of_whole_rows(text, layout.dialect, layout.usual_width);
  };
  return {.encoding = options.encoding, .begin = begin, .boundary = boundary};
}

detail::RowFormat detail::csv_format(const ValueType& row, const CsvReadOptions& options) {
  const auto cut = [&row, options](const PCollection<FileInfo>& files) {
    try {
      formats::check_options(row, options);
    } catch (const std::exception& error) {
      builder_of(files).refuse(error.what());
    }
    return formats::cut_text(files, formats::csv_cutter(row, options));
  };
  return {cut, [&row, options] { return std::make_unique<formats::CsvParser>(row, options); }};
}

}  // namespace millrace
