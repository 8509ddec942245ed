// We encode the values, and Arrow writes what surrounds them: page headers, checksums, page indexes and the footer.
#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_writer.h>
#include <parquet/exception.h>
#include <parquet/file_writer.h>
#include <parquet/page_index.h>

#include <algorithm>
#include <array>
#include <utility>

#include "connectors/parquet/arrow_files.h"
#include "connectors/parquet/column_encoder.h"
#include "connectors/parquet/file_settings.h"
#include "connectors/parquet/group_writer.h"
#include "connectors/parquet/packed_rows.h"

namespace millrace::formats {
namespace {

/// All the columns end their pages together, after this many rows or packed bytes.
constexpr std::size_t kMostRowsInAPage = 16'384;
constexpr std::size_t kMostBytesInPages = MiB(1).bytes;

/// A dictionary that takes more than this is slow to look up, and one that takes less is always allowed.
constexpr std::size_t kMostDictionaryMemory = MiB(8).bytes;
constexpr std::size_t kLeastDictionaryMemory = KiB(32).bytes;

struct FlatSchema {
  explicit FlatSchema(Layout layout) : row(std::move(layout)) {
    const std::shared_ptr<arrow::Schema> schema = arrow_schema(row);
    check(parquet::arrow::ToParquetSchema(schema.get(), *properties, &columns));
    if (!needs_arrow_schema(row)) return;
    const std::shared_ptr<arrow::Buffer> serialized = check(arrow::ipc::SerializeSchema(*schema, arrow_memory()));
    notes = arrow::key_value_metadata({"ARROW:schema"}, {arrow::util::base64_encode(std::string_view(*serialized))});
  }

  Layout row;
  std::shared_ptr<parquet::WriterProperties> properties = file_properties();
  std::shared_ptr<parquet::SchemaDescriptor> columns;
  std::shared_ptr<const arrow::KeyValueMetadata> notes;
};

class FlatWriter final : public GroupWriter {
 public:
  FlatWriter(std::shared_ptr<const FlatSchema> schema, std::shared_ptr<arrow::io::OutputStream> output,
             std::size_t spare_bytes)
      : schema_(std::move(schema)),
        output_(std::move(output)),
        footer_(parquet::FileMetaDataBuilder::Make(schema_->columns.get(), schema_->properties)),
        page_indexes_(parquet::PageIndexBuilder::Make(schema_->columns.get())),
        workspace_{check(arrow::util::Codec::Create(kFileCompression)),
                   std::clamp(spare_bytes / schema_->row.parts.size(), kLeastDictionaryMemory, kMostDictionaryMemory)} {
    for (const Layout& field : schema_->row.parts) columns_.push_back(ColumnEncoder::of(field));
    check(output_->Write(parquet::kParquetMagic, sizeof parquet::kParquetMagic));
  }

  void add(std::string_view packed_row) override {
    if (row_ends_.size() == kMostRowsInAPage || packed_.size() >= kMostBytesInPages) end_pages(false);
    packed_.put_raw(packed_row);
    row_ends_.push_back(packed_.size());
  }

  void end_group() override {
    end_pages(true);
    with_our_errors([this] {
      parquet::RowGroupMetaDataBuilder& group = *footer_->AppendRowGroup();
      group.set_num_rows(std::exchange(rows_in_group_, 0));
      page_indexes_->AppendRowGroup();
      std::int64_t plain_bytes = 0;
      for (int column = 0; column < std::ssize(columns_); ++column)
        plain_bytes += write_chunk(column, *group.NextColumnChunk());
      group.Finish(plain_bytes);
    });
  }

  void finish() override {
    with_our_errors([this] {
      page_indexes_->Finish();
      const parquet::PageIndexBuilder::WriteResult written = page_indexes_->WriteTo(output_.get());
      footer_->SetIndexLocations(parquet::IndexKind::kColumnIndex, written.column_index_locations);
      footer_->SetIndexLocations(parquet::IndexKind::kOffsetIndex, written.offset_index_locations);
      parquet::WriteFileMetaData(*footer_->Finish(schema_->notes), output_.get());
    });
  }

 private:
  void end_pages(bool ends_group) {
    static constexpr std::array<char, kBytesAfterText> kPadding{};
    packed_.put_raw({kPadding.data(), kPadding.size()});
    rows_.clear();
    for (std::size_t start = 0; const std::size_t end : row_ends_) {
      rows_.emplace_back(packed_.bytes().data() + start, end - start);
      start = end;
    }
    for (const std::unique_ptr<ColumnEncoder>& column : columns_) column->add_page(rows_, ends_group, workspace_);
    for (const std::string_view rest : rows_) require_end(rest);
    rows_in_group_ += std::ssize(rows_);
    packed_.clear();
    row_ends_.clear();
  }

  /// Returns the chunk's size without compression.
  std::int64_t write_chunk(int column, parquet::ColumnChunkMetaDataBuilder& description) {
    EncodedChunk chunk = columns_[static_cast<std::size_t>(column)]->finish_chunk();
    // The index of a single page would only repeat the footer, which matters in a small file.
    const bool is_indexed = chunk.pages.size() > 1;
    const std::unique_ptr<parquet::PageWriter> writer =
        parquet::PageWriter::Open(output_, kFileCompression, &description, -1, static_cast<std::int16_t>(column),
                                  arrow_memory(), false, nullptr, nullptr, schema_->properties->page_checksum_enabled(),
                                  is_indexed ? page_indexes_->GetColumnIndexBuilder(column) : nullptr,
                                  is_indexed ? page_indexes_->GetOffsetIndexBuilder(column) : nullptr);
    std::int64_t plain_bytes = chunk.dictionary ? writer->WriteDictionaryPage(*chunk.dictionary) : 0;
    bool has_plain_pages = false;
    for (const parquet::DataPageV1& page : chunk.pages) {
      plain_bytes += writer->WriteDataPage(page);
      has_plain_pages = has_plain_pages || page.encoding() == parquet::Encoding::PLAIN;
    }
    chunk.statistics.set_is_signed(description.descr()->sort_order() == parquet::SortOrder::SIGNED);
    description.SetStatistics(chunk.statistics);
    writer->Close(chunk.dictionary.has_value(), chunk.dictionary && has_plain_pages);
    return plain_bytes;
  }

  std::shared_ptr<const FlatSchema> schema_;
  std::shared_ptr<arrow::io::OutputStream> output_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::unique_ptr<parquet::PageIndexBuilder> page_indexes_;
  std::vector<std::unique_ptr<ColumnEncoder>> columns_;
  PageWorkspace workspace_;
  std::int64_t rows_in_group_ = 0;

  // These hold the rows of the next pages.
  Encoder packed_;
  std::vector<std::size_t> row_ends_;
  std::vector<std::string_view> rows_;
};

}  // namespace

OpenGroupWriter flat_writers(const Layout& row) {
  const auto is_flat = [](const Layout& field) {
    return (field.kind == Kind::kOptional ? field.parts.front() : field).kind < Kind::kOptional;
  };
  if (!std::ranges::all_of(row.parts, is_flat)) return {};
  return [schema = std::make_shared<const FlatSchema>(row)](std::shared_ptr<arrow::io::OutputStream> output,
                                                            std::size_t spare_bytes) {
    return std::make_unique<FlatWriter>(schema, std::move(output), spare_bytes);
  };
}

}  // namespace millrace::formats
