#include "connectors/formats/csv_sniffer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "connectors/formats/csv_header.h"

namespace millrace::formats {
namespace {

constexpr std::size_t kFirstRows = 1'000;

/// Whether the rows have stray quotes, all of which a backslash before them explains, as where Spark wrote them.
bool has_backslash_escapes(std::string_view rows, const CsvDialect& dialect) {
  if (dialect.quote == CsvDialect::kNone || rows.find(std::string{'\\', dialect.quote}) == std::string_view::npos)
    return false;
  const auto has_stray_quotes = [rows](const CsvDialect& tried) {
    const auto is_stray = [&tried](const Cell& cell) {
      return cell.has_stray_quote || (!cell.is_quoted && cell.text.find(tried.quote) != std::string_view::npos);
    };
    for (CsvScanner scanner(rows, tried); scanner.next_row();) {
      // The rows may have been cut off within quotes, which says nothing.
      const bool is_cut_off = scanner.fault() == CsvScanner::Fault::kUnclosedQuote && rows.size() > kHeadBytes / 2;
      if (is_cut_off) break;
      if (std::ranges::any_of(scanner.cells(), is_stray)) return true;
    }
    return false;
  };
  return has_stray_quotes(dialect) && !has_stray_quotes({dialect.delimiter, dialect.quote, '\\'});
}

/// Whether a number that lacks its quotes may have been split at its comma.
bool may_have_split_number(std::span<const Cell> cells, const std::vector<BoundColumn>& columns) {
  return std::ranges::any_of(columns, [cells](const BoundColumn& column) {
    if (!is_number(column.kind) || column.index + 1 >= cells.size()) return false;
    const Cell& left = cells[column.index];
    const Cell& right = cells[column.index + 1];
    return !left.is_quoted && !right.is_quoted && !is_blank(left) && !is_blank(right) &&
           is_numeral(std::string_view(left.text.data(), right.text.data() + right.text.size()));
  });
}

/// Lines may all end in a delimiter that the header lacks, or the reverse.
std::size_t find_usual_width(std::string_view rows, const CsvLayout& layout, const std::vector<BoundColumn>& columns) {
  const std::size_t width = layout.names.size();
  const std::size_t named_width = layout.named_width();
  std::map<std::size_t, std::size_t> within_header;
  std::map<std::size_t, std::size_t> beyond_header;
  bool may_all_be_shifted = true;
  CsvScanner scanner(rows, layout.dialect);
  for (std::size_t count = 0; count < kFirstRows && scanner.next_row(); ++count) {
    const std::span<const Cell> cells = scanner.cells();
    if (cells.size() < named_width || std::ranges::all_of(cells, is_blank)) continue;
    if (cells.size() <= width) {
      ++within_header[cells.size()];
    } else if (std::ranges::all_of(cells.subspan(width), is_blank)) {
      ++beyond_header[cells.size()];
      may_all_be_shifted = may_all_be_shifted && may_have_split_number(cells, columns);
    }
  }
  const auto commonest = [](const std::map<std::size_t, std::size_t>& counts) {
    return *std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; });
  };
  if (!within_header.empty()) return commonest(within_header).first;
  // A single row that is too long says nothing about the file.
  if (beyond_header.empty() || may_all_be_shifted || commonest(beyond_header).second < 2) return width;
  return commonest(beyond_header).first;
}

/// Judges by the first rows. If those are ambiguous, as a file in order of date may long be, it reads as many as it
/// takes.
FileConventions find_conventions(const FileInfo& file, std::int64_t position, std::string_view rows,
                                 const CsvLayout& layout, const std::vector<BoundColumn>& columns,
                                 const CsvReadOptions& options) {
  ConventionDetector detector({{options.decimal_mark, layout.dialect.delimiter == ';'}, options.date_order});
  const auto decides = [&](std::string_view text, std::size_t most_rows) {
    CsvScanner scanner(text, layout.dialect);
    for (std::size_t count = 0; count < most_rows && scanner.next_row(); ++count) {
      const std::span<const Cell> cells = scanner.cells();
      const bool may_be_shifted = cells.size() != layout.usual_width && !options.allows_ragged_rows;
      if (may_be_shifted || scanner.fault() != CsvScanner::Fault::kNone) continue;
      for (const BoundColumn& column : columns) {
        if (!column.is_text && column.index < cells.size())
          detector.count(*column.field, column.kind, cells[column.index].text);
      }
    }
    return detector.close_decided();
  };
  if (decides(rows, kFirstRows) || decides(rows, SIZE_MAX) || file.path == kStandardStream) return detector.result();
  const auto whole_rows = [&layout](std::string_view text) {
    return size_of_whole_rows(text, layout.dialect, layout.usual_width);
  };
  for (BlockReader further(file, position, options.encoding); !further.has_ended();) {
    if (decides(further.next(whole_rows) + "\n", SIZE_MAX)) break;
  }
  return detector.result();
}

/// The start of the file, with a line ending after it. Its last line may have been cut off.
std::string read_head(const FileInfo& file, BlockReader& reader) {
  // A pipe may pause anywhere, and must not be judged by half a header.
  for (int tries = 0; file.path == kStandardStream && tries < kMostPipeWaits; ++tries) {
    if (count_lines(reader.peek(kHeadBytes)) > kMostLinesAboveHeader) break;
  }
  return std::string(reader.peek(kHeadBytes)) + "\n";
}

}  // namespace

TextCutter::Start sniff_csv(const FileInfo& file, BlockReader& reader, const ValueType& row,
                            const CsvReadOptions& options) {
  const std::string head = read_head(file, reader);
  // Libarchive knows the workbooks of today, which are zip archives, but not Excel's older ones.
  if (head.starts_with("\xD0\xCF\x11\xE0"))
    throw std::runtime_error("this is a workbook, and not text; save it as CSV");
  CsvHeader header = find_csv_header(head, row, folder_columns(file.path, row), options);
  CsvLayout& layout = header.layout;
  const std::size_t end = header.end;
  // A byte order mark may have been taken off a head that is full.
  const bool is_cut_off = head.size() + detail::kByteOrderMark.size() > kHeadBytes;
  if (is_cut_off && end == head.size())
    throw std::runtime_error("the header, with the lines above it, is longer than 1 MiB");
  reader.skip(std::min(end, head.size() - 1));

  std::string_view rows = std::string_view(head).substr(end);
  if (is_cut_off) rows = rows.substr(0, size_of_whole_lines(rows.substr(0, rows.size() - 1)));
  if (!options.escape && has_backslash_escapes(rows, layout.dialect)) layout.dialect.escape = '\\';
  const std::vector<BoundColumn> columns = bind_columns(row, layout);
  layout.usual_width = find_usual_width(rows, layout, columns);
  layout.conventions = find_conventions(file, reader.position(), rows, layout, columns, options);
  return {layout.to_bytes(), 1 + count_lines(std::string_view(head).substr(0, end))};
}

}  // namespace millrace::formats
