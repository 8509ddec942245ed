#include "connectors/kinesis/aggregate.h"

#include <absl/numeric/int128.h>
#include <absl/strings/numbers.h>
#include <aws/core/utils/HashingUtils.h>

#include <cstdint>
#include <optional>
#include <string>

#include "millrace/coders/byte_stream.h"

namespace millrace::kinesis {
namespace {

constexpr std::string_view kMagic = "\xF3\x89\x9A\xC2";
constexpr std::size_t kMagicBytes = kMagic.size();
constexpr std::size_t kDigestBytes = 16;

std::string md5(std::string_view bytes) {
  const Aws::Utils::ByteBuffer digest = Aws::Utils::HashingUtils::CalculateMD5(std::string(bytes));
  return {digest.GetUnderlyingData(), digest.GetUnderlyingData() + digest.GetLength()};
}

/// Calls `take(field, number, bytes)` for each varint and sized field of a protobuf message. Throws `DecodeError`.
template <class Take>
void for_each_field(std::string_view message, const Take& take) {
  for (Decoder in(message); in.remaining() > 0;) {
    const std::uint64_t tag = in.get_varint();
    switch (tag & 7U) {
      case 0:
        take(tag >> 3U, in.get_varint(), std::string_view());
        break;
      case 1:
        in.get_raw(8);
        break;
      case 2:
        take(tag >> 3U, 0, in.get_sized());
        break;
      case 5:
        in.get_raw(4);
        break;
      default:
        throw DecodeError("not protobuf");
    }
  }
}

}  // namespace

bool has_aggregate_magic(std::string_view data) { return data.starts_with(kMagic); }

std::string pack_aggregate(std::string_view partition_key, std::span<const std::string_view> records) {
  // A protobuf tag is the field's number, and then three bits that are 0 for a varint and 2 for sized bytes.
  constexpr std::uint8_t kKeyTableTag = (1U << 3U) | 2U;
  constexpr std::uint8_t kRecordTag = (3U << 3U) | 2U;
  constexpr std::uint8_t kKeyIndexTag = 1U << 3U;
  constexpr std::uint8_t kDataTag = (3U << 3U) | 2U;

  Encoder message;
  message.put_byte(kKeyTableTag);
  message.put_sized(partition_key);
  Encoder record;
  for (const std::string_view data : records) {
    record.clear();
    record.put_byte(kKeyIndexTag);
    record.put_varint(0);
    record.put_byte(kDataTag);
    record.put_sized(data);
    message.put_byte(kRecordTag);
    message.put_sized(record.bytes());
  }
  return std::string(kMagic).append(message.bytes()).append(md5(message.bytes()));
}

std::vector<InnerRecord> unpack_aggregate(std::string_view data) {
  if (!has_aggregate_magic(data) || data.size() <= kMagicBytes + kDigestBytes) return {};
  const std::string_view message = data.substr(kMagicBytes, data.size() - kMagicBytes - kDigestBytes);
  if (!data.ends_with(md5(message))) return {};
  try {
    std::vector<std::string_view> keys;
    std::vector<std::string_view> hash_keys;
    std::vector<std::string_view> packed;
    for_each_field(message, [&](std::uint64_t field, std::uint64_t, std::string_view bytes) {
      if (field == 1) keys.push_back(bytes);
      if (field == 2) hash_keys.push_back(bytes);
      if (field == 3) packed.push_back(bytes);
    });
    std::vector<InnerRecord> records;
    for (const std::string_view each : packed) {
      InnerRecord& record = records.emplace_back();
      for_each_field(each, [&](std::uint64_t field, std::uint64_t index, std::string_view bytes) {
        if (field == 1 && index < keys.size()) record.partition_key = keys[index];
        if (field == 2 && index < hash_keys.size()) record.explicit_hash_key = hash_keys[index];
        if (field == 3) record.data = bytes;
      });
    }
    return records;
  } catch (const DecodeError&) {
    return {};
  }
}

bool belongs_in(const InnerRecord& record, const Shard& shard) {
  absl::uint128 hash = 0;
  if (!absl::SimpleAtoi(record.explicit_hash_key, &hash)) {
    hash = 0;
    for (const char byte : md5(record.partition_key)) hash = (hash << 8) | static_cast<unsigned char>(byte);
  }
  absl::uint128 first = 0;
  absl::uint128 last = 0;
  const bool has_range = absl::SimpleAtoi(shard.first_hash_key, &first) && absl::SimpleAtoi(shard.last_hash_key, &last);
  return !has_range || (first <= hash && hash <= last);
}

}  // namespace millrace::kinesis
