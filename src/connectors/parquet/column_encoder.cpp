#include "connectors/parquet/column_encoder.h"

#include <arrow/buffer.h>

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "connectors/parquet/arrow_files.h"
#include "connectors/parquet/packed_rows.h"
#include "connectors/parquet/value_dictionary.h"
#include "connectors/parquet/value_statistics.h"

namespace millrace::formats {
namespace {

/// Once a chunk's dictionary is larger than this or than its share of memory, the rest of its pages are plain.
constexpr std::size_t kLargestDictionary = MiB(2).bytes;

/// `take_one(row)` takes a value off the front of a packed row.
template <class TakeOne>
class TypedColumnEncoder final : public ColumnEncoder {
 public:
  TypedColumnEncoder(bool is_optional, TakeOne take_one) : is_optional_(is_optional), take_one_(take_one) {}

  void add_page(std::span<std::string_view> rows, bool ends_chunk, PageWorkspace& workspace) override {
    workspace.values.resize(std::max(workspace.values.size(), rows.size()));
    workspace.numbers.resize(std::max(workspace.numbers.size(), rows.size()));
    workspace.page.clear();
    const std::span<Value> values = take_values(rows, workspace);
    const std::span<std::uint32_t> indexes = std::span(workspace.numbers).first(values.size());
    const bool has_indexes = find_indexes(values, indexes, ends_chunk);
    if (has_indexes) {
      const auto width = std::max(1U, static_cast<unsigned>(std::bit_width(chunk_.dictionary.size() - 1)));
      workspace.page.put_byte(static_cast<std::uint8_t>(width));
      put_hybrid(indexes, width, workspace.page);
    } else {
      put_plain<Value>(values, workspace.page);
    }

    const ValueStatistics<Value> statistics(has_indexes ? without_repeats(values, indexes) : values,
                                            rows.size() - values.size());
    chunk_.statistics.add(statistics);
    if (chunk_.dictionary.plain().size() > kLargestDictionary ||
        chunk_.dictionary.memory() > workspace.dictionary_memory) {
      chunk_.dictionary.close();
      chunk_.has_given_up_dictionary = true;
    }
    chunk_.pages.emplace_back(compress(workspace), static_cast<std::int32_t>(rows.size()),
                              has_indexes ? parquet::Encoding::RLE_DICTIONARY : parquet::Encoding::PLAIN,
                              parquet::Encoding::RLE, parquet::Encoding::RLE, workspace.page.size(),
                              statistics.encode(rows.size()), chunk_.rows);
    chunk_.rows += rows.size();
  }

  EncodedChunk finish_chunk() override {
    Chunk chunk = std::exchange(chunk_, {});
    EncodedChunk encoded{.pages = std::move(chunk.pages), .statistics = chunk.statistics.encode(chunk.rows)};
    if (chunk.dictionary.size() > 0) {
      encoded.dictionary.emplace(arrow::Buffer::FromString(std::string(chunk.dictionary.plain())),
                                 static_cast<std::int32_t>(chunk.dictionary.size()), parquet::Encoding::PLAIN);
    }
    return encoded;
  }

 private:
  using Value = std::invoke_result_t<TakeOne, std::string_view&>;

  struct Chunk {
    std::size_t rows = 0;
    std::vector<parquet::DataPageV1> pages{};
    ValueStatistics<Value> statistics{};
    ValueDictionary<Value> dictionary{};
    bool has_given_up_dictionary = std::is_same_v<Value, Flag>;
  };

  /// Starts the page with the definition levels, and returns the values that are not null.
  std::span<Value> take_values(std::span<std::string_view> rows, PageWorkspace& workspace) const {
    static_assert(sizeof(Value) <= sizeof(Wide));
    const TakeOne take_one = take_one_;
    auto* const values = reinterpret_cast<Value*>(workspace.values.data());
    std::size_t count = 0;
    if (!is_optional_) {
      for (std::string_view& row : rows) ::new (values + count++) Value(take_one(row));
      return {values, count};
    }
    const std::span<std::uint32_t> levels = std::span(workspace.numbers).first(rows.size());
    for (std::size_t row = 0; row < rows.size(); ++row) {
      levels[row] = take<char>(rows[row]) != 0 ? 1 : 0;
      if (levels[row] != 0) ::new (values + count++) Value(take_one(rows[row]));
    }
    Encoder runs;
    put_hybrid(levels, 1, runs);
    const auto size = static_cast<std::uint32_t>(runs.size());
    put_plain(std::span(&size, 1), workspace.page);
    workspace.page.put_raw(runs.bytes());
    return {values, count};
  }

  /// Returns false if the page is better off plain.
  bool find_indexes(std::span<const Value> values, std::span<std::uint32_t> indexes, bool ends_chunk) {
    ValueDictionary<Value>& dictionary = chunk_.dictionary;
    if (chunk_.has_given_up_dictionary || values.empty()) return false;
    const bool is_first = dictionary.size() == 0;
    dictionary.find_or_add(values, indexes);
    // A few repeats in the first page foretell many in a long chunk.
    const std::size_t most_that_pay = ends_chunk ? values.size() / 2 : values.size() - (values.size() / 32);
    if (is_first && dictionary.size() > most_that_pay) {
      dictionary = {};
      chunk_.has_given_up_dictionary = true;
      return false;
    }
    return true;
  }

  /// Texts are slow to compare, so only the first of each is kept. Numbers are left as they are.
  std::span<Value> without_repeats(std::span<Value> values, std::span<const std::uint32_t> indexes) const {
    if (!kIsText<Value>) return values;
    std::vector<std::uint8_t> is_new(chunk_.dictionary.size(), 1);
    std::size_t count = 0;
    for (std::size_t at = 0; at < values.size(); ++at) {
      values[count] = values[at];
      count += std::exchange(is_new[indexes[at]], 0);
    }
    return values.first(count);
  }

  static std::shared_ptr<arrow::Buffer> compress(PageWorkspace& workspace) {
    const auto* const page = reinterpret_cast<const std::uint8_t*>(workspace.page.bytes().data());
    const auto size = static_cast<std::int64_t>(workspace.page.size());
    std::vector<std::uint8_t>& room = workspace.compressed;
    room.resize(std::max(room.size(), static_cast<std::size_t>(workspace.codec->MaxCompressedLen(size, page))));
    const std::int64_t used = check(workspace.codec->Compress(size, page, std::ssize(room), room.data()));
    return arrow::Buffer::FromVector(std::vector(room.begin(), room.begin() + used));
  }

  bool is_optional_;
  TakeOne take_one_;
  Chunk chunk_;
};

template <class TakeOne>
std::unique_ptr<ColumnEncoder> encoder_that_takes(bool is_optional, TakeOne take_one) {
  return std::make_unique<TypedColumnEncoder<TakeOne>>(is_optional, take_one);
}

template <class Packed, class Value = Packed>
std::unique_ptr<ColumnEncoder> number_encoder(bool is_optional) {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): a byte is a number here.
  return encoder_that_takes(is_optional, [](std::string_view& row) { return static_cast<Value>(take<Packed>(row)); });
}

/// Parquet has no integers of fewer than 4 bytes.
template <class Byte, class Short, class Int, class Long>
std::unique_ptr<ColumnEncoder> integer_encoder(bool is_optional, std::size_t size) {
  if (size == sizeof(Byte)) return number_encoder<Byte, Int>(is_optional);
  if (size == sizeof(Short)) return number_encoder<Short, Int>(is_optional);
  if (size == sizeof(Int)) return number_encoder<Int>(is_optional);
  return number_encoder<Long>(is_optional);
}

}  // namespace

std::unique_ptr<ColumnEncoder> ColumnEncoder::of(const Layout& field) {
  const bool is_optional = field.kind == Kind::kOptional;
  const Layout& type = is_optional ? field.parts.front() : field;
  switch (type.kind) {
    case Kind::kBool:
      return encoder_that_takes(is_optional,
                                [](std::string_view& row) { return static_cast<Flag>(take<char>(row) != 0); });
    case Kind::kSigned:
      return integer_encoder<std::int8_t, std::int16_t, std::int32_t, std::int64_t>(is_optional, type.size);
    case Kind::kUnsigned:
      return integer_encoder<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>(is_optional, type.size);
    case Kind::kFloat:
      return type.size == sizeof(float) ? number_encoder<float>(is_optional) : number_encoder<double>(is_optional);
    case Kind::kDecimal:
      return number_encoder<Wide>(is_optional);
    case Kind::kDate:
      return number_encoder<std::int64_t, std::int32_t>(is_optional);
    case Kind::kTime:
    case Kind::kDuration:
      return encoder_that_takes(is_optional, [tick = type.unit, unit = column_tick(type)](std::string_view& row) {
        return in_unit(take<std::int64_t>(row), tick, unit);
      });
    default:
      return encoder_that_takes(is_optional,
                                [](std::string_view& row) { return take_bytes(row, take<std::uint32_t>(row)); });
  }
}

}  // namespace millrace::formats
