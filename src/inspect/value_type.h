#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "inspect/json_writer.h"
#include "millrace/coders/evolution.h"

namespace millrace::inspect {

/// What users' own coders write, by the coders' names. A checkpoint has only the names, so the user supplies these.
using CoderLayouts = std::map<std::string, detail::StoredCoder>;

/// Reads texts of the form NAME=TYPE. Throws `std::invalid_argument`.
CoderLayouts parse_coder_layouts(const std::vector<std::string>& texts);

/// The checkpoint does not say how a value is encoded, so nothing after that value can be found either.
class UnknownEncoding : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A stored schema, made ready for decoding values without their C++ type. It follows `coders/encode.h`.
struct ValueType {
  enum class Kind : std::uint8_t {
    kBool,
    kSigned,
    kUnsigned,
    kFloat,
    kDouble,
    kText,
    kTimestamp,
    kTicks,  ///< A time point in other units than a `Timestamp`'s.
    kNullable,
    kVariant,
    kIterable,
    kArray,
    kFields,  ///< A struct, a tuple or a pair.
    kDecimal,
    kWindow,
    kJson,
    kRaw,        ///< A fixed number of bytes. Only the layout of a user's coder has these.
    kUserCoder,  ///< Its one part is its layout.
    kEnclosing,  ///< The type contains itself here.
    kUnknown,
  };

  /// Throws `std::invalid_argument` if the schema describes no type.
  static std::unique_ptr<ValueType> compile(const detail::StoredCoder& schema, const CoderLayouts& layouts);

  /// Reads one value, and writes it as JSON. Throws `DecodeError` or `UnknownEncoding`, as the next does.
  void write_json(Decoder& in, JsonWriter& out, std::size_t depth = 0) const;

  /// Reads one value, and appends bytes that sort as `operator<` would if it compared the fields in order.
  void write_sort_key(Decoder& in, Encoder& key, std::size_t depth = 0) const;

  /// Returns the part that a variant's index selects.
  const ValueType& alternative(std::uint64_t index) const;

  /// Whether a value may be written as null. An optional of such a type wraps its value in an array.
  bool may_be_null() const;

  Kind kind = Kind::kUnknown;
  std::vector<std::unique_ptr<ValueType>> parts{};
  std::vector<std::string> names{};   ///< The fields' names, if they have any.
  std::vector<std::string> labels{};  ///< The JSON that goes before each field.
  std::size_t length = 0;             ///< The length of an array, or of raw bytes.
  const ValueType* enclosing = nullptr;
  bool is_known = true;  ///< Whether none of it is `kUnknown`.
  std::string why_unknown{};
};

}  // namespace millrace::inspect
