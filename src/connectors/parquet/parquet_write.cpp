#include <algorithm>

#include "connectors/parquet/arrow_files.h"
#include "connectors/parquet/group_writer.h"
#include "connectors/parquet/row_conversion.h"
#include "connectors/parquet/row_packer.h"
#include "millrace/formats/parquet_io.h"

namespace millrace {
namespace formats {
namespace {

std::size_t count_columns(const Layout& type) {
  std::size_t count = type.parts.empty() || type.kind == Kind::kMap ? 1 : 0;
  for (const Layout& part : type.parts) count += count_columns(part);
  return count;
}

/// Chooses where a file's row groups end.
class ParquetRecordFile final : public RecordFile {
 public:
  ParquetRecordFile(const Layout& row, const OpenGroupWriter& open_writer, std::unique_ptr<WritableFile> file,
                    std::size_t buffer_bytes)
      :  // Builders double as they grow, and encoding copies once more.
        group_bytes_(std::clamp<std::size_t>(buffer_bytes / 2, KiB(256).bytes, MiB(64).bytes)),
        group_overhead_(kBytesToDescribeAColumn * count_columns(row)),
        output_(output_for_arrow(std::move(file))),
        writer_(open_writer(output_, buffer_bytes / 2)) {}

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
    writer_->add(record);
    if (pending_bytes_ >= group_bytes_) write_group();
  }

  void close() override {
    write_group();
    writer_->finish();
    check(output_->Close());
  }

 private:
  static constexpr std::size_t kBytesToDescribeAColumn = 800;

  void write_group() {
    if (pending_bytes_ == 0) return;
    writer_->end_group();
    pending_bytes_ = 0;
    ++groups_;
  }

  std::size_t group_bytes_;
  std::size_t group_overhead_;
  std::shared_ptr<arrow::io::OutputStream> output_;
  std::unique_ptr<GroupWriter> writer_;
  std::size_t pending_bytes_ = 0;  // No packed row is empty, so this is 0 only while the group has no rows.
  std::size_t groups_ = 0;
};

OpenRecordFile parquet_files_of(const Layout& row) {
  OpenGroupWriter open_writer = flat_writers(row);
  if (!open_writer) open_writer = general_writers(row);
  return [row, open_writer](std::unique_ptr<WritableFile> file, std::size_t buffer_bytes) {
    return std::make_unique<ParquetRecordFile>(row, open_writer, std::move(file), buffer_bytes);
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

detail::PackRow detail::write_as_parquet(const ValueType& row, MakeRow make_row, FileSink& sink) {
  const formats::Layout layout = formats::Layout::of(row);
  Encoder encoded;
  layout.encode(encoded);
  sink.layout = encoded.bytes();
  sink.open = formats::parquet_files_of(layout);
  sink.adapt = [&row, make_row](std::string_view stored) { return formats::adapt_packed_rows(row, make_row, stored); };
  return formats::RowPacker(row);
}

}  // namespace millrace
