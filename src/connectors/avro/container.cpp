#include "connectors/avro/container.h"

#include <algorithm>
#include <cstring>

#include "connectors/avro/scalars.h"

namespace millrace::avro {
namespace {

constexpr std::string_view kMagic("Obj\x01");
constexpr std::string_view kSchemaKey = "avro.schema";
constexpr std::string_view kCodecKey = "avro.codec";

constexpr std::size_t kReadBytes = std::size_t{128} << 10U;

/// Calls `visit` with each key and value of a header, and returns its marker.
template <class Visit>
std::string_view walk_header(Input& in, const Visit& visit) {
  in.take(kMagic.size());
  while (std::uint64_t count = in.item_count({.type = Node::Type::kMap})) {
    for (; count > 0; --count) {
      const std::string_view key = in.sized();
      visit(key, in.sized());
    }
  }
  return in.take(kMarkerBytes);
}

bool has_whole_header(std::string_view bytes) {
  try {
    Input in(bytes);
    walk_header(in, [](std::string_view, std::string_view) {});
    return true;
  } catch (const BadValue&) {
    return false;
  }
}

}  // namespace

FileHeader FileHeader::decode(Input& in) {
  FileHeader header;
  header.marker = walk_header(in, [&](std::string_view key, std::string_view value) {
    if (key == kSchemaKey) header.schema = value;
    if (key == kCodecKey) header.codec = codec_named(value);
  });
  if (header.schema.empty()) throw BadValue("its header has no schema");
  return header;
}

std::string FileHeader::encode() const {
  std::string bytes(kMagic);
  formats::put_zigzag(2, bytes);
  for (const std::string_view text : {kSchemaKey, std::string_view(schema), kCodecKey, codec_name(codec)})
    put_sized(text, bytes);
  bytes.push_back(0);
  return bytes + marker;
}

BlockStream::BlockStream(const FileInfo& file, std::int64_t position)
    : stream_(open_stored(file, static_cast<std::uint64_t>(position))), position_(position) {}

FileHeader BlockStream::read_header() {
  constexpr std::size_t kLargestHeader = std::size_t{16} << 20U;
  if (!peek(kMagic.size()).starts_with(kMagic)) throw BadValue("it is not an Avro container file");
  // A header does not give its size, so more is read until it is whole.
  for (std::size_t wanted = 256; !has_whole_header(peek(wanted)); wanted *= 2) {
    if (peek(wanted).size() < wanted) throw BadValue("its header is damaged or cut short");
    if (wanted >= kLargestHeader) throw BadValue("its header is damaged, or larger than 16 MiB");
  }
  Input in(peek(0));
  FileHeader header = FileHeader::decode(in);
  skip(peek(0).size() - in.remaining());
  return header;
}

BlockStream::Block BlockStream::read_block(std::string_view marker) {
  // No block is shorter than this, so a pipe is not asked for more than has been sent.
  const std::string_view start = peek(2 + kMarkerBytes);
  Input in(start);
  const std::int64_t rows = in.zigzag();
  const auto data_size = static_cast<std::size_t>(in.zigzag());
  if (rows < 0 || rows > INT32_MAX || data_size > kLargestBlock)
    throw BadValue("the block is damaged, or larger than 256 MiB");
  const std::size_t size = (start.size() - in.remaining()) + data_size + kMarkerBytes;
  const std::string_view bytes = peek(size).substr(0, size);
  if (bytes.size() < size) throw BadValue("the file ends within the block");
  if (!bytes.ends_with(marker)) throw BadValue("the block does not end with the file's sync marker");
  skip(size);
  return {rows, bytes};
}

bool BlockStream::skip_past_marker(std::string_view marker, std::int64_t limit) {
  while (position_ < limit) {
    const std::string_view bytes = peek(kMarkerBytes);
    if (bytes.size() < kMarkerBytes) {
      skip(bytes.size());
      return false;
    }
    const std::size_t found = bytes.find(marker);
    skip(std::min(found, bytes.size() - kMarkerBytes + 1));
    if (found != std::string_view::npos && position_ < limit) {
      skip(kMarkerBytes);
      return true;
    }
  }
  return false;
}

std::string_view BlockStream::peek(std::size_t bytes) {
  while (end_ - begin_ < bytes) {
    if (begin_ > 0) {
      std::memmove(buffer_.data(), &buffer_[begin_], end_ - begin_);
      end_ -= begin_;
      begin_ = 0;
    }
    // The buffer grows with what has been read, and not with what a damaged size asks for.
    if (end_ == buffer_.size()) buffer_.resize(std::max(kReadBytes, std::min(2 * end_, bytes)));
    const std::size_t count = stream_->read(std::span(buffer_).subspan(end_));
    if (count == 0) break;
    end_ += count;
  }
  return {buffer_.data() + begin_, end_ - begin_};
}

void BlockStream::skip(std::size_t bytes) {
  begin_ += bytes;
  position_ += static_cast<std::int64_t>(bytes);
}

}  // namespace millrace::avro
