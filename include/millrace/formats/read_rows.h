#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "millrace/formats/schema.h"
#include "millrace/io/bad_input.h"
#include "millrace/io/file_io.h"
#include "millrace/options/flags.h"

namespace millrace {

/// The order of the parts of a date like 03/04/2026 or 26/04/03.
enum class DateOrder : std::uint8_t { kUnknown, kDayFirst, kMonthFirst, kYearFirst };

enum class DecimalMark : std::uint8_t { kUnknown, kPoint, kComma };

namespace detail {

/// A piece holds some whole rows of a file, or else the reason why the rest of the file cannot be read.
struct FilePiece {
  FileInfo file{};
  std::int64_t position = 0;  ///< It counts bytes or, in Parquet, row groups.
  std::int64_t line = 0;      ///< The line of the piece's first row, or 0 if that is not known.
  Bytes text{};
  Bytes layout{};  ///< What the format found out about the file.
  std::string fault{};
};

/// Turns the pieces of files into rows. Each worker has a parser of its own.
class RowParser {
 public:
  enum class Found : std::uint8_t { kRow, kBadInput, kEnd };

  virtual ~RowParser() = default;
  virtual void start(FilePiece piece) = 0;

  /// Parses the next row into `row`, which must be as its default constructor leaves it.
  virtual Found next(void* row, BadInput& bad) = 0;

  /// Returns a number that stands for the row that `next` last gave. It is cheap enough to ask for every row.
  virtual std::int64_t mark() const = 0;

  /// Says where in the present piece a marked row is, such as "sales.csv, line 12". It may read the file again.
  virtual std::string place_of(std::int64_t mark) = 0;
};

struct RowFormat {
  std::function<PCollection<FilePiece>(const PCollection<FileInfo>&)> cut;
  std::function<std::unique_ptr<RowParser>()> make_parser;
};

/// Remembers the marks of the latest rows, as many as a batch can hold.
class RecentMarks {
 public:
  void add(std::int64_t mark) { marks_[count_++ % kKept] = mark; }

  std::optional<std::int64_t> find(std::size_t added_since) const {
    if (added_since >= std::min(count_, kKept)) return std::nullopt;
    return marks_[(count_ - 1 - added_since) % kKept];
  }

 private:
  static constexpr std::size_t kKept = 1024;

  std::array<std::int64_t, kKept> marks_{};
  std::size_t count_ = 0;
};

template <class T>
struct ParseRows {
  static constexpr bool kPlacesItsErrors = true;

  void process(FilePiece&& piece, Output<T>& out, MultiOutput& others) const {
    if (!piece.fault.empty()) return report({.path = piece.file.path, .cause = piece.fault}, others);
    parser->start(std::move(piece));
    RecentMarks marks;
    const auto find_place = [&](std::size_t emitted_since) {
      const std::optional<std::int64_t> mark = marks.find(emitted_since);
      return mark ? parser->place_of(*mark) : "";
    };
    out.emit_traced(find_place, [&] { parse(marks, out, others); });
  }

  void parse(RecentMarks& marks, Output<T>& out, MultiOutput& others) const {
    BadInput bad;
    for (RowParser::Found found{}; found != RowParser::Found::kEnd;) {
      T row = FieldAccess::make_default<T>();
      found = parser->next(&row, bad);
      if (found == RowParser::Found::kRow) {
        marks.add(parser->mark());
        out.emit(std::move(row));
      } else if (found == RowParser::Found::kBadInput) {
        report(bad, others);
      }
    }
  }

  void report(const BadInput& bad, MultiOutput& others) const {
    if (!diverts) throw std::runtime_error(bad.cause);
    others[TupleTag<BadInput>("bad")].emit(bad);
  }

  std::unique_ptr<RowParser> parser;
  bool diverts;
};

}  // namespace detail

/// Reads rows of any format: from a pattern or, if it has none, from a collection of `FileInfo`.
template <class T, bool Diverts = false>
class ReadRows : public LibraryTransform {
 public:
  ReadRows(const LibraryTransform& base, detail::RowFormat format, std::optional<FileIO::Match> match,
           std::optional<std::int64_t> limit = {})
      : LibraryTransform(base), format_(std::move(format)), match_(std::move(match)), limit_(limit) {}

  [[nodiscard]] ReadRows allow_empty_match() const {
    return {*this, format_, match_ ? std::optional(match_->allow_empty_match()) : std::nullopt, limit_};
  }

  /// A bad row, or a file that cannot be read, goes to a second collection of `Failure<BadInput>`. With more than
  /// `limit` of them, the job fails.
  [[nodiscard]] ReadRows<T, true> with_failures(std::optional<std::int64_t> limit = std::nullopt) const {
    return {*this, format_, match_, limit};
  }

  auto expand(const PBegin& pipeline) const {
    if (!match_) builder_of(pipeline).refuse("read_files takes a collection of files; for a pattern, use read");
    return parse(match_->expand(pipeline));  // NOLINT(bugprone-unchecked-optional-access): refusing throws.
  }

  auto expand(const PCollection<FileInfo>& files) const {
    if (match_) builder_of(files).refuse("read starts from the pipeline; for a collection of files, use read_files");
    return parse(files);
  }

 private:
  auto parse(const PCollection<FileInfo>& files) const {
    const TupleTag<T> rows("rows");
    const TupleTag<BadInput> bad("bad");
    const auto make = [make_parser = format_.make_parser] { return detail::ParseRows<T>{make_parser(), Diverts}; };
    const PCollectionTuple parsed = format_.cut(files) | named("Parse", ParDo(make).with_output_tags(rows, bad));
    if constexpr (Diverts)
      return WithFailures<PCollection<T>, BadInput>{parsed[rows], detail::to_failures(parsed[bad], limit_)};
    else return parsed[rows];
  }

  detail::RowFormat format_;
  std::optional<FileIO::Match> match_;
  std::optional<std::int64_t> limit_;
};

template <>
struct FlagText<DateOrder> {
  static DateOrder parse(std::string_view text);
  static std::string format(DateOrder order);
};

template <>
struct FlagText<DecimalMark> {
  static DecimalMark parse(std::string_view text);
  static std::string format(DecimalMark mark);
};

}  // namespace millrace
