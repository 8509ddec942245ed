#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <utility>

#include "connectors/avro/container.h"
#include "connectors/avro/writer.h"
#include "millrace/avro/avro_io.h"

namespace millrace {
namespace avro {
namespace {

/// A sink's layout is this and then its schema. Parquet's sink refuses a layout that starts so, and no layout of that
/// sink does, so neither takes the other's rows from a checkpoint.
constexpr std::string_view kLayoutMark("\0?avro", 6);

std::string random_marker() {
  std::random_device chance;
  std::string marker;
  while (marker.size() < kMarkerBytes) formats::put_fixed(static_cast<std::uint32_t>(chance()), marker);
  return marker;
}

class ContainerFile final : public RecordFile {
 public:
  ContainerFile(std::string schema, AvroCodec codec, std::unique_ptr<WritableFile> file)
      : header_{std::move(schema), codec, random_marker()}, file_(std::move(file)) {
    append(header_.encode());
  }

  bool has_room_for(std::size_t record_bytes, std::uint64_t limit) override {
    const auto fits = [&](std::size_t more) { return written_ + most_compressed_size(rows_.size() + more) <= limit; };
    if (fits(record_bytes)) return true;
    // Compression will have made room, but a sliver of a block is not worth having.
    write_block();
    return fits(std::max<std::size_t>(record_bytes, std::min<std::uint64_t>(limit / 16, kBlockBytes)));
  }

  void add(std::string_view record) override {
    rows_.append(record);
    ++count_;
    // A row may take no bytes at all.
    if (rows_.size() >= kBlockBytes || count_ >= kBlockBytes) write_block();
  }

  void close() override {
    write_block();
    file_->close();
  }

 private:
  /// Java's writer has blocks of about this size. Each file that is open holds one.
  static constexpr std::size_t kBlockBytes = std::size_t{64} << 10U;

  void write_block() {
    if (count_ == 0) return;
    std::string buffer;
    std::string block;
    formats::put_zigzag(static_cast<std::int64_t>(count_), block);
    put_sized(compress_block(header_.codec, rows_, buffer), block);
    append(block.append(header_.marker));
    rows_.clear();
    count_ = 0;
  }

  void append(std::string_view bytes) {
    file_->append(bytes);
    written_ += bytes.size();
  }

  FileHeader header_;
  std::unique_ptr<WritableFile> file_;
  std::uint64_t written_ = 0;
  std::string rows_;
  std::size_t count_ = 0;
};

OpenRecordFile container_files(std::string schema, AvroCodec codec) {
  return [schema = std::move(schema), codec](std::unique_ptr<WritableFile> file, std::size_t) {
    return std::make_unique<ContainerFile>(schema, codec, std::move(file));
  };
}

}  // namespace
}  // namespace avro

std::function<void(const void*, std::string&)> detail::write_as_avro(const ValueType& row, MakeRow make_row,
                                                                     const AvroWriteOptions& options, FileSink& sink) {
  const std::string schema = options.schema.empty() ? derive_avro_schema(row, make_row) : options.schema;
  const auto writer = std::make_shared<const avro::Writer>(std::make_shared<avro::Schema>(schema), row);
  sink.layout = std::string(avro::kLayoutMark) + schema;
  sink.open = avro::container_files(schema, options.codec);
  // Rows that waited under another schema keep it, in a file of their own, and any reader resolves the two.
  sink.adapt = [codec = options.codec](std::string_view layout) -> EarlierRecords {
    if (!layout.starts_with(avro::kLayoutMark)) {
      throw std::runtime_error(
          "the checkpoint has rows that this sink took while it wrote another format. Change the format back until "
          "they are written, as they are by a drain");
    }
    return {.open = avro::container_files(std::string(layout.substr(avro::kLayoutMark.size())), codec)};
  };
  return [writer](const void* value, std::string& out) {
    // With the rest of its block, and however badly it compresses, such a row can still be read back.
    constexpr std::size_t kLargestRow = std::size_t{200} << 20U;
    writer->write(value, out);
    if (out.size() > kLargestRow) throw std::invalid_argument("the row takes more than 200 MiB");
  };
}

}  // namespace millrace
