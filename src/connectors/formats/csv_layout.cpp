#include "connectors/formats/csv_layout.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <utility>

#include "millrace/coders/encode.h"

namespace millrace::formats {
namespace {

/// Starts a stored layout. One of checkpoint version 1 starts with its delimiter, which is never a line ending.
constexpr char kLayoutTag = '\n';

struct LayoutOfVersion1 {
  char delimiter = ',';
  std::vector<std::string> names{};
  std::vector<int> columns{};
  bool is_padded = false;
  DecimalMark mark = DecimalMark::kUnknown;
  bool doubts_points = false;
  DateOrder date_order = DateOrder::kUnknown;
};

CsvLayout migrate(LayoutOfVersion1 old) {
  const std::size_t width = old.names.size();
  return {.dialect = {old.delimiter},
          .names = std::move(old.names),
          .usual_width = width,
          .is_padded = old.is_padded,
          .conventions = {{{old.mark, old.doubts_points}, old.date_order}}};
}

}  // namespace

CsvLayout CsvLayout::from_bytes(const Bytes& bytes, const CsvReadOptions& options) {
  const bool is_tagged = bytes.text().starts_with(kLayoutTag);
  Decoder in(bytes.text().substr(is_tagged ? 1 : 0));
  CsvLayout layout = is_tagged ? decode<CsvLayout>(in) : migrate(decode<LayoutOfVersion1>(in));
  layout.dialect = with_options(layout.dialect, options);
  layout.conventions.impose(options.date_order, options.decimal_mark);
  return layout;
}

Bytes CsvLayout::to_bytes() const {
  Encoder out;
  out.put_byte(kLayoutTag);
  encode(*this, out);
  return Bytes(out.bytes());
}

std::size_t CsvLayout::named_width() const {
  std::size_t width = names.size();
  while (width > 1 && names[width - 1].empty()) --width;
  return width;
}

CsvDialect with_options(CsvDialect found, const CsvReadOptions& options) {
  if (options.quote) found.quote = *options.quote;
  if (options.escape) {
    // Many programs describe doubled quotes by giving the quote as the escape.
    found.escape = *options.escape == found.quote ? CsvDialect::kNone : static_cast<char>(*options.escape);
    found.escapes_outside_quotes = found.escape != CsvDialect::kNone;
  }
  return found;
}

std::vector<BoundColumn> bind_columns(const ValueType& row, const CsvLayout& layout) {
  std::vector<BoundColumn> columns;
  for (const Field& field : row.fields) {
    const int index = find_name(field, layout.names);
    if (index < 0) continue;
    const Kind kind = without_optional(field.type()).kind;
    columns.push_back({static_cast<std::size_t>(index), &field, &field.type(), kind, is_text(kind), is_required(field),
                       layout.conventions.of(field)});
  }
  return columns;
}

ValueCount count_values(std::span<const Cell> cells, const std::vector<BoundColumn>& columns) {
  ValueCount count;
  for (const BoundColumn& column : columns) {
    if (column.is_text) continue;
    ++count.columns;
    if (column.index >= cells.size()) continue;
    const std::string_view text = trimmed(cells[column.index].text);
    if (is_spelt_as_value(text, *column.field, column.kind)) {
      ++count.values;
    } else if (!column.is_required && says_null(text)) {
      ++count.nulls;
    }
  }
  return count;
}

bool says_null(std::string_view text) {
  constexpr std::array<std::string_view, 6> kWords{"", "null", "na", "n/a", "#n/a", "\\n"};
  return std::ranges::any_of(kWords, [text](std::string_view word) { return absl::EqualsIgnoreCase(text, word); });
}

}  // namespace millrace::formats
