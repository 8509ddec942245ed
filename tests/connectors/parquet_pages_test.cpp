// The encodings within Parquet's pages, and the packing of rows on their way there.
#include <arrow/util/compression.h>
#include <millrace/formats.h>

#include <random>

#include "connectors/formats/snappy_inflate.h"
#include "connectors/parquet/hybrid_decoder.h"
#include "connectors/parquet/hybrid_encoder.h"
#include "connectors/parquet/packed_rows.h"
#include "connectors/parquet/row_packer.h"
#include "support/pipelines.h"

namespace millrace::test {

struct PackedSample {
  std::string text;
  std::optional<Bytes> bytes{};
  std::int16_t small = 0;
  std::optional<float> single{};
  bool flag = false;
  std::optional<Decimal> price{};
  std::chrono::sys_days day;
  Timestamp time;
  std::chrono::hours span{};
};

namespace {

using Numbers = std::vector<std::uint32_t>;

TEST(HybridRuns, GiveBackNumbersOfEveryWidthInAnySteps) {
  for (std::uint64_t seed = 0; seed < random_cases(128); ++seed) {
    std::mt19937_64 random(seed);
    const auto width = static_cast<unsigned>(1 + (seed % 32));
    Numbers numbers;
    for (std::size_t runs = random() % 1'200; runs > 0; --runs)
      numbers.insert(numbers.end(), random() % 50 == 0 ? random() % 200 : 1,
                     static_cast<std::uint32_t>(random() >> (64 - width)));
    Encoder out;
    formats::put_hybrid(numbers, width, out);

    // With nothing after the bytes, a sanitizer sees any read beyond them.
    const std::vector<char> bytes(out.bytes().begin(), out.bytes().end());
    formats::HybridDecoder in({bytes.data(), bytes.size()}, width);
    Numbers found(numbers.size());
    for (std::span rest(found); !rest.empty();) {
      const std::size_t count = std::min<std::size_t>(rest.size(), random() % 300);
      in.read(rest.first(count));
      rest = rest.subspan(count);
    }
    ASSERT_EQ(found, numbers) << seed;
    Numbers beyond_padding(formats::kPackedGroup);
    EXPECT_THROW(in.read(beyond_padding), DecodeError);
  }
}

/// It has literals and copies of all lengths, and copies that overlap themselves.
std::string repetitive_bytes(std::mt19937_64& random) {
  std::string bytes;
  for (std::size_t parts = random() % 400; parts > 0; --parts) {
    const std::size_t length = 1 + (random() % (random() % 8 == 0 ? 300 : 12));
    const std::size_t distance =
        bytes.empty() ? 0 : random() % std::min<std::size_t>(bytes.size(), 1U << (random() % 14));
    for (std::size_t count = 0; count < length; ++count)
      bytes.push_back(distance == 0 ? static_cast<char>(random()) : bytes[bytes.size() - distance]);
  }
  return bytes;
}

std::optional<std::string> inflated_by_us(const std::vector<std::uint8_t>& block, std::size_t size) {
  std::vector<char> out(size + formats::kSnappySlack);
  try {
    formats::inflate_snappy({reinterpret_cast<const char*>(block.data()), block.size()}, {out.data(), size});
    return std::string(out.data(), size);
  } catch (const DecodeError&) {
    return std::nullopt;
  }
}

TEST(SnappyBlocks, AreInflatedOrRefusedAsByTheLibrary) {
  const std::unique_ptr<arrow::util::Codec> codec = *arrow::util::Codec::Create(arrow::Compression::SNAPPY);
  std::size_t refusals = 0;
  for (std::uint64_t seed = 0; seed < random_cases(200); ++seed) {
    std::mt19937_64 random(seed);
    const std::string bytes = repetitive_bytes(random);
    const auto* const plain = reinterpret_cast<const std::uint8_t*>(bytes.data());
    std::vector<std::uint8_t> block(static_cast<std::size_t>(codec->MaxCompressedLen(std::ssize(bytes), plain)));
    block.resize(static_cast<std::size_t>(*codec->Compress(std::ssize(bytes), plain, std::ssize(block), block.data())));
    ASSERT_EQ(inflated_by_us(block, bytes.size()), bytes) << seed;

    for (int round = 0; round < 20; ++round) {
      std::vector<std::uint8_t> damaged = block;
      damaged[random() % damaged.size()] = static_cast<std::uint8_t>(random());
      std::optional<std::string> expected = std::string(bytes.size(), '\0');
      const arrow::Result<std::int64_t> size = codec->Decompress(std::ssize(damaged), damaged.data(), std::ssize(bytes),
                                                                 reinterpret_cast<std::uint8_t*>(expected->data()));
      if (size.ValueOr(-1) != std::ssize(bytes)) expected.reset();
      ASSERT_EQ(inflated_by_us(damaged, bytes.size()), expected) << seed;
      if (!expected) ++refusals;
    }
  }
  EXPECT_GT(refusals, 500);
}

PackedSample random_sample(std::mt19937_64& random) {
  const auto number = [&random] { return static_cast<Number>(random()) >> (random() % 8 == 0 ? random() % 64 : 40); };
  PackedSample row{.text = std::string(random() % (random() % 20 == 0 ? 10'000 : 40), 'a'),
                   .small = static_cast<std::int16_t>(random()),
                   .flag = random() % 2 == 0,
                   .day = std::chrono::sys_days(std::chrono::days(number())),
                   .time = at(number()),
                   .span = std::chrono::hours(number())};
  if (random() % 4 == 0) row.text.insert(random() % (row.text.size() + 1), random() % 2 == 0 ? "é" : "\xE9");
  if (random() % 4 != 0) row.bytes = Bytes(repetitive_bytes(random).substr(0, random() % 30));
  if (random() % 4 != 0) row.single = static_cast<float>(number());
  if (random() % 4 != 0) row.price = Decimal::from_units(number(), static_cast<int>(random() % 20)) * number();
  return row;
}

TEST(RowPacker, PacksOrRefusesAsTheGeneralWayDoes) {
  const detail::ValueType& type = detail::row_type<PackedSample>();
  const formats::RowPacker packer(type);
  std::size_t refusals = 0;
  for (std::uint64_t seed = 0; seed < random_cases(1'000); ++seed) {
    std::mt19937_64 random(seed);
    const PackedSample row = random_sample(random);
    std::string found;
    try {
      std::string expected;
      formats::pack({}, type, &row, expected);
      packer(&row, found);
      ASSERT_EQ(found, expected) << seed;
    } catch (const formats::BadValue& error) {
      ASSERT_EQ(message_of<std::invalid_argument>([&] { packer(&row, found); }), error.describe("field")) << seed;
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 100);
  EXPECT_LT(refusals, 500);
}

}  // namespace
}  // namespace millrace::test
