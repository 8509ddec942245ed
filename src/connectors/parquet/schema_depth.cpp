#include "connectors/parquet/schema_depth.h"

#include <arrow/buffer.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "connectors/parquet/arrow_files.h"
#include "millrace/coders/byte_stream.h"

namespace millrace::formats {
namespace {

constexpr std::size_t kDeepestSchema = 1'000;

/// Walks a footer, which is a struct in Thrift's compact protocol. Its schema is a flat list of the tree's nodes in
/// pre-order, each with its number of children. Throws `DecodeError` if the footer is garbled.
class FooterWalker {
 public:
  explicit FooterWalker(std::string_view footer) : in_(footer) {}

  bool is_schema_too_deep() {
    constexpr std::int64_t kSchemaField = 2;
    for (FieldHeader field = next_field({}); field.type != kStop; field = next_field(field)) {
      if (field.id != kSchemaField || field.type != kList) {
        skip_field(field, 0);
      } else if (is_list_too_deep()) {
        return true;
      }
    }
    return false;
  }

 private:
  enum Type : std::uint8_t {
    kStop,
    kTrue,
    kFalse,
    kByte,
    kI16,
    kI32,
    kI64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct
  };

  struct FieldHeader {
    unsigned type = kStop;
    std::int64_t id = 0;
  };

  struct ListHeader {
    unsigned type;
    std::uint64_t size;
  };

  bool is_list_too_deep() {
    std::vector<std::int64_t> children_left;  // It has an entry for each ancestor of the next node.
    for (std::uint64_t nodes = list_header().size; nodes > 0; --nodes) {
      if (!children_left.empty()) --children_left.back();
      children_left.push_back(read_child_count());
      if (children_left.size() > kDeepestSchema) return true;
      while (!children_left.empty() && children_left.back() <= 0) children_left.pop_back();
    }
    return false;
  }

  std::int64_t read_child_count() {
    constexpr std::int64_t kNumChildrenField = 5;
    std::int64_t count = 0;
    for (FieldHeader field = next_field({}); field.type != kStop; field = next_field(field)) {
      if (field.id == kNumChildrenField && field.type == kI32) {
        count = read_integer();
      } else {
        skip_field(field, 0);
      }
    }
    return count;
  }

  /// Thrift keeps only the low 32 bits of an integer's zigzag form.
  std::int64_t read_integer() {
    const std::int64_t zigzag = static_cast<std::uint32_t>(in_.get_varint());
    return zigzag % 2 == 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  }

  FieldHeader next_field(const FieldHeader& previous) {
    const unsigned byte = in_.get_byte();
    const unsigned type = byte & 0xFU;
    const unsigned delta = byte >> 4U;
    if (type == kStop) return {};
    return {type, delta == 0 ? read_integer() : previous.id + delta};
  }

  ListHeader list_header() {
    constexpr unsigned kSizeFollows = 15;
    const unsigned byte = in_.get_byte();
    const unsigned size = byte >> 4U;
    return {byte & 0xFU, size == kSizeFollows ? in_.get_varint() : size};
  }

  /// A field's header holds its value, if that is a boolean.
  void skip_field(const FieldHeader& field, int depth) {
    if (field.type != kTrue && field.type != kFalse) skip_value(field.type, depth);
  }

  void skip_value(unsigned type, int depth) {
    constexpr int kDeepestValue = 64;
    if (depth > kDeepestValue) throw DecodeError("a value is nested too deeply");
    switch (type) {
      case kTrue:
      case kFalse:
      case kByte:
        in_.get_byte();
        break;
      case kI16:
      case kI32:
      case kI64:
        in_.get_varint();
        break;
      case kDouble:
        in_.get_raw(sizeof(double));
        break;
      case kBinary:
        in_.get_sized();
        break;
      case kList:
      case kSet: {
        const ListHeader list = list_header();
        for (std::uint64_t item = 0; item < list.size; ++item) skip_value(list.type, depth + 1);
        break;
      }
      case kStruct:
        for (FieldHeader field = next_field({}); field.type != kStop; field = next_field(field))
          skip_field(field, depth + 1);
        break;
      default:
        throw DecodeError("Parquet's footer has no value of this type");
    }
  }

  Decoder in_;
};

}  // namespace

void check_schema_depth(arrow::io::RandomAccessFile& file) {
  // A file ends with its footer, the footer's size and a magic word. Arrow starts by reading this much of the end too,
  // so a remote file serves both reads with one request.
  constexpr std::int64_t kTrailerBytes = 8;
  constexpr std::int64_t kFirstReadBytes = std::int64_t{64} << 10U;
  const std::int64_t size = check(file.GetSize());
  const auto read_end = [&](std::int64_t bytes) { return check(file.ReadAt(size - bytes, bytes))->ToString(); };
  std::string end = read_end(std::min(size, kFirstReadBytes));
  if (std::ssize(end) < kTrailerBytes || !end.ends_with("PAR1")) return;

  std::int64_t footer_bytes = 0;
  for (std::size_t byte = 4; byte > 0; --byte)
    footer_bytes = footer_bytes * 256 + static_cast<unsigned char>(end[end.size() - kTrailerBytes + byte - 1]);
  const std::int64_t wanted = footer_bytes + kTrailerBytes;
  if (wanted > size) return;
  if (wanted > std::ssize(end)) end = read_end(wanted);
  if (wanted > std::ssize(end)) return;

  try {
    if (!FooterWalker(std::string_view(end).substr(end.size() - static_cast<std::size_t>(wanted))).is_schema_too_deep())
      return;
  } catch (const DecodeError&) {
    return;
  }
  throw std::runtime_error(fmt::format("its schema is nested more than {} deep, which is the limit", kDeepestSchema));
}

}  // namespace millrace::formats
