#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "connectors/formats/text_pieces.h"
#include "fuzz/memory_files.h"
#include "fuzz/target.h"
#include "millrace/coders/encode.h"

namespace millrace::test {

template <class Row>
struct Table {
  std::string encoded_rows() const {
    Encoder out;
    encode(rows, out);
    return std::string(out.bytes());
  }

  std::vector<Row> rows{};
  bool has_fault = false;
};

/// Reads a file as a job does, but on this thread, and in pieces of about `piece_bytes`.
template <class Row>
Table<Row> read_table(std::string_view text, const formats::TextCutter& cutter, const detail::RowFormat& format,
                      std::size_t piece_bytes) {
  const FileInfo file{.path = "memory://table", .size = std::ssize(text)};
  MemoryFiles::contents()[file.path] = text;
  BlockReader reader(file, 0, cutter.encoding);
  formats::TextCutter::Start start;
  std::string_view rest;
  try {
    start = cutter.begin(file, reader);
    rest = reader.peek(text.size() * 4 + 1);
  } catch (const std::runtime_error&) {
    return {.has_fault = true};
  } catch (const std::invalid_argument&) {
    return {.has_fault = true};
  }

  Table<Row> table;
  const std::unique_ptr<detail::RowParser> parser = format.make_parser();
  for (std::int64_t position = reader.position(); !rest.empty();) {
    std::size_t size = 0;
    for (std::size_t seen = piece_bytes; size == 0; seen *= 2)
      size = seen >= rest.size() ? rest.size() : cutter.boundary(rest.substr(0, seen), start.layout);
    require(size <= rest.size());
    const std::string_view piece = rest.substr(0, size);
    rest.remove_prefix(size);
    if (rest.empty() && cutter.fault_at_end && !cutter.fault_at_end(piece, start.layout).empty())
      table.has_fault = true;
    parser->start({file, position, start.line, Bytes(std::string(piece)), start.layout});
    for (detail::RowParser::Found found{}; found != detail::RowParser::Found::kEnd;) {
      Row row;
      BadInput bad;
      found = parser->next(&row, bad);
      if (found == detail::RowParser::Found::kRow) {
        table.rows.push_back(std::move(row));
        require(parser->place_of(parser->mark()).starts_with(file.path));
      } else if (found == detail::RowParser::Found::kBadInput) {
        table.has_fault = true;
        require(bad.line >= 0 && bad.line <= std::ssize(text) + 1 && bad.cause.starts_with(file.path));
      }
    }
    position += std::ssize(piece);
    start.line += count_lines(piece);
  }
  return table;
}

/// The same, after checking that a good file gives the same rows however it is cut.
template <class Row>
Table<Row> read_table_twice(std::string_view text, const formats::TextCutter& cutter, const detail::RowFormat& format) {
  Table<Row> whole = read_table<Row>(text, cutter, format, SIZE_MAX);
  const Table<Row> in_pieces = read_table<Row>(text, cutter, format, 7);
  if (!whole.has_fault && !in_pieces.has_fault) require(whole.encoded_rows() == in_pieces.encoded_rows());
  return whole;
}

}  // namespace millrace::test
