// Whatever a producer puts in a KPL aggregate, its records lie within it.
#include <openssl/evp.h>

#include <array>
#include <string>

#include "connectors/aws/sdk.h"
#include "connectors/kinesis/aggregate.h"
#include "fuzz/target.h"

namespace millrace::test {
namespace {

std::string aggregate_of(std::string_view message) {
  std::array<unsigned char, 16> digest{};
  require(EVP_Digest(message.data(), message.size(), digest.data(), nullptr, EVP_md5(), nullptr) == 1);
  return "\xF3\x89\x9A\xC2" + std::string(message) + std::string(digest.begin(), digest.end());
}

bool lies_within(std::string_view part, std::string_view whole) {
  return part.empty() || (part.begin() >= whole.begin() && part.end() <= whole.end());
}

}  // namespace

void fuzz(std::string_view input) {
  static const std::shared_ptr<const void> sdk = aws::hold_sdk();
  static const kinesis::Shard shard{.first_hash_key = "100",
                                    .last_hash_key = "170141183460469231731687303715884105727"};
  static const kinesis::Shard everything{.first_hash_key = "0",
                                         .last_hash_key = "340282366920938463463374607431768211455"};
  const std::string aggregate = aggregate_of(input);
  for (const kinesis::InnerRecord& record : kinesis::unpack_aggregate(aggregate)) {
    for (const std::string_view part : {record.data, record.partition_key, record.explicit_hash_key})
      require(lies_within(part, aggregate));
    require(kinesis::belongs_in(record, everything));
    if (record.explicit_hash_key == "99") require(!kinesis::belongs_in(record, shard));
  }
  require(kinesis::unpack_aggregate(aggregate.substr(0, aggregate.size() - 1)).empty());
}

}  // namespace millrace::test
