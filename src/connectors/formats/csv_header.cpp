#include "connectors/formats/csv_header.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>

#include "connectors/formats/text_pieces.h"
#include "millrace/coders/print.h"

namespace millrace::formats {
namespace {

/// A line that may be the header, as one delimiter splits it.
struct Candidate {
  bool is_usable() const { return missing.empty() && (found > 0 || unnamed == 0); }
  auto rank() const { return std::tuple(missing.empty(), found); }

  CsvHeader header{};
  std::size_t start = 0;
  std::size_t found = 0;               ///< How many fields it names.
  std::size_t unnamed = 0;             ///< How many neither it nor a folder names.
  std::vector<std::string> missing{};  ///< The fields that a row needs and that it does not name.
};

bool is_among(std::string_view name, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [name](const std::string& other) { return are_same_name(name, other); });
}

bool is_blank_text(std::string_view text) { return text.find_first_not_of(" \t\r\n") == std::string_view::npos; }

/// Whether a line above the header could be a row, as where files were joined and the first had no header.
bool could_be_row(std::span<const Cell> cells, const CsvLayout& layout, const std::vector<BoundColumn>& columns) {
  const std::size_t width = layout.named_width();
  const auto filled = static_cast<std::size_t>(std::ranges::count_if(cells, std::not_fn(is_blank)));
  const std::string_view first = trimmed(cells.front().text);
  const bool is_remark = first.ends_with(':') || first.starts_with("# ") || first.starts_with("sep=");
  if (is_remark || filled < std::min<std::size_t>(width, 2)) return false;

  const ValueCount count = count_values(cells, columns);
  if (cells.size() >= width) {
    if (2 * count.values > count.columns) return true;
    if (count.values + count.nulls == count.columns && (count.values > 0 || 2 * filled > width)) return true;
  }
  // Its columns may be others, or in another order.
  const auto values = static_cast<std::size_t>(std::ranges::count_if(
      cells, [](const Cell& cell) { return is_date(trimmed(cell.text)) || is_numeral(trimmed(cell.text)); }));
  return count.columns >= 2 && values >= count.columns && filled >= columns.size();
}

class HeaderFinder {
 public:
  HeaderFinder(std::string_view head, const ValueType& row, const std::vector<FolderColumn>& folders,
               const CsvReadOptions& options)
      : head_(head), row_(row), folders_(folders), options_(options) {
    for (std::size_t line = 0; line < options.skip_lines.value_or(0) && start_ < head.size(); ++line)
      start_ += size_of_first_line(head.substr(start_));
  }

  CsvHeader find() const {
    const std::optional<Candidate> best = options_.has_header ? best_candidate() : std::nullopt;
    if (!best) return from_fields();
    if (!best->is_usable() || best->unnamed > 0) require_readable_names(*best);
    if (!best->is_usable()) refuse(*best);
    require_no_rows_above(*best);
    return best->header;
  }

 private:
  std::string delimiters() const { return options_.delimiter ? std::string(1, *options_.delimiter) : ",;\t|"; }

  bool has_folder(const Field& field) const {
    return std::ranges::find(folders_, &field, &FolderColumn::field) != folders_.end();
  }

  std::int64_t line_at(std::size_t offset) const { return 1 + count_lines(head_.substr(0, offset)); }

  Candidate read_candidate(std::size_t start, char delimiter) const {
    Candidate candidate{.start = start};
    CsvLayout& layout = candidate.header.layout;
    layout.dialect = with_options({delimiter}, options_);
    CsvScanner scanner(head_.substr(start), layout.dialect);
    scanner.next_row();
    candidate.header.end = start + scanner.row().size();
    layout.is_header_quoted = scanner.cells().front().is_quoted;
    for (const Cell& cell : scanner.cells()) {
      layout.names.emplace_back(trimmed(cell.unescaped(layout.dialect)));
      const auto offset = static_cast<std::size_t>(cell.text.data() - head_.data());
      layout.is_padded |= cell.is_quoted ? offset >= 2 && head_[offset - 2] == ' ' : trimmed(cell.text) != cell.text;
    }
    for (const Field& field : row_.fields) {
      if (is_among(field.name, layout.names)) {
        ++candidate.found;
      } else if (!has_folder(field)) {
        ++candidate.unnamed;
        if (is_required(field)) candidate.missing.push_back(field.name);
      }
    }
    return candidate;
  }

  /// The first line that names the most fields. A title may name one too, so the search goes on while some are unnamed.
  std::optional<Candidate> best_candidate() const {
    std::optional<Candidate> best;
    int lines_left = options_.skip_lines ? 1 : kMostLinesAboveHeader + 1;
    for (std::size_t start = start_; start < head_.size() && lines_left > 0;) {
      const std::size_t size = size_of_first_line(head_.substr(start));
      if (!is_blank_text(head_.substr(start, size))) {
        --lines_left;
        for (const char delimiter : delimiters()) {
          Candidate candidate = read_candidate(start, delimiter);
          if (!best || (candidate.rank() > best->rank() && !heads_earlier_rows(*best, candidate)))
            best = std::move(candidate);
        }
        if (best && best->unnamed == 0) break;
      }
      start += size;
    }
    return best;
  }

  /// Whether `earlier` is no title, but the header of a file to which one with more columns was joined.
  bool heads_earlier_rows(const Candidate& earlier, const Candidate& later) const {
    if (!earlier.is_usable() || later.start <= earlier.header.end) return false;
    if (is_blank_text(head_.substr(earlier.header.end, later.start - earlier.header.end))) return false;
    const std::vector<std::string>& names = earlier.header.layout.names;
    const auto named = std::ranges::count_if(names, [](const std::string& name) { return !name.empty(); });
    constexpr std::size_t kMostCompared = 16;
    return std::cmp_equal(named, earlier.found) ||
           std::ranges::all_of(std::span(names).first(std::min(names.size(), kMostCompared)),
                               [&later](const std::string& name) { return is_among(name, later.header.layout.names); });
  }

  /// In another encoding, a name would not match its field.
  void require_readable_names(const Candidate& best) const {
    const std::string_view line = head_.substr(best.start, best.header.end - best.start);
    if (const std::optional<BadValue> error = encoding_fault(line))
      throw std::runtime_error(fmt::format("line {}: {}", line_at(best.start), error->what()));
  }

  [[noreturn]] void refuse(Candidate best) const {
    if (best.found == 0) {
      best.missing.clear();
      for (const Field& field : row_.fields) {
        if (!has_folder(field)) best.missing.push_back(field.name);
      }
    }
    constexpr std::size_t kMostShown = 1'000;
    throw std::runtime_error(fmt::format(
        "no header has the column{} {:?}; the likeliest, line {}, has {}{}", best.missing.size() == 1 ? "" : "s",
        fmt::join(best.missing, ", "), line_at(best.start),
        detail::printed(best.header.layout.names).substr(0, kMostShown),
        best.found > 0
            ? ""
            : ". If the file has no header, set has_header to false; see also delimiter, quote and skip_lines"));
  }

  void require_no_rows_above(const Candidate& best) const {
    const CsvLayout& layout = best.header.layout;
    const std::vector<BoundColumn> columns = bind_columns(row_, layout);
    for (CsvScanner scanner(head_.substr(start_, best.start - start_), layout.dialect); scanner.next_row();) {
      if (!could_be_row(scanner.cells(), layout, columns)) continue;
      throw std::runtime_error(fmt::format(
          "line {} looks like a row, but the header comes after it, on line {}. If what is above the header is only a "
          "title, set skip_lines to {}; otherwise move the header to the top",
          line_at(static_cast<std::size_t>(scanner.row().data() - head_.data())), line_at(best.start),
          line_at(best.start) - 1));
    }
  }

  /// How well the first rows suit a layout: by those of its width, then by their values, then by how far they split.
  using Suitability = std::tuple<std::size_t, std::size_t, std::size_t>;

  Suitability suitability_of(const CsvLayout& layout) const {
    const std::vector<BoundColumn> columns = bind_columns(row_, layout);
    const std::size_t width = layout.names.size();
    std::size_t rows = 0;
    std::size_t values = 0;
    std::size_t cells = 0;
    CsvScanner scanner(head_.substr(start_), layout.dialect);
    for (int judged = 0; judged < kMostLinesAboveHeader && scanner.next_row(); ++judged) {
      cells += std::min(scanner.cells().size(), width) - 1;
      if (scanner.cells().size() != width || scanner.fault() != CsvScanner::Fault::kNone) continue;
      ++rows;
      values += count_values(scanner.cells(), columns).values;
    }
    return {rows, values, cells};
  }

  /// With no header, the columns are the fields, though Hive leaves out those that folders name.
  CsvHeader from_fields() const {
    std::vector<std::string> all;
    std::vector<std::string> stored;
    for (const Field& field : row_.fields) {
      all.push_back(field.name);
      if (!has_folder(field)) stored.push_back(field.name);
    }
    std::vector<std::pair<Suitability, CsvLayout>> layouts;
    const auto consider = [&](const std::vector<std::string>& names) {
      // No delimiter suits a single column better than another.
      for (const char delimiter : delimiters().substr(0, names.size() <= 1 ? 1 : std::string::npos)) {
        CsvLayout layout{.dialect = with_options({delimiter}, options_), .names = names};
        const Suitability suitability = suitability_of(layout);
        layouts.emplace_back(suitability, std::move(layout));
      }
    };
    consider(all);
    if (!stored.empty() && stored != all) consider(stored);
    std::ranges::stable_sort(layouts, [](const auto& a, const auto& b) { return a.first > b.first; });
    if (layouts.size() > 1 && layouts[0].first == layouts[1].first && std::get<0>(layouts[0].first) > 0) {
      throw std::runtime_error(fmt::format("line {} and those after it split as well at {:?} as at {:?}; set delimiter",
                                           line_at(start_), layouts[0].second.dialect.delimiter,
                                           layouts[1].second.dialect.delimiter));
    }
    return {std::move(layouts.front().second), start_};
  }

  std::string_view head_;
  const ValueType& row_;
  const std::vector<FolderColumn>& folders_;
  const CsvReadOptions& options_;
  std::size_t start_ = 0;  ///< The offset after the lines that the options skip.
};

}  // namespace

CsvHeader find_csv_header(std::string_view head, const ValueType& row, const std::vector<FolderColumn>& folders,
                          const CsvReadOptions& options) {
  return HeaderFinder(head, row, folders, options).find();
}

}  // namespace millrace::formats
