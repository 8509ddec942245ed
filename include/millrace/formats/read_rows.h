#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "millrace/formats/schema.h"
#include "millrace/io/bad_input.h"
#include "millrace/io/file_io.h"
#include "millrace/options/flags.h"

namespace millrace {

/// The order of the parts of a date like 03/04/2026 or 26/04/03.
enum class DateOrder : std::uint8_t { kUnknown, kDayFirst, kMonthFirst, kYearFirst };

/// The mark that comes before a number's fraction, as in 1.5 or 1,5.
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

/// Rows for a parser to fill. They may hold what was read before, so that their strings' buffers are used again.
struct RowSlots {
  void* at(std::size_t index) const { return first + (index * stride); }

  std::byte* first;
  std::size_t stride;
  std::span<std::int64_t> marks;  ///< There is one for each row. The parser sets those of the rows that it fills.

  /// Makes a row as its default constructor leaves it.
  void (*reset)(void* row);

  /// The type has members besides its fields, so a row must be reset even if all its fields are then set.
  bool must_reset;
};

/// Turns the pieces of files into rows. Each worker has a parser of its own.
class RowParser {
 public:
  enum class Found : std::uint8_t { kRow, kBadInput, kEnd };

  virtual ~RowParser() = default;
  virtual void start(FilePiece piece) = 0;

  /// Parses the next row into `row`, which must be as its default constructor leaves it.
  virtual Found next(void* row, BadInput& bad) = 0;

  /// Parses rows until the slots are full or something else is found, and says how many it has filled. A parser may
  /// also stop sooner, even with none filled, and return `kRow` to be called again.
  virtual Found next_rows(const RowSlots& slots, std::size_t& filled, BadInput& bad) {
    for (filled = 0; filled < slots.marks.size(); ++filled) {
      slots.reset(slots.at(filled));
      if (const Found found = next(slots.at(filled), bad); found != Found::kRow) return found;
      slots.marks[filled] = mark();
    }
    return Found::kRow;
  }

  /// Returns a number that stands for the row that `next` last gave. It is cheap enough to ask for every row.
  virtual std::int64_t mark() const = 0;

  /// Says where in the present piece a marked row is, such as "sales.csv, line 12". It may read the file again.
  virtual std::string place_of(std::int64_t mark) = 0;
};

using MatchPattern = std::function<PCollection<FileInfo>(const PBegin&, bool allow_empty)>;

struct RowFormat {
  std::function<PCollection<FilePiece>(const PCollection<FileInfo>&)> cut;
  std::function<std::unique_ptr<RowParser>()> make_parser;

  /// Takes the place of `FileIO::match` in a read that is a source of its own, as one with a filter is.
  MatchPattern match{};
};

/// Remembers the marks of the latest rows, as many as a batch can hold.
class RecentMarks {
 public:
  /// Room for the marks of up to `most` more rows.
  std::span<std::int64_t> room(std::size_t most) {
    const std::span<std::int64_t> rest = std::span(marks_).subspan(count_ % kKept);
    return rest.first(std::min(most, rest.size()));
  }
  void add(std::size_t count) { count_ += count; }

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
      out.emit_filled_many([] { return FieldAccess::make_default<T>(); },
                           [&](std::span<T> rows) {
                             const RowSlots slots{reinterpret_cast<std::byte*>(rows.data()), sizeof(T),
                                                  marks.room(rows.size()), reset, ListsFields<T>};
                             std::size_t filled = 0;
                             found = parser->next_rows(slots, filled, bad);
                             marks.add(filled);
                             return filled;
                           });
      if (found == RowParser::Found::kBadInput) report(bad, others);
    }
  }

  static void reset(void* row) {
    T fresh = FieldAccess::make_default<T>();
    std::destroy_at(static_cast<T*>(row));
    ::new (row) T(std::move(fresh));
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
           std::optional<std::int64_t> limit = {}, bool allows_empty = false)
      : LibraryTransform(base),
        format_(std::move(format)),
        match_(std::move(match)),
        limit_(limit),
        allows_empty_(allows_empty) {}

  /// A pattern that matches nothing is then no error.
  [[nodiscard]] ReadRows allow_empty_match() const { return {*this, format_, match_, limit_, true}; }

  /// A bad row, or a file that cannot be read, goes to a second collection of `Failure<BadInput>`. With more than
  /// `limit` of them, the job fails.
  [[nodiscard]] ReadRows<T, true> with_failures(std::optional<std::int64_t> limit = std::nullopt) const {
    return {*this, format_, match_, limit, allows_empty_};
  }

  auto expand(const PBegin& pipeline) const {
    if (!match_) builder_of(pipeline).refuse("read_files takes a collection of files; for a pattern, use read");
    if (format_.match) return parse(format_.match(pipeline, allows_empty_));
    const FileIO::Match& match = *match_;  // NOLINT(bugprone-unchecked-optional-access): refusing throws.
    return parse((allows_empty_ ? match.allow_empty_match() : match).expand(pipeline));
  }

  auto expand(const PCollection<FileInfo>& files) const {
    if (match_) builder_of(files).refuse("read starts from the pipeline; for a collection of files, use read_files");
    return parse(files);
  }

 protected:
  void set_format(detail::RowFormat format) { format_ = std::move(format); }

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
  bool allows_empty_;
};

/// Lets an option be a `DateOrder`, written like `day_first`.
template <>
struct FlagText<DateOrder> {
  static DateOrder parse(std::string_view text);
  static std::string format(DateOrder order);
};

/// Lets an option be a `DecimalMark`, written as `point` or `comma`.
template <>
struct FlagText<DecimalMark> {
  static DecimalMark parse(std::string_view text);
  static std::string format(DecimalMark mark);
};

}  // namespace millrace
