#include "connectors/formats/csv_scanner.h"

#include <algorithm>
#include <utility>

#include "connectors/formats/csv_index.h"
#include "millrace/io/block_reader.h"

namespace millrace::formats {
namespace {

bool is_line_ending(char c) { return c == '\n' || c == '\r'; }

bool ends_cell(char c, const CsvDialect& dialect) { return c == dialect.delimiter || is_line_ending(c); }

/// The text must follow an opening quote.
std::size_t find_closing_quote(std::string_view text, std::size_t from, const CsvDialect& dialect) {
  const auto is_escaped = [&](std::size_t quote) {
    std::size_t first = quote;
    while (first > from && text[first - 1] == dialect.escape) --first;
    return (quote - first) % 2 == 1;
  };
  std::size_t quote = text.find(dialect.quote, from);
  while (quote != std::string_view::npos) {
    if (dialect.escape != CsvDialect::kNone && is_escaped(quote)) {
      quote = text.find(dialect.quote, quote + 1);
    } else if (quote + 1 < text.size() && text[quote + 1] == dialect.quote) {
      quote = text.find(dialect.quote, quote + 2);
    } else {
      break;
    }
  }
  return quote;
}

bool starts_cell(std::string_view text, std::size_t at, const CsvDialect& dialect) {
  std::string_view before = text.substr(0, at);
  while (before.ends_with(' ')) before.remove_suffix(1);
  if (before.ends_with(detail::kByteOrderMark)) {
    before.remove_suffix(detail::kByteOrderMark.size());
    return before.empty() || is_line_ending(before.back());
  }
  return before.empty() || ends_cell(before.back(), dialect);
}

/// Whether the text from a quote that is not closed in it is so much like rows that more need not be awaited.
bool is_stray(std::string_view from_quote, const CsvDialect& dialect, std::size_t width) {
  constexpr std::size_t kLongQuoteBytes = std::size_t{1} << 20U;
  constexpr int kLinesJudged = 16;
  if (from_quote.size() < kLongQuoteBytes || width < 2) return false;
  int rows = 0;
  for (int judged = 0; judged < kLinesJudged; ++judged) {
    from_quote.remove_prefix(size_of_first_line(from_quote));
    const std::string_view line = from_quote.substr(0, size_of_first_line(from_quote));
    if (std::cmp_equal(std::ranges::count(line, dialect.delimiter) + 1, width)) ++rows;
  }
  return 2 * rows >= kLinesJudged;
}

/// An escape may hide any delimiter or line ending, so every cell has to be scanned.
std::size_t size_of_escaped_rows(std::string_view lines, const CsvDialect& dialect, std::size_t width) {
  std::size_t size = 0;
  for (CsvScanner scanner(lines, dialect); scanner.next_row();) {
    if (scanner.fault() == CsvScanner::Fault::kUnclosedQuote && !is_stray(lines.substr(size), dialect, width)) break;
    const std::size_t end = size + scanner.row().size();
    const bool may_go_on = end == lines.size() && end >= 2 && lines[end - 2] == dialect.escape;
    if (may_go_on) break;
    size = end;
  }
  return size;
}

}  // namespace

std::string Cell::unescaped(const CsvDialect& dialect) const {
  const bool has_escapes = dialect.escape != CsvDialect::kNone && (is_quoted || dialect.escapes_outside_quotes);
  const auto is_escapable = [&dialect](char c) {
    return c == dialect.escape || c == dialect.quote || (dialect.escapes_outside_quotes && ends_cell(c, dialect));
  };
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (at + 1 < text.size()) {
      const bool is_escape = has_escapes && text[at] == dialect.escape && is_escapable(text[at + 1]);
      if (is_escape || (is_quoted && text[at] == dialect.quote)) ++at;
    }
    plain.push_back(text[at]);
  }
  return plain;
}

CsvScanner::CsvScanner(std::string_view text, const CsvDialect& dialect)
    : dialect_(dialect), quote_(dialect.quote == CsvDialect::kNone ? -1 : static_cast<unsigned char>(dialect.quote)) {
  for (const char c : {dialect.delimiter, '\n', '\r'}) stops_at_[static_cast<unsigned char>(c)] = true;
  if (dialect.escapes_outside_quotes) stops_at_[static_cast<unsigned char>(dialect.escape)] = true;
  restart(text);
}

void CsvScanner::restart(std::string_view text) {
  at_ = text.data();
  row_ = at_;
  single_lines_end_ = at_;
  end_ = at_ + text.size();
}

inline const char* CsvScanner::find_end_of_cell(const char* from) const {
  while (!stops_at_[static_cast<unsigned char>(*from)]) ++from;
  return *from == dialect_.escape ? find_end_past_escapes(from) : from;
}

const char* CsvScanner::find_end_past_escapes(const char* escape) const {
  const char* at = escape;
  while (!ends_cell(*at, dialect_)) {
    // The line ending that ends the text cannot be escaped, so this never leaves the text.
    const bool hides_next =
        *at == dialect_.escape && at + 2 < end_ && !(row_ < single_lines_end_ && is_line_ending(at[1]));
    at += hides_next ? 2 : 1;
  }
  return at;
}

bool CsvScanner::next_row() {
  if (at_ == end_) return false;
  row_ = at_;
  const char* at = at_;
  if (*at == detail::kByteOrderMark.front() && std::string_view(at, end_).starts_with(detail::kByteOrderMark))
    at += detail::kByteOrderMark.size();
  fault_ = Fault::kNone;
  quotes_end_ = nullptr;
  count_ = 0;
  do {
    if (count_ == cells_.size()) make_room();
    Cell& cell = cells_[count_++];
    const char* first = at;
    while (*first == ' ') ++first;
    if (static_cast<unsigned char>(*first) == quote_) {
      at = take_quoted(at, first, cell);
    } else {
      const char* end = find_end_of_cell(first);
      cell = {{at, end}};
      at = end;
    }
  } while (*at++ == dialect_.delimiter);
  at_ = at + (at != end_ && at[-1] == '\r' && *at == '\n' ? 1 : 0);
  return true;
}

void CsvScanner::make_room() {
  if (count_ < kMostCells) {
    cells_.resize(std::min(2 * count_ + 8, kMostCells));
    return;
  }
  // The last cell is used again and again, until the row ends.
  --count_;
  if (fault_ == Fault::kNone) fault_ = Fault::kTooManyCells;
}

const char* CsvScanner::take_quoted(const char* start, const char* quote, Cell& cell) {
  if (quotes_end_ == nullptr || quotes_end_ <= quote)
    quotes_end_ = row_ < single_lines_end_ ? quote + size_of_first_line({quote, end_}) : end_;
  const std::string_view rest(quote + 1, quotes_end_);
  const std::size_t close = find_closing_quote(rest, 0, dialect_);
  const std::string_view within = rest.substr(0, close);
  if (close != std::string_view::npos) {
    const char* after = rest.data() + close + 1;
    while (*after == ' ') ++after;
    if (ends_cell(*after, dialect_)) {
      cell = {.text = within, .is_quoted = true};
      return after;
    }
  }
  const char* end = find_end_of_cell(quote);
  cell = {.text = {start, end}, .has_stray_quote = true};
  const bool closes_within_cell = close != std::string_view::npos && rest.data() + close < end;
  if (!closes_within_cell && fault_ == Fault::kNone) {
    faulty_column_ = count_ - 1;
    if (close == std::string_view::npos) {
      fault_ = Fault::kUnclosedQuote;
    } else if (within.find_first_of("\r\n") != std::string_view::npos) {
      fault_ = Fault::kQuoteLeavesLine;
    } else {
      fault_ = Fault::kTextAfterQuote;
    }
  }
  // Whatever else is wrong with the row, the cutter must learn that more text might change its end.
  if (close == std::string_view::npos) fault_ = Fault::kUnclosedQuote;
  return end;
}

void CsvScanner::keep_first_line() {
  const std::string_view whole = row();
  const std::size_t last_line = whole.substr(0, whole.find_last_not_of("\r\n")).find_last_of("\r\n") + 1;
  single_lines_end_ = std::max(single_lines_end_, row_ + last_line);
  at_ = row_ + size_of_first_line(whole);
}

std::size_t size_of_whole_rows(std::string_view text, const CsvDialect& dialect, std::size_t width) {
  text = text.substr(0, size_of_whole_lines(text));
  if (dialect.escapes_outside_quotes) return size_of_escaped_rows(text, dialect, width);
  if (dialect.quote == CsvDialect::kNone || text.find(dialect.quote) == std::string_view::npos) return text.size();
  if (dialect.escape == CsvDialect::kNone && has_only_plain_rows(text, dialect)) return text.size();

  std::vector<std::pair<std::size_t, std::size_t>> quoted;
  std::size_t size = text.size();
  for (std::size_t quote = text.find(dialect.quote); quote != std::string_view::npos;
       quote = text.find(dialect.quote, quote + 1)) {
    if (!starts_cell(text, quote, dialect)) continue;
    const std::size_t close = find_closing_quote(text, quote + 1, dialect);
    if (close == std::string_view::npos) {
      if (!is_stray(text.substr(quote), dialect, width)) quoted.emplace_back(quote, close);
      break;
    }
    if (ends_cell(text[text.find_first_not_of(' ', close + 1)], dialect)) {
      quoted.emplace_back(quote, close);
      quote = close;
    }
  }
  // Goes back to the last line ending that is in none of them.
  for (auto each = quoted.rbegin(); each != quoted.rend(); ++each) {
    if (each->first < size && size <= each->second) size = text.substr(0, each->first).find_last_of("\r\n") + 1;
  }
  return size;
}

}  // namespace millrace::formats
