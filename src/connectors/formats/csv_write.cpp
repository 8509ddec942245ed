#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "connectors/formats/csv_scanner.h"
#include "connectors/formats/formula_guard.h"
#include "connectors/formats/scalar_text.h"
#include "millrace/formats/csv_io.h"

namespace millrace {
namespace formats {
namespace {

/// Makes the end of `out`, from `start` on, one cell.
void finish_cell(std::string& out, std::size_t start, bool is_text, bool must_quote, const CsvWriteOptions& options) {
  const std::string_view text = std::string_view(out).substr(start);
  const bool is_guarded = is_text && options.guards_formulas && needs_formula_guard(text);
  // Every usual delimiter, since a spreadsheet splits by its own.
  const auto is_special = [&options](char c) {
    return c == options.delimiter || c == '"' || c == '\n' || c == '\r' || c == ',' || c == ';' || c == '\t';
  };
  if (!is_guarded && !must_quote && !text.empty() && trimmed(text) == text && std::ranges::none_of(text, is_special))
    return;
  const std::string escaped = absl::StrReplaceAll(text, {{"\"", "\"\""}});
  out.resize(start);
  out.append(is_guarded ? "\"'" : "\"").append(escaped).push_back('"');
}

/// Whether a reader could take a row that starts with this for the start of a file that was joined on.
bool could_start_header(std::string_view text, const Field& first) {
  return text.starts_with(detail::kByteOrderMark) || are_same_name(text, first.name);
}

}  // namespace
}  // namespace formats

std::string detail::csv_header(const ValueType& row, const CsvWriteOptions& options) {
  if (std::string_view("\"\r\n ").find(options.delimiter) != std::string_view::npos)
    throw std::invalid_argument("the delimiter cannot be a quote, a space or a line ending");
  std::string header;
  for (const Field& field : row.fields) {
    if (!formats::is_scalar(formats::without_optional(field.type())))
      throw std::invalid_argument(
          fmt::format("CSV cannot hold the field \"{}\", which has parts; use JSON Lines or Parquet", field.name));
    if (&field != &row.fields.front()) header.push_back(options.delimiter);
    const std::size_t start = header.size();
    formats::finish_cell(header += field.name, start, false, false, options);
  }
  return header;
}

void detail::write_csv_row(const ValueType& row, const void* value, const CsvWriteOptions& options, std::string& out) {
  using formats::Kind;
  for (const Field& field : row.fields) {
    if (&field != &row.fields.front()) out.push_back(options.delimiter);
    const ValueType* type = &field.type();
    const void* cell = formats::member(value, field);
    for (; cell != nullptr && type->kind == Kind::kOptional; type = &type->element()) cell = type->value_or_null(cell);
    if (cell == nullptr) continue;
    const std::size_t start = out.size();
    try {
      formats::write_scalar(field, *type, cell, out);
    } catch (const formats::BadValue& error) {
      throw std::invalid_argument(error.within(field.name).describe("field"));
    }
    const bool is_text = type->kind == Kind::kText;
    const bool must_quote =
        is_text && &field == &row.fields.front() && formats::could_start_header(formats::as<std::string>(cell), field);
    formats::finish_cell(out, start, is_text, must_quote, options);
  }
}

}  // namespace millrace
