#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "connectors/formats/csv_scanner.h"
#include "connectors/formats/formula_guard.h"
#include "connectors/formats/plain_writer.h"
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

void write_cell(const ValueType& row, const Field& field, const void* value, const CsvWriteOptions& options,
                std::string& out) {
  const ValueType* type = &field.type();
  const void* cell = member(value, field);
  for (; cell != nullptr && type->kind == Kind::kOptional; type = &type->element()) cell = type->value_or_null(cell);
  if (cell == nullptr) return;
  const std::size_t start = out.size();
  try {
    write_scalar(field, *type, cell, out);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.within(field.name).describe("field"));
  }
  const bool is_text = type->kind == Kind::kText;
  const bool must_quote = is_text && &field == &row.fields.front() && could_start_header(as<std::string>(cell), field);
  finish_cell(out, start, is_text, must_quote, options);
}

/// Writes rows of one type. It writes plain values itself, and leaves each of the others to `write_cell`.
class CsvRowPlan {
 public:
  CsvRowPlan(const ValueType& row, const CsvWriteOptions& options)
      : row_(&row),
        options_(options),
        may_split_numbers_(absl::ascii_isalnum(static_cast<unsigned char>(options.delimiter)) ||
                           std::string_view("+-.:").find(options.delimiter) != std::string_view::npos) {
    for (const Field& field : row.fields) {
      const ValueType& declared = field.type();
      const ValueType& type = declared.kind == Kind::kOptional ? declared.element() : declared;
      columns_.push_back({&field, declared.value_or_null, type.kind == Kind::kText, {field, type}});
    }
  }

  void operator()(const void* row, std::string& out) const {
    RowBuffer buffer(out);
    char* at = buffer.begin();
    for (const Column& column : columns_) {
      if (&column != columns_.data()) *at++ = options_.delimiter;
      at = buffer.with_room(at);
      if (char* const end = write_plain(column, row, at)) {
        at = end;
      } else {
        at = buffer.flush(at);
        write_cell(*row_, *column.field, row, options_, out);
      }
    }
    buffer.flush(at);
  }

 private:
  struct Column {
    const Field* field;
    const void* (*value_or_null)(const void*);  ///< It is null unless the field is an optional.
    bool is_text;
    PlainWriter writer;
  };

  char* write_plain(const Column& column, const void* row, char* at) const {
    const void* value = member(row, *column.field);
    if (column.value_or_null != nullptr) value = column.value_or_null(value);
    if (value == nullptr) return at;
    if (!column.is_text) return may_split_numbers_ ? nullptr : column.writer.write(value, at);
    const auto& text = as<std::string>(value);
    if (&column == columns_.data() && could_start_header(text, *column.field)) return nullptr;
    return options_.guards_formulas && needs_formula_guard(text) ? nullptr : write_text(text, at);
  }

  char* write_text(const std::string& text, char* at) const {
    const auto is_special = [delimiter = static_cast<signed char>(options_.delimiter)](ByteLane lane) {
      return (lane == delimiter) | (lane == '"') | (lane == '\n') | (lane == '\r') | (lane == ',') | (lane == ';') |
             (lane == '\t');
    };
    if (!text.empty() && text.front() != ' ' && text.back() != ' ' && copy_plain_text(text, at, is_special))
      return at + text.size();
    if (!copy_plain_text(text, at + 1, [](ByteLane lane) { return lane == '"'; })) return nullptr;
    at[0] = '"';
    at[text.size() + 1] = '"';
    return at + text.size() + 2;
  }

  const ValueType* row_;
  CsvWriteOptions options_;
  bool may_split_numbers_;  ///< The delimiter is a character that numbers and times may have.
  std::vector<Column> columns_;
};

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
  for (const Field& field : row.fields) {
    if (&field != &row.fields.front()) out.push_back(options.delimiter);
    formats::write_cell(row, field, value, options, out);
  }
}

std::function<void(const void*, std::string&)> detail::plan_csv_rows(const ValueType& row,
                                                                     const CsvWriteOptions& options) {
  return formats::CsvRowPlan(row, options);
}

}  // namespace millrace
