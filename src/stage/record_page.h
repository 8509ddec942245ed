#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "millrace/stage/sorted_pages.h"

// A page of sorted records can be searched as it is, without decoding it. Each record is a sized key, a varint that is
// 0 for a tombstone and otherwise the value's size plus 1, and the value. After the records come their offsets and then
// their count, in 4 bytes each.
namespace millrace::stage {

struct Record {
  std::string_view key;
  std::optional<std::string_view> value;  ///< A tombstone has none.
};

inline void encode_record(const Record& record, Encoder& out) {
  out.put_sized(record.key);
  out.put_varint(record.value ? record.value->size() + 1 : 0);
  if (record.value) out.put_raw(*record.value);
}

inline Record decode_record(Decoder& in) {
  Record record{in.get_sized(), std::nullopt};
  if (const std::uint64_t size = in.get_varint(); size != 0) record.value = in.get_raw(size - 1);
  return record;
}

/// A leaf is a page of a run's records. This is how an index page describes one, and the views are into that page.
struct Leaf {
  /// An index page has one record for each leaf, under the leaf's last key.
  static Leaf of(const Record& record);
  void encode(Encoder& out) const;

  std::string_view first;
  std::string_view last;
  PageId page = 0;
  std::uint64_t records = 0;
  std::uint64_t bytes = 0;
  bool has_tombstones = false;
  std::string_view filter;  ///< A Bloom filter of its keys. It is empty unless the order is exact.
};

inline Leaf Leaf::of(const Record& record) {
  Decoder in(record.value.value_or(""));
  return {in.get_sized(), record.key, in.get_varint(), in.get_varint(), in.get_varint(), in.get_flag(), in.get_sized()};
}

inline void Leaf::encode(Encoder& out) const {
  out.put_sized(first);
  for (const std::uint64_t number : {page, records, bytes}) out.put_varint(number);
  millrace::encode(has_tombstones, out);
  out.put_sized(filter);
}

class RecordPage {
 public:
  static constexpr std::size_t kNumberBytes = 4;

  /// A page that has not been read.
  RecordPage() = default;
  explicit RecordPage(std::shared_ptr<const std::string> bytes)
      : bytes_(std::move(bytes)), size_(number_at(bytes_->size() - kNumberBytes)) {}

  bool is_loaded() const { return bytes_ != nullptr; }
  std::size_t size() const { return size_; }

  std::string_view key(std::size_t index) const { return decoder_at(index).get_sized(); }
  Record record(std::size_t index) const {
    Decoder in = decoder_at(index);
    return decode_record(in);
  }

  /// How many keys precede `bound`.
  std::size_t rank(const KeyBound& bound, const KeyOrder& order) const {
    std::size_t low = 0;
    for (std::size_t high = size_; low < high;) {
      const std::size_t middle = (low + high) / 2;
      if (order.precedes(key(middle), bound)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 private:
  std::size_t number_at(std::size_t offset) const {
    return Decoder(std::string_view(*bytes_).substr(offset)).get_big_endian(kNumberBytes);
  }
  Decoder decoder_at(std::size_t index) const {
    return Decoder(std::string_view(*bytes_).substr(number_at(bytes_->size() - ((size_ - index + 1) * kNumberBytes))));
  }

  std::shared_ptr<const std::string> bytes_;
  std::size_t size_ = 0;
};

class RecordPageWriter {
 public:
  std::size_t size() const { return offsets_.size(); }
  std::size_t bytes() const { return out_.size() + (offsets_.size() * RecordPage::kNumberBytes); }
  std::string_view key(std::size_t index) const { return Decoder(out_.bytes().substr(offsets_[index])).get_sized(); }

  void add(const Record& record) {
    offsets_.push_back(out_.size());
    encode_record(record, out_);
  }

  /// Writes the page. Its keys can still be read, until `clear`.
  PageId write(PageStore& store) {
    for (const std::size_t offset : offsets_) out_.put_big_endian(offset, RecordPage::kNumberBytes);
    out_.put_big_endian(offsets_.size(), RecordPage::kNumberBytes);
    return store.write(out_.bytes());
  }

  void clear() {
    out_.clear();
    offsets_.clear();
  }

 private:
  Encoder out_;
  std::vector<std::size_t> offsets_;
};

}  // namespace millrace::stage
