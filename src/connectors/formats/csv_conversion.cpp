#include <algorithm>
#include <stdexcept>
#include <utility>

#include "connectors/formats/row_layout.h"
#include "millrace/formats/csv_io.h"

// CSV rows that waited in a checkpoint while their struct or delimiter changed.
namespace millrace {
namespace formats {
namespace {

struct CsvColumns {
  static CsvColumns of(const ValueType& row, char delimiter) {
    CsvColumns columns{delimiter, Layout::of(row)};
    // In text, a time's unit is the one that it is counted in, if any. A duration is always counted in its own.
    for (std::size_t index = 0; index < row.fields.size(); ++index) {
      Layout* value = &columns.fields.parts[index];
      while (!value->parts.empty()) value = &value->parts.front();
      if (value->kind != Kind::kDuration) value->unit = row.fields[index].epoch_unit.count();
    }
    return columns;
  }

  static CsvColumns decode(std::string_view bytes) {
    Decoder in(bytes.substr(1));
    return {bytes.front(), Layout::decode(in)};
  }

  std::string encoded() const {
    Encoder out;
    fields.encode(out);
    return delimiter + std::string(out.bytes());
  }

  char delimiter;
  Layout fields;
};

/// Takes a row that this sink wrote off the front of `text`, up to its line feed. The cells keep their quotes.
std::vector<std::string_view> take_written_row(std::string_view& text, char delimiter) {
  std::vector<std::string_view> cells;
  bool is_quoted = false;
  std::size_t start = 0;
  std::size_t end = 0;
  for (; end < text.size() && (is_quoted || text[end] != '\n'); ++end) {
    if (text[end] == '"') is_quoted = !is_quoted;
    if (is_quoted || text[end] != delimiter) continue;
    cells.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  cells.push_back(text.substr(start, end - start));
  text.remove_prefix(end);
  return cells;
}

struct ConvertCsvRows {
  void operator()(std::string_view rows, std::string& out) const {
    const std::vector<std::string_view> initial = initial_cells();
    convert_row(take_written_row(rows, from.delimiter), initial, out);
    while (!rows.empty()) {
      rows.remove_prefix(1);
      out.push_back('\n');
      convert_row(take_written_row(rows, from.delimiter), initial, out);
    }
  }

  std::vector<std::string_view> initial_cells() const {
    std::string_view row = initial_row;
    return take_written_row(row, to.delimiter);
  }

  void convert_row(const std::vector<std::string_view>& cells, const std::vector<std::string_view>& initial,
                   std::string& out) const {
    if (cells.size() > from.fields.parts.size()) {
      throw std::runtime_error(
          "a row that an earlier release left in the checkpoint has more fields than the struct. Restore the struct "
          "until those rows are written, as they are by a drain");
    }
    for (std::size_t index = 0; index < to.fields.parts.size(); ++index) {
      if (index != 0) out.push_back(to.delimiter);
      const Layout* source = from.fields.find(to.fields.parts[index].name);
      const std::size_t place =
          source == nullptr ? cells.size() : static_cast<std::size_t>(source - from.fields.parts.data());
      const std::string_view cell = place < cells.size() ? cells[place] : initial.at(index);
      const bool needs_quotes = !cell.starts_with('"') && cell.find(to.delimiter) != std::string_view::npos;
      const std::string_view quote = needs_quotes ? "\"" : "";
      out.append(quote).append(cell).append(quote);
    }
  }

  CsvColumns from;
  CsvColumns to;
  std::string initial_row;  ///< The row of a newly constructed struct, which has the values of new fields.
};

}  // namespace
}  // namespace formats

void detail::describe_csv_rows(const ValueType& row, const CsvWriteOptions& options, MakeRow make_row, FileSink& sink) {
  const auto now = formats::CsvColumns::of(row, options.delimiter);
  sink.layout = now.encoded();
  sink.adapt = [&row, options, make_row, now](std::string_view layout) -> EarlierRecords {
    // Rows with no layout go by position, and may lack fields at their end.
    formats::CsvColumns before = layout.empty() ? now : formats::CsvColumns::decode(layout);
    if (!formats::can_convert(before.fields, now.fields)) return {};
    std::string initial_row;
    write_csv_row(row, make_row().get(), options, initial_row);
    return {.convert = formats::ConvertCsvRows{std::move(before), now, std::move(initial_row)}};
  };
}

}  // namespace millrace
