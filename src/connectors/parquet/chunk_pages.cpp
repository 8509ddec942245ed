#include "connectors/parquet/chunk_pages.h"

#include <parquet/column_page.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "connectors/formats/snappy_inflate.h"
#include "connectors/parquet/conversions.h"

namespace millrace::formats {
namespace {

struct IndexedPage {
  RowRange rows;
  arrow::io::ReadRange bytes;
};

/// Returns nothing if the chunk has no offset index, or one whose pages do not follow each other within the chunk.
std::vector<IndexedPage> read_offset_index(ParquetFile& file, int group, int column) {
  parquet::RowGroupPageIndexReader* const indexes = file.page_index(group);
  const std::shared_ptr<parquet::OffsetIndex> index = indexes != nullptr ? indexes->GetOffsetIndex(column) : nullptr;
  if (!index) return {};
  const arrow::io::ReadRange chunk = file.bytes_of_chunk(group, column);
  const std::int64_t row_count = file.metadata()->RowGroup(group)->num_rows();
  std::vector<IndexedPage> pages;
  std::int64_t next_offset = chunk.offset;
  for (const auto& [offset, size, first_row] : index->page_locations()) {
    const bool follows = pages.empty() ? first_row == 0 : first_row > pages.back().rows.begin;
    if (!follows || first_row >= row_count) return {};
    if (offset < next_offset || size <= 0 || size > chunk.offset + chunk.length - offset) return {};
    if (!pages.empty()) pages.back().rows.end = first_row;
    pages.push_back({{first_row, row_count}, {offset, size}});
    next_offset = offset + size;
  }
  return pages;
}

std::vector<PageSummary> read_page_index(ParquetFile& file, int group, int column) {
  const std::vector<IndexedPage> pages = read_offset_index(file, group, column);
  if (pages.empty()) return {};
  const std::shared_ptr<parquet::ColumnIndex> index = file.page_index(group)->GetColumnIndex(column);
  if (!index || index->null_pages().size() != pages.size()) return {};
  std::vector<PageSummary> summaries;
  for (std::size_t page = 0; page < pages.size(); ++page) {
    parquet::EncodedStatistics statistics;
    if (index->has_null_counts()) statistics.set_null_count(index->null_counts().at(page));
    // Some writers mark any page that has no bounds as null, so only the count shows that it is.
    if (!index->null_pages()[page])
      statistics.set_min(index->encoded_min_values().at(page)).set_max(index->encoded_max_values().at(page));
    summaries.push_back({pages[page].rows, std::move(statistics)});
  }
  return summaries;
}

}  // namespace

ChunkPart find_chunk_part(ParquetFile& file, int group, int column, std::span<const RowRange> wanted) {
  const arrow::io::ReadRange chunk = file.bytes_of_chunk(group, column);
  const bool wants_all = wanted.size() == 1 && wanted.front().begin == 0 &&
                         wanted.front().end == file.metadata()->RowGroup(group)->num_rows();
  if (wants_all) return {{chunk}};
  const std::vector<IndexedPage> pages = read_offset_index(file, group, column);
  if (pages.empty()) return {{chunk}};
  // The dictionary lies before the first data page.
  ChunkPart part{{{chunk.offset, pages.front().bytes.offset - chunk.offset}}};
  for (const IndexedPage& page : pages) {
    while (!wanted.empty() && wanted.front().end <= page.rows.begin) wanted = wanted.subspan(1);
    if (wanted.empty() || wanted.front().begin >= page.rows.end) continue;
    part.pages.push_back(page.rows);
    arrow::io::ReadRange& last = part.bytes.back();
    if (last.offset + last.length == page.bytes.offset) {
      last.length += page.bytes.length;
    } else {
      part.bytes.push_back(page.bytes);
    }
  }
  return part;
}

std::vector<PageSummary> summarize_pages(ParquetFile& file, int group, int column) {
  std::vector<PageSummary> summaries = read_page_index(file, group, column);
  // In a remote file, each header would cost a request.
  if (!summaries.empty() || file.is_remote()) return summaries;
  ChunkPages pages(file, group, column, {{file.bytes_of_chunk(group, column)}});
  while (pages.next(std::numeric_limits<std::int64_t>::max(), &summaries) != nullptr) {
  }
  return summaries;
}

ChunkPages::ChunkPages(ParquetFile& file, int group, int column, ChunkPart part)
    : indexed_pages_(std::move(part.pages)), is_remote_(file.is_remote()) {
  const parquet::ReaderProperties& properties = file.properties();
  const parquet::FileMetaData& metadata = *file.metadata();
  const std::unique_ptr<parquet::ColumnChunkMetaData> chunk = metadata.RowGroup(group)->ColumnChunk(column);
  if (chunk->crypto_metadata()) leave_to_general_reader();
  const std::int64_t least_read = is_remote_ ? properties.buffer_size() : 0;
  stream_ = std::make_shared<PageStream>(file.input(), std::move(part.bytes), least_read, properties.memory_pool());
  // Early releases of Arrow compressed pages that they marked as plain.
  const bool is_always_compressed =
      metadata.writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
  arrow::Compression::type codec = chunk->compression();
  if (codec == arrow::Compression::SNAPPY) {
    codec = arrow::Compression::UNCOMPRESSED;
    inflated_ = check(arrow::AllocateResizableBuffer(0, properties.memory_pool()));
  }
  reader_ = parquet::PageReader::Open(stream_, chunk->num_values(), codec, properties,
                                      *metadata.schema()->Column(column), is_always_compressed);
  reader_->set_data_page_filter([this](const parquet::DataPageStats& page) { return skips(page); });
}

const parquet::Page* ChunkPages::next(std::int64_t row, std::vector<PageSummary>* skipped) {
  wanted_row_ = row;
  skipped_ = skipped;
  page_.reset();
  page_ = with_our_errors([this] { return reader_->NextPage(); });
  if (!page_) return nullptr;
  bytes_ = std::string_view(*page_->buffer());
  if (inflated_ && skipped == nullptr) inflate();
  return page_.get();
}

void ChunkPages::inflate() {
  Decoder in(bytes_);
  std::string_view levels;
  if (page_->type() == parquet::PageType::DATA_PAGE_V2) {
    const auto& page = static_cast<const parquet::DataPageV2&>(*page_);
    if (!page.is_compressed()) return;
    // This form of page keeps its levels out of the compressed part.
    levels = in.get_raw(static_cast<std::size_t>(std::int64_t{page.repetition_levels_byte_length()} +
                                                 page.definition_levels_byte_length()));
    if (in.remaining() == 0 && page.uncompressed_size() == std::ssize(levels)) return;
  }
  const std::string_view block = in.get_raw(in.remaining());
  const std::size_t size = levels.size() + snappy_inflated_size(block);
  if (page_->type() != parquet::PageType::DICTIONARY_PAGE &&
      std::cmp_not_equal(size, static_cast<const parquet::DataPage&>(*page_).uncompressed_size()))
    leave_to_general_reader();
  if (const auto room = static_cast<std::int64_t>(size + kSnappySlack); room > inflated_->size()) {
    // Growing it while it has contents would copy them.
    check(inflated_->Resize(0));
    check(inflated_->Resize(room));
  }
  const std::span out(inflated_->mutable_data_as<char>(), size);
  std::ranges::copy(levels, out.begin());
  inflate_snappy(block, out.subspan(levels.size()));
  bytes_ = {out.data(), size};
}

bool ChunkPages::skips(const parquet::DataPageStats& page) {
  if (indexed_pages_.empty()) {
    rows_ = {rows_.end, rows_.end + page.num_values};
  } else {
    rows_ = indexed_pages_.at(data_pages_seen_++);
    if (rows_.end - rows_.begin != page.num_values) leave_to_general_reader();
  }
  if (rows_.end > wanted_row_) return false;
  if (skipped_ != nullptr)
    skipped_->push_back({rows_, page.encoded_statistics ? *page.encoded_statistics : parquet::EncodedStatistics()});
  // What has been fetched ahead is dropped only once it is read.
  if (!is_remote_) stream_->pass_over_next_read();
  return true;
}

}  // namespace millrace::formats
