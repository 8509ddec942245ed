#include "fs/codec.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>
#include <stdexcept>

namespace millrace::detail {
namespace {

class Gzip : public Codec {
 public:
  Gzip() = default;
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;

 protected:
  static constexpr int kWindowWithGzipHeader = MAX_WBITS + 16;

  /// Returns whether a member ended.
  bool run(int (*function)(z_streamp, int), int flush, std::string_view& input, std::span<char>& output) {
    constexpr std::size_t kMostAtOnce = std::size_t{1} << 30U;
    const std::size_t offered = std::min(input.size(), kMostAtOnce);
    const std::size_t room = std::min(output.size(), kMostAtOnce);
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(offered);
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(room);
    const int status = function(&stream_, flush);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      throw std::runtime_error(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    input.remove_prefix(offered - stream_.avail_in);
    output = output.subspan(room - stream_.avail_out);
    return status == Z_STREAM_END;
  }

  z_stream* stream() { return &stream_; }

 private:
  z_stream stream_{};
};

class GzipCompressor final : public Gzip {
 public:
  GzipCompressor() {
    constexpr int kDefaultMemoryLevel = 8;
    if (deflateInit2(stream(), Z_DEFAULT_COMPRESSION, Z_DEFLATED, kWindowWithGzipHeader, kDefaultMemoryLevel,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~GzipCompressor() override { deflateEnd(stream()); }

  bool step(std::string_view& input, std::span<char>& output, bool is_last) override {
    return run(deflate, is_last ? Z_FINISH : Z_NO_FLUSH, input, output);
  }
};

class GzipDecompressor final : public Gzip {
 public:
  GzipDecompressor() {
    if (inflateInit2(stream(), kWindowWithGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecompressor() override { inflateEnd(stream()); }

  /// Zlib judges a header by its first two bytes.
  bool accepts(std::string_view head) {
    Bytef nothing = 0;
    stream()->next_in = reinterpret_cast<const Bytef*>(head.data());
    stream()->avail_in = 2;
    stream()->next_out = &nothing;
    const bool is_accepted = head.size() >= 2 && inflate(stream(), Z_NO_FLUSH) == Z_OK;
    stream()->next_out = nullptr;
    return is_accepted;
  }

  bool step(std::string_view& input, std::span<char>& output, bool) override {
    if (between_members_) {
      // This skips padding, which gzip allows.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) return true;
      inflateReset(stream());
    }
    between_members_ = run(inflate, Z_NO_FLUSH, input, output);
    return between_members_;
  }

 private:
  bool between_members_ = false;
};

/// Returns whether a frame ended.
template <class Function>
bool run_zstd(const Function& function, std::string_view& input, std::span<char>& output) {
  ZSTD_inBuffer in{input.data(), input.size(), 0};
  ZSTD_outBuffer out{output.data(), output.size(), 0};
  const std::size_t status = function(&out, &in);
  if (ZSTD_isError(status) != 0) throw std::runtime_error(ZSTD_getErrorName(status));
  input.remove_prefix(in.pos);
  output = output.subspan(out.pos);
  return status == 0;
}

class ZstdCompressor final : public Codec {
 public:
  ZstdCompressor() {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  bool step(std::string_view& input, std::span<char>& output, bool is_last) override {
    const auto compress = [&](ZSTD_outBuffer* out, ZSTD_inBuffer* in) {
      return ZSTD_compressStream2(context_.get(), out, in, is_last ? ZSTD_e_end : ZSTD_e_continue);
    };
    return run_zstd(compress, input, output);
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

class ZstdDecompressor final : public Codec {
 public:
  ZstdDecompressor() {
    if (!context_) throw std::bad_alloc();
    // A window takes memory only as data fills it.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, ZSTD_dParam_getBounds(ZSTD_d_windowLogMax).upperBound);
  }

  bool step(std::string_view& input, std::span<char>& output, bool) override {
    if (between_frames_ && input.empty()) return true;
    const auto decompress = [&](ZSTD_outBuffer* out, ZSTD_inBuffer* in) {
      return ZSTD_decompressStream(context_.get(), out, in);
    };
    between_frames_ = run_zstd(decompress, input, output);
    return between_frames_;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool between_frames_ = false;
};

}  // namespace

Compression codec_that_accepts(std::string_view head) {
  if (ZSTD_getFrameContentSize(head.data(), head.size()) != ZSTD_CONTENTSIZE_ERROR) return Compression::kZstd;
  return GzipDecompressor().accepts(head) ? Compression::kGzip : Compression::kNone;
}

std::unique_ptr<Codec> make_compressor(Compression compression) {
  if (compression == Compression::kGzip) return std::make_unique<GzipCompressor>();
  return std::make_unique<ZstdCompressor>();
}

std::unique_ptr<Codec> make_decompressor(Compression compression) {
  if (compression == Compression::kGzip) return std::make_unique<GzipDecompressor>();
  return std::make_unique<ZstdDecompressor>();
}

}  // namespace millrace::detail
