#include "connectors/parquet/row_packer.h"

#include <simdutf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>

#include "connectors/parquet/packed_rows.h"

namespace millrace::formats {
namespace {

template <class Word>
Word copy_word(const char* from, char* to) {
  Word word = 0;
  std::memcpy(&word, from, sizeof word);
  std::memcpy(to, &word, sizeof word);
  return word;
}

/// Copies text in words that may overlap, and says whether it is ASCII. For a short text, two calls would cost more.
bool copy_checking_ascii(std::string_view text, char* to) {
  const char* const from = text.data();
  const std::size_t size = text.size();
  std::uint64_t all = 0;
  if (size >= 8) {
    for (std::size_t at = 0; at < size - 8; at += 8) all |= copy_word<std::uint64_t>(from + at, to + at);
    all |= copy_word<std::uint64_t>(from + size - 8, to + size - 8);
  } else if (size >= 4) {
    for (const std::size_t at : {std::size_t{0}, size - 4}) all |= copy_word<std::uint32_t>(from + at, to + at);
  } else if (size > 0) {
    for (const std::size_t at : {std::size_t{0}, size / 2, size - 1})
      all |= copy_word<std::uint8_t>(from + at, to + at);
  }
  return (all & 0x8080'8080'8080'8080U) == 0;
}

template <class Value>
char* put_bytes_of(const Value& value, char* at) {
  std::memcpy(at, &value, sizeof value);
  return at + sizeof value;
}

}  // namespace

RowPacker::RowPacker(const ValueType& row) : row_(row) {
  for (const Field& field : row.fields) {
    const ValueType& type = field.type().kind == Kind::kOptional ? field.type().element() : field.type();
    if (!is_scalar(type)) {
      steps_.clear();
      return;
    }
    steps_.push_back(step_for(field, type));
  }
}

RowPacker::Step RowPacker::step_for(const Field& field, const ValueType& type) {
  using enum Step::Action;
  Step step{.offset = field.offset, .size = type.size, .value_or_null = field.type().value_or_null};
  if (type.kind == Kind::kText || type.kind == Kind::kRawJson) {
    step.action = kCheckText;
  } else if (type.kind == Kind::kBytes) {
    step.action = kCopyText;
  } else if (type.kind == Kind::kDecimal) {
    step.action = kScaleDecimal;
    step.places = stored_places(field);
  } else if (type.tick.count() > 0) {
    const auto [least, most] = nanoseconds_that_fit(field, type);
    step.least = static_cast<std::int64_t>(std::max<Wide>(step.least, least / type.tick.count()));
    step.most = static_cast<std::int64_t>(std::min<Wide>(step.most, most / type.tick.count()));
  } else if (type.size != sizeof(std::int64_t)) {
    step.action = type.size == sizeof(std::int32_t) ? kCopyFour : kCopyBytes;
  }
  return step;
}

void RowPacker::operator()(const void* row, std::string& out) const {
  if (pack_flat(row, out)) return;
  try {
    static const Field whole_row;
    pack(whole_row, row_, row, out);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

inline char* RowPacker::put(const Step& step, const void* value, char* at, const char* end) {
  using enum Step::Action;
  const auto* const bytes = static_cast<const char*>(value);
  if (step.action == kCopyWord) {
    const auto word = copy_word<std::int64_t>(bytes, at);
    return word >= step.least && word <= step.most ? at + sizeof word : nullptr;
  }
  if (step.action == kCheckText || step.action == kCopyText) {
    const std::string_view text = as<std::string>(value);
    at = put_bytes_of(static_cast<std::uint32_t>(text.size()), at);
    if (std::ssize(text) > end - at) return nullptr;
    const bool is_fit =
        copy_checking_ascii(text, at) || step.action == kCopyText || simdutf::validate_utf8(text.data(), text.size());
    return is_fit ? at + text.size() : nullptr;
  }
  if (step.action == kCopyFour) {
    copy_word<std::int32_t>(bytes, at);
    return at + sizeof(std::int32_t);
  }
  if (step.action == kCopyBytes) return std::copy_n(bytes, step.size, at);
  try {
    return put_bytes_of(as<Decimal>(value).to_units(step.places), at);
  } catch (const std::exception&) {
    return nullptr;
  }
}

bool RowPacker::pack_flat(const void* row, std::string& out) const {
  constexpr std::ptrdiff_t kLargestStep = 1 + sizeof(Wide);
  std::array<char, 8192> packed;  // NOLINT(*-member-init): only what is written is used.
  char* at = packed.data();
  const char* const end = at + packed.size();
  for (const Step& step : steps_) {
    if (end - at < kLargestStep) return false;
    const void* value = static_cast<const char*>(row) + step.offset;
    if (step.value_or_null != nullptr) {
      value = step.value_or_null(value);
      *at++ = value != nullptr ? '\1' : '\0';
      if (value == nullptr) continue;
    }
    at = put(step, value, at, end);
    if (at == nullptr) return false;
  }
  out.append(packed.data(), static_cast<std::size_t>(at - packed.data()));
  return !steps_.empty();
}

}  // namespace millrace::formats
