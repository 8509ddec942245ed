#include "connectors/parquet/value_decoder.h"

#include <simdutf.h>

#include <algorithm>
#include <new>

#include "connectors/parquet/arrow_files.h"
#include "millrace/stage/short_string.h"

namespace millrace::formats {
namespace {

/// Returns the bytes that are left.
std::string_view take_plain_texts(std::string_view bytes, std::span<std::string_view> texts) {
  Decoder in(bytes);
  for (std::string_view& text : texts) text = get_with_length(in);
  return in.get_raw(in.remaining());
}

}  // namespace

void ValueDecoder::read_dictionary(const parquet::DictionaryPage& page) {
  using parquet::Encoding;
  const bool is_plain = page.encoding() == Encoding::PLAIN || page.encoding() == Encoding::PLAIN_DICTIONARY;
  if (dictionary_ || !is_plain || column_.physical_type() == parquet::Type::BOOLEAN) leave_to_general_reader();
  const std::string_view bytes = bytes_of(page);
  dictionary_size_ = static_cast<std::size_t>(page.num_values());
  const std::size_t least_size = conversion_.is_text() ? sizeof(std::uint32_t) : conversion_.stored_size;
  if (dictionary_size_ > bytes.size() / least_size) leave_to_general_reader();
  const auto allocate = [this](std::size_t size) {
    return check(arrow::AllocateBuffer(static_cast<std::int64_t>(size), pool_));
  };
  dictionary_ = allocate(dictionary_size_ * conversion_.cell_size);

  if (!conversion_.is_text()) {
    const std::string_view stored = bytes.substr(0, dictionary_size_ * conversion_.stored_size);
    if (conversion_.convert) {
      conversion_.convert(stored, dictionary_->mutable_data());
    } else {
      std::ranges::copy(stored, dictionary_->mutable_data_as<char>());
    }
    return;
  }

  // With the padding, even the last entry can be copied as a short text.
  dictionary_text_ = allocate(bytes.size() + stage::kShortStringBytes);
  char* const copy = dictionary_text_->mutable_data_as<char>();
  std::fill_n(std::ranges::copy(bytes, copy).out, stage::kShortStringBytes, '\0');
  const std::span texts(dictionary_->mutable_data_as<std::string_view>(), dictionary_size_);
  take_plain_texts({copy, bytes.size()}, texts);
  check_texts(texts);
  for (const std::string_view text : texts) longest_in_dictionary_ = std::max(longest_in_dictionary_, text.size());
}

void ValueDecoder::start_page(const parquet::DataPage& page, std::string_view bytes) {
  using parquet::Encoding;
  const Encoding::type encoding = page.encoding();
  has_indexes_ = encoding == Encoding::RLE_DICTIONARY || encoding == Encoding::PLAIN_DICTIONARY;
  bytes_ = bytes;
  arrow_decoder_.reset();
  if (has_indexes_) {
    if (!dictionary_) leave_to_general_reader();
    // A page of nulls may lack even the width of its indexes.
    Decoder in(bytes);
    const unsigned width = bytes.empty() ? 0 : in.get_byte();
    indexes_ = HybridDecoder(in.get_raw(in.remaining()), width);
    longest_text_ = longest_in_dictionary_;
    usual_text_ = longest_in_dictionary_;
    return;
  }

  longest_text_ = conversion_.is_text() ? bytes.size() : 0;
  usual_text_ = longest_text_ / static_cast<std::size_t>(page.num_values());
  if (encoding == Encoding::PLAIN && column_.physical_type() != parquet::Type::BOOLEAN) return;
  // Texts that share their prefixes can be far larger than their page.
  if (encoding == Encoding::DELTA_BYTE_ARRAY) leave_to_general_reader();
  arrow_decoder_ = parquet::MakeDecoder(column_.physical_type(), encoding, &column_, pool_);
  arrow_decoder_->SetData(page.num_values(), reinterpret_cast<const std::uint8_t*>(bytes.data()),
                          static_cast<int>(bytes.size()));
}

void ValueDecoder::read(ColumnValues& values, ColumnScratch& scratch) {
  const std::size_t count = values.present.size();
  if (count == 0) return;
  if (has_indexes_) {
    read_indexes(std::span(scratch.numbers).first(count));
    values.cells = dictionary_->data();
    values.indexes = scratch.numbers.data();
    if (dictionary_text_) values.end_of_text = dictionary_text_->data_as<char>() + dictionary_text_->size();
  } else if (conversion_.is_text()) {
    read_texts(std::span(scratch.texts).first(count), scratch);
    values.cells = scratch.texts.data();
    values.end_of_text = bytes_.data() + bytes_.size();
  } else if (conversion_.convert) {
    conversion_.convert(read_stored(count, scratch), scratch.cells.data());
    values.cells = scratch.cells.data();
  } else {
    values.cells = read_stored(count, scratch).data();
  }
}

void ValueDecoder::read_indexes(std::span<std::uint32_t> indexes) {
  indexes_.read(indexes);
  // With no branch in it, this loop takes several indexes at a time.
  const auto size = static_cast<std::uint32_t>(dictionary_size_);
  std::uint32_t strays = 0;
  for (const std::uint32_t index : indexes) strays |= index >= size ? ~0U : 0U;
  if (strays != 0) leave_to_general_reader();
}

template <class Type>
void ValueDecoder::decode_by_arrow(std::size_t count, void* values) {
  static_assert(sizeof(typename Type::c_type) <= kLargestCell);
  auto& decoder = dynamic_cast<parquet::TypedDecoder<Type>&>(*arrow_decoder_);
  const int wanted = static_cast<int>(count);
  if (decoder.Decode(static_cast<Type::c_type*>(values), wanted) != wanted) leave_to_general_reader();
}

std::string_view ValueDecoder::read_stored(std::size_t count, ColumnScratch& scratch) {
  const std::size_t size = count * conversion_.stored_size;
  if (!arrow_decoder_) {
    const std::string_view stored = Decoder(bytes_).get_raw(size);
    bytes_.remove_prefix(size);
    return stored;
  }
  std::byte* const stored = scratch.stored.data();
  switch (column_.physical_type()) {
    case parquet::Type::BOOLEAN:
      decode_by_arrow<parquet::BooleanType>(count, stored);
      break;
    case parquet::Type::INT32:
      decode_by_arrow<parquet::Int32Type>(count, stored);
      break;
    case parquet::Type::INT64:
      decode_by_arrow<parquet::Int64Type>(count, stored);
      break;
    case parquet::Type::FLOAT:
      decode_by_arrow<parquet::FloatType>(count, stored);
      break;
    case parquet::Type::DOUBLE:
      decode_by_arrow<parquet::DoubleType>(count, stored);
      break;
    default:
      leave_to_general_reader();
  }
  return {reinterpret_cast<const char*>(stored), size};
}

void ValueDecoder::read_texts(std::span<std::string_view> texts, ColumnScratch& scratch) {
  if (arrow_decoder_) {
    decode_by_arrow<parquet::ByteArrayType>(texts.size(), scratch.cells.data());
    const auto* decoded = reinterpret_cast<const parquet::ByteArray*>(scratch.cells.data());
    for (std::string_view& text : texts) text = std::string_view(*decoded++);
    // They follow each other in the page, and `end_of_text` relies on that.
    const std::less<const char*> precedes;
    if (precedes(texts.front().data(), bytes_.data()) ||
        precedes(bytes_.data() + bytes_.size(), texts.back().data() + texts.back().size()))
      leave_to_general_reader();
  } else {
    bytes_ = take_plain_texts(bytes_, texts);
  }
  check_texts(texts);
}

void ValueDecoder::check_texts(std::span<const std::string_view> texts) const {
  if (!conversion_.must_be_utf8 || texts.empty()) return;
  // The lengths that lie between short texts are ASCII too, so one look usually settles them all.
  const std::string_view all(texts.front().data(), texts.back().data() + texts.back().size());
  if (simdutf::validate_ascii(all.data(), all.size())) return;
  for (const std::string_view text : texts) {
    if (!simdutf::validate_utf8(text.data(), text.size())) leave_to_general_reader();
  }
}

}  // namespace millrace::formats
