// A block is the size of its output as a varint, and then elements. An element is a literal, which holds bytes, or a
// copy of earlier output. It starts with a tag, whose two low bits say which: 0 for a literal, and 1, 2 or 3 for a copy
// whose distance takes 1, 2 or 4 more bytes.
#include "connectors/formats/snappy_inflate.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "millrace/coders/byte_stream.h"

namespace millrace::formats {
namespace {

/// A literal's tag holds its length up to this, and otherwise says how many bytes after it do.
constexpr std::size_t kLongestShortLiteral = 60;

/// No copy is longer than this.
constexpr std::size_t kLongestCopy = 64;
static_assert(kLongestCopy <= kSnappySlack);

struct SnappyTag {
  std::uint32_t distance_mask = 0;  ///< Picks the distance's low part out of the four bytes after the tag.
  std::uint16_t distance_high = 0;
  std::uint8_t length = 0;
  std::uint8_t distance_bytes = 0;
};

constexpr auto kSnappyTags = [] {
  std::array<SnappyTag, 256> tags{};
  for (unsigned tag = 0; tag < tags.size(); ++tag) {
    const auto length = static_cast<std::uint8_t>((tag >> 2U) + 1);
    const std::array<SnappyTag, 4> kinds{SnappyTag{0, 0, length, 0},
                                         SnappyTag{0xFF, static_cast<std::uint16_t>((tag >> 5U) << 8U),
                                                   static_cast<std::uint8_t>(((tag >> 2U) & 7U) + 4), 1},
                                         SnappyTag{0xFFFF, 0, length, 2}, SnappyTag{0xFFFF'FFFF, 0, length, 4}};
    tags[tag] = kinds[tag & 3U];
  }
  return tags;
}();

/// The source may overlap the bytes that are written.
template <std::size_t Size>
void move_bytes(char* to, const char* from) {
  std::array<char, Size> bytes;  // NOLINT(*-member-init): the next line sets it.
  std::memcpy(bytes.data(), from, Size);
  std::memcpy(to, bytes.data(), Size);
}

class SnappyInflater {
 public:
  SnappyInflater(std::string_view elements, std::span<char> out) : in_(elements), out_(out) {}

  void inflate() {
    while (!in_.empty()) {
      take_usual_elements();
      if (!in_.empty()) take_any_element();
    }
    if (size_ != out_.size()) Decoder::fail("a Snappy block ends too soon");
  }

 private:
  /// Literals and copies come in no order that can be predicted, so both take the same path, and each moves a fixed
  /// number of bytes. It stops at any other element, and where that would go beyond the input or the slack.
  void take_usual_elements() {
    constexpr std::size_t kStep = 32;
    if (in_.size() <= kLongestCopy + 1) return;
    const char* in = in_.data();
    const char* const last_in = in + in_.size() - kLongestCopy - 1;
    char* const start = out_.data();
    const std::size_t capacity = out_.size();
    std::size_t size = size_;
    while (in < last_in && size < capacity) {
      const auto code = static_cast<std::uint8_t>(*in);
      const SnappyTag& tag = kSnappyTags[code];
      std::uint32_t after_tag = 0;
      std::memcpy(&after_tag, in + 1, sizeof after_tag);
      const std::size_t distance = (after_tag & tag.distance_mask) + std::size_t{tag.distance_high};
      const std::size_t length = tag.length;
      const std::size_t kind = code & 3U;
      const auto is_copy = static_cast<std::size_t>(kind != 0);
      if (distance > size || distance < length * is_copy || length > kLongestShortLiteral || kind == 3) break;

      const std::array<const char*, 2> sources{in + 1, start + (size - distance)};
      const char* const from = sources[is_copy];
      // The next element waits for this sum, and the table would add a load to that wait.
      in += 1 + kind + (((code >> 2U) + 1U) & (is_copy - 1));
      move_bytes<kStep>(start + size, from);
      if (length > kStep) move_bytes<kStep>(start + size + kStep, from + kStep);
      size += length;
    }
    if (size > capacity) Decoder::fail("a Snappy block is longer than it says");
    in_.remove_prefix(static_cast<std::size_t>(in - in_.data()));
    size_ = size;
  }

  void take_any_element() {
    Decoder in(in_);
    const auto get_number = [&in](std::size_t width) {
      std::size_t number = 0;
      for (std::size_t byte = 0; byte < width; ++byte) number |= std::size_t{in.get_byte()} << (8 * byte);
      return number;
    };
    const SnappyTag& tag = kSnappyTags[in.get_byte()];
    const bool is_copy = tag.distance_mask != 0;
    std::size_t length = tag.length;
    if (!is_copy && length > kLongestShortLiteral) length = get_number(length - kLongestShortLiteral) + 1;
    if (length > out_.size() - size_) Decoder::fail("a Snappy block is longer than it says");
    if (is_copy) {
      copy_earlier(get_number(tag.distance_bytes) + tag.distance_high, length);
    } else {
      std::ranges::copy(in.get_raw(length), out_.data() + size_);
    }
    size_ += length;
    in_ = in.get_raw(in.remaining());
  }

  /// A copy that is longer than its distance repeats its own output, of which each step doubles what can be used.
  void copy_earlier(std::size_t distance, std::size_t length) {
    if (distance == 0 || distance > size_) Decoder::fail("a Snappy block copies from outside itself");
    constexpr std::size_t kStep = 16;
    char* const to = out_.data() + size_;
    std::size_t done = 0;
    for (; done < length && distance < kStep; done += distance, distance *= 2)
      move_bytes<kStep>(to + done, to + done - distance);
    for (; done < length; done += kStep) move_bytes<kStep>(to + done, to + done - distance);
  }

  std::string_view in_;
  std::span<char> out_;
  std::size_t size_ = 0;  // This much of the output is written.
};

}  // namespace

std::size_t snappy_inflated_size(std::string_view block) {
  const std::uint64_t size = Decoder(block).get_varint();
  if (size / kLongestCopy > block.size()) Decoder::fail("a Snappy block is shorter than it says");
  return size;
}

void inflate_snappy(std::string_view block, std::span<char> out) {
  Decoder in(block);
  if (in.get_varint() != out.size()) Decoder::fail("a Snappy block is not of the expected size");
  SnappyInflater(in.get_raw(in.remaining()), out).inflate();
}

}  // namespace millrace::formats
