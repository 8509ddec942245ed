#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/writer.h>
#include <parquet/properties.h>

#include <algorithm>

#include "connectors/parquet/arrow_files.h"
#include "connectors/parquet/packed_rows.h"
#include "connectors/parquet/row_conversion.h"
#include "millrace/formats/parquet_io.h"

namespace millrace {
namespace formats {
namespace {

std::size_t count_columns(const Layout& type) {
  std::size_t count = type.parts.empty() || type.kind == Kind::kMap ? 1 : 0;
  for (const Layout& part : type.parts) count += count_columns(part);
  return count;
}

bool has_durations(const Layout& type) {
  return type.kind == Kind::kDuration || std::ranges::any_of(type.parts, has_durations);
}

class ParquetRecordFile final : public RecordFile {
 public:
  ParquetRecordFile(const Layout& row, const std::shared_ptr<arrow::Schema>& schema, std::unique_ptr<WritableFile> file,
                    std::size_t buffer_bytes)
      : row_(row),
        // Builders double as they grow, and encoding copies once more.
        group_bytes_(std::clamp<std::size_t>(buffer_bytes / 2, KiB(256).bytes, MiB(64).bytes)),
        group_overhead_(kBytesToDescribeAColumn * count_columns(row)),
        output_(output_for_arrow(std::move(file))),
        builder_(check(arrow::MakeBuilder(arrow::struct_(schema->fields())))) {
    parquet::WriterProperties::Builder properties;
    properties.compression(arrow::Compression::SNAPPY)
        ->enable_page_checksum()
        ->max_statistics_size(kLongestStatistic)
        ->disable_write_page_index();
    // To Parquet a duration is an integer, so only Arrow's copy of the schema can give its unit.
    parquet::ArrowWriterProperties::Builder conversion;
    if (has_durations(row)) conversion.store_schema();
    writer_ = check(parquet::arrow::FileWriter::Open(*schema, arrow::default_memory_pool(), output_, properties.build(),
                                                     conversion.build()));
  }

  bool has_room_for(std::size_t record_bytes, std::uint64_t limit) override {
    const auto fits = [&](std::size_t more) {
      // A dictionary's indexes can add a quarter or so to values that are all different.
      return static_cast<std::uint64_t>(check(output_->Tell())) + (groups_ + 2) * group_overhead_ +
                 (pending_bytes_ + more) * 3 / 2 <=
             limit;
    };
    if (fits(record_bytes)) return true;
    // Compression will have made room, but a sliver of a row group is not worth having.
    write_group();
    return fits(std::max<std::size_t>(record_bytes, limit / 16));
  }

  void add(std::string_view record) override {
    pending_bytes_ += record.size();
    unpack(record, row_, *builder_);
    require_end(record);
    if (pending_bytes_ >= group_bytes_) write_group();
  }

  void close() override {
    write_group();
    check(writer_->Close());
    check(output_->Close());
  }

 private:
  static constexpr std::size_t kLongestStatistic = 64;
  static constexpr std::size_t kBytesToDescribeAColumn = 600;

  void write_group() {
    if (builder_->length() == 0) return;
    const std::shared_ptr<arrow::Array> rows = check(builder_->Finish());
    check(writer_->NewRowGroup());
    for (const auto& column : static_cast<const arrow::StructArray&>(*rows).fields())
      check(writer_->WriteColumnChunk(*column));
    pending_bytes_ = 0;
    ++groups_;
  }

  Layout row_;
  std::size_t group_bytes_;
  std::size_t group_overhead_;
  std::shared_ptr<arrow::io::OutputStream> output_;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  std::size_t pending_bytes_ = 0;
  std::size_t groups_ = 0;
};

OpenRecordFile parquet_files_of(const Layout& row) {
  return [row, schema = arrow_schema(row)](std::unique_ptr<WritableFile> file, std::size_t buffer_bytes) {
    return std::make_unique<ParquetRecordFile>(row, schema, std::move(file), buffer_bytes);
  };
}

EarlierRecords adapt_packed_rows(const ValueType& row, detail::MakeRow make_row, std::string_view stored) {
  const auto conversion = std::make_shared<const RowConversion>(row, make_row().get());
  if (stored.empty())
    return {
        .convert = [conversion](std::string_view packed, std::string& out) { conversion->by_position(packed, out); }};
  Decoder in(stored);
  const Layout before = Layout::decode(in);
  if (!can_convert(before, Layout::of(row))) return {.open = parquet_files_of(before)};
  return {.convert = [conversion, before](std::string_view packed, std::string& out) {
    conversion->by_name(before, packed, out);
  }};
}

}  // namespace
}  // namespace formats

void detail::write_as_parquet(const ValueType& row, MakeRow make_row, FileSink& sink) {
  const formats::Layout layout = formats::Layout::of(row);
  Encoder encoded;
  layout.encode(encoded);
  sink.layout = encoded.bytes();
  sink.open = formats::parquet_files_of(layout);
  sink.adapt = [&row, make_row](std::string_view stored) { return formats::adapt_packed_rows(row, make_row, stored); };
}

}  // namespace millrace
