#include "connectors/avro/codecs.h"

#include <fmt/format.h>
#include <libdeflate.h>
#include <snappy.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "connectors/formats/binary_bytes.h"
#include "connectors/formats/snappy_inflate.h"
#include "millrace/coders/byte_stream.h"

namespace millrace::avro {
namespace {

using formats::BadValue;

/// These are in the order of `AvroCodec`.
constexpr std::array<std::string_view, 4> kCodecNames{"null", "deflate", "snappy", "zstandard"};

[[noreturn]] void throw_not_compressed(AvroCodec codec) {
  throw BadValue(fmt::format("it is not valid {} data", codec_name(codec)));
}

void require_block_size(std::size_t bytes) {
  if (bytes > kLargestBlock) throw BadValue("it inflates to more than 256 MiB");
}

/// Makes room after the first `filled` bytes. The buffer never shrinks, which spares clearing it for each block.
void make_room_after(std::size_t filled, std::string& buffer) {
  require_block_size(filled);
  constexpr std::size_t kFirstSize = std::size_t{128} << 10U;
  if (filled == buffer.size()) buffer.resize(std::clamp(2 * filled, kFirstSize, kLargestBlock + 1));
}

/// A block of Snappy ends with the CRC-32 of its rows, big-endian.
std::uint32_t stored_checksum(std::string_view rows) {
  return __builtin_bswap32(libdeflate_crc32(0, rows.data(), rows.size()));
}

std::string_view inflate_checked_snappy(std::string_view stored, std::string& buffer) {
  const std::string_view data = stored.substr(0, stored.size() - std::min(stored.size(), sizeof(std::uint32_t)));
  std::size_t size = 0;
  try {
    size = formats::snappy_inflated_size(data);
    require_block_size(size);
    if (buffer.size() < size + formats::kSnappySlack) buffer.resize(size + formats::kSnappySlack);
    formats::inflate_snappy(data, {buffer.data(), size});
  } catch (const DecodeError&) {
    throw_not_compressed(AvroCodec::kSnappy);
  }
  const std::string_view rows(buffer.data(), size);
  if (formats::BinaryInput(stored.substr(data.size())).fixed<std::uint32_t>() != stored_checksum(rows))
    throw BadValue("its checksum is wrong");
  return rows;
}

/// Some writers leave part of zlib's trailer after the data, so bytes may be left over.
std::string_view inflate_deflate(std::string_view stored, std::string& buffer) {
  thread_local const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> context(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!context) throw std::bad_alloc();
  for (make_room_after(0, buffer);; make_room_after(buffer.size(), buffer)) {
    std::size_t size = 0;
    const libdeflate_result result =
        libdeflate_deflate_decompress(context.get(), stored.data(), stored.size(), buffer.data(), buffer.size(), &size);
    if (result == LIBDEFLATE_SUCCESS) return {buffer.data(), size};
    if (result != LIBDEFLATE_INSUFFICIENT_SPACE) throw_not_compressed(AvroCodec::kDeflate);
  }
}

/// Java's writer does not record a block's size. Trying again with more room is quicker than reading it as a stream.
std::string_view inflate_zstandard(std::string_view stored, std::string& buffer) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  for (make_room_after(0, buffer);; make_room_after(buffer.size(), buffer)) {
    const std::size_t size =
        ZSTD_decompressDCtx(context.get(), buffer.data(), buffer.size(), stored.data(), stored.size());
    if (ZSTD_isError(size) == 0) return {buffer.data(), size};
    if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall) throw_not_compressed(AvroCodec::kZstandard);
  }
}

std::size_t compress_deflate(std::string_view rows, std::string& buffer) {
  constexpr int kUsualLevel = 6;
  thread_local const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> context(
      libdeflate_alloc_compressor(kUsualLevel), libdeflate_free_compressor);
  if (!context) throw std::bad_alloc();
  const std::size_t size =
      libdeflate_deflate_compress(context.get(), rows.data(), rows.size(), buffer.data(), buffer.size());
  if (size == 0) throw std::logic_error("deflate had too little room");
  return size;
}

/// The frame has a checksum, since the container has none.
std::size_t compress_zstandard(std::string_view rows, std::string& buffer) {
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  const std::size_t size = ZSTD_compress2(context.get(), buffer.data(), buffer.size(), rows.data(), rows.size());
  if (ZSTD_isError(size) != 0) throw std::runtime_error(fmt::format("zstandard failed: {}", ZSTD_getErrorName(size)));
  return size;
}

}  // namespace

std::string_view codec_name(AvroCodec codec) { return kCodecNames.at(static_cast<std::size_t>(codec)); }

AvroCodec codec_named(std::string_view name) {
  const auto* const found = std::ranges::find(kCodecNames, name);
  if (found == kCodecNames.end())
    throw BadValue::of(name, "is its codec, and only null, deflate, snappy and zstandard can be read");
  return static_cast<AvroCodec>(found - kCodecNames.begin());
}

std::string_view compress_block(AvroCodec codec, std::string_view rows, std::string& buffer) {
  if (codec == AvroCodec::kNone) return rows;
  buffer.resize(most_compressed_size(rows.size()));
  if (codec == AvroCodec::kDeflate) return {buffer.data(), compress_deflate(rows, buffer)};
  if (codec == AvroCodec::kZstandard) return {buffer.data(), compress_zstandard(rows, buffer)};
  std::size_t size = 0;
  snappy::RawCompress(rows.data(), rows.size(), buffer.data(), &size);
  buffer.resize(size);
  formats::put_fixed(stored_checksum(rows), buffer);
  return buffer;
}

std::string_view inflate_block(AvroCodec codec, std::string_view stored, std::string& buffer) {
  if (codec == AvroCodec::kNone) return stored;
  if (codec == AvroCodec::kDeflate) return inflate_deflate(stored, buffer);
  return codec == AvroCodec::kSnappy ? inflate_checked_snappy(stored, buffer) : inflate_zstandard(stored, buffer);
}

}  // namespace millrace::avro
