#include "connectors/parquet/group_pieces.h"

#include <algorithm>
#include <limits>

#include "connectors/parquet/skipping.h"

namespace millrace::formats {
namespace {

/// Each piece inflates its group's dictionaries and a few pages that it shares with its neighbours. With this many
/// rows, and pages no larger than this, that is a small part of its work.
constexpr std::int64_t kLeastRowsInAPiece = std::int64_t{1} << 20U;
constexpr std::int64_t kLargestSharedPage = std::int64_t{4} << 20U;
constexpr std::int64_t kMostPiecesOfAGroup = 256;

bool is_cheap_to_enter(const parquet::ColumnChunkMetaData& chunk, bool is_remote) {
  // Without an index, the pages before a piece would all be fetched for their headers.
  if (is_remote && !chunk.GetOffsetIndexLocation()) return false;
  std::int64_t pages = 0;
  for (const parquet::PageEncodingStats& kind : chunk.encoding_stats()) pages += kind.count;
  return chunk.total_uncompressed_size() / std::max<std::int64_t>(pages, 1) <= kLargestSharedPage;
}

std::int64_t count_pieces(const ParquetFile& file, const std::vector<FieldSource>& sources,
                          const parquet::RowGroupMetaData& group) {
  const std::int64_t count = std::min(group.num_rows() / kLeastRowsInAPiece, kMostPiecesOfAGroup);
  // The general reader can only start at a group's first row.
  if (count < 2 || !are_flat(sources)) return 1;
  for (const FieldSource& source : sources) {
    if (source.from == FieldSource::From::kColumn &&
        !is_cheap_to_enter(*group.ColumnChunk(source.column), file.is_remote()))
      return 1;
  }
  return count;
}

Bytes encode_rows(RowRange rows) {
  Encoder out;
  out.put_varint(static_cast<std::uint64_t>(rows.begin));
  out.put_varint(static_cast<std::uint64_t>(rows.end));
  return Bytes(out.bytes());
}

}  // namespace

std::vector<detail::FilePiece> cut_into_pieces(const ParquetFile& file, const std::vector<FieldSource>& sources,
                                               const detail::RowFilter& filter) {
  std::vector<detail::FilePiece> pieces;
  std::int64_t line = 1;
  for (int index = 0; index < file.metadata()->num_row_groups(); ++index) {
    const std::unique_ptr<parquet::RowGroupMetaData> group = file.metadata()->RowGroup(index);
    const std::int64_t count = group_may_match(file, sources, filter, index) ? count_pieces(file, sources, *group) : 0;
    for (std::int64_t part = 0; part < count; ++part) {
      const std::int64_t size = group->num_rows() / count;
      const RowRange rows{part * size, part + 1 < count ? (part + 1) * size : group->num_rows()};
      pieces.push_back({.file = file.info(), .position = index, .line = line + rows.begin});
      if (count > 1) pieces.back().layout = encode_rows(rows);
    }
    line += group->num_rows();
  }
  return pieces;
}

RowRange rows_of(const detail::FilePiece& piece) {
  if (piece.layout.empty()) return {0, std::numeric_limits<std::int64_t>::max()};
  Decoder in(piece.layout.text());
  return {static_cast<std::int64_t>(in.get_varint()), static_cast<std::int64_t>(in.get_varint())};
}

}  // namespace millrace::formats
