#include <arrow/array.h>
#include <fmt/format.h>

#include "connectors/parquet/group_pieces.h"
#include "connectors/parquet/parquet_parser.h"
#include "millrace/formats/parquet_io.h"
#include "millrace/transforms/sources.h"

namespace millrace {
namespace formats {
namespace {

using detail::FilePiece;

/// As each piece is a restriction, any worker may take it.
struct CutParquet {
  struct Group {
    FilePiece piece;
    std::int64_t bytes = 0;  ///< Its even share of the file.
  };

  static Group initial_restriction(const FileInfo& file) { return {{file}}; }
  static std::int64_t restriction_size(const FileInfo&, const Group& group) { return group.bytes; }

  std::vector<Group> split_restriction(const FileInfo& file, const Group&) const {
    try {
      ParquetFile opened(file, *row);
      if (opened.metadata()->num_row_groups() == 0) return {};
      const std::vector<FieldSource> sources = find_sources(opened, *row, conventions);
      if (!are_flat(sources)) {
        // A column that cannot fit is then the file's one fault, and not each row's.
        ReadContext context;
        read_column(*opened.no_rows(), Field(), *row, context);
      }
      std::vector<FilePiece> pieces = cut_into_pieces(opened, sources, filter);
      std::vector<Group> groups;
      groups.reserve(pieces.size());
      for (FilePiece& piece : pieces) groups.push_back({std::move(piece), file.size / std::ssize(pieces)});
      return groups;
    } catch (const BadValue& error) {
      return {Group{{.file = file, .fault = fmt::format("{}, {}", file.path, error.describe("column"))}}};
    } catch (const std::exception&) {
      return {Group{{.file = file, .fault = detail::unreadable_file(file.path).cause}}};
    }
  }

  static void process(const FileInfo&, CursorTracker<Group>& tracker, Output<FilePiece>& out) {
    out.emit(tracker.cursor().piece);
  }

  const ValueType* row;
  Conventions conventions;
  detail::RowFilter filter;
};

}  // namespace
}  // namespace formats

detail::RowFormat detail::parquet_format(const ValueType& row, const ParquetReadOptions& options,
                                         const RowFilter& filter) {
  const formats::Conventions conventions{.numbers = {options.decimal_mark}, .date_order = options.date_order};
  return {[cut = formats::CutParquet{&row, conventions, filter}](const PCollection<FileInfo>& files) {
            return files | named("Cut", ParDo(cut));
          },
          [&row, conventions, filter] { return std::make_unique<formats::ParquetParser>(row, conventions, filter); }};
}

detail::MatchPattern detail::match_for_filter(std::string pattern, const RowFilter& filter) {
  SourceIdentity source = SourceIdentity::files(pattern);
  source.settings["where"] = filter.identity();
  return [pattern = std::move(pattern), source](const PBegin& pipeline, bool allow_empty) {
    const auto match = [pattern, files = MatchFiles{allow_empty}](const Bytes&, Output<FileInfo>& out) {
      files.process(pattern, out);
    };
    const auto files = pipeline | Impulse().for_source(source) | named("Match", ParDo(match));
    builder_of(pipeline).note_files_read(pattern, files.id());
    return files;
  };
}

}  // namespace millrace
