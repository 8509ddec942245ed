// Where another SDK's encoded value ends. A runner sends values one after another, with no lengths between them.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "millrace/coders/coder_tree.h"
#include "org/apache/beam/model/pipeline/v1/schema.pb.h"

namespace millrace::portable {

namespace urn {

inline constexpr std::string_view kRowCoder = "beam:coder:row:v1";

// These two logical types are the only ones that are not encoded as their representations are.
inline constexpr std::string_view kMillisInstant = "beam:logical_type:millis_instant:v1";
inline constexpr std::string_view kDecimal = "beam:logical_type:decimal:v1";

}  // namespace urn

using FieldType = org::apache::beam::model::pipeline::v1::FieldType;
using RowSchema = org::apache::beam::model::pipeline::v1::Schema;
using RowField = org::apache::beam::model::pipeline::v1::Field;

/// Returns a schema's fields in the order in which they are encoded, which may not be the order in which it lists them.
std::vector<const RowField*> fields_as_encoded(const RowSchema& schema);

/// Each describes a value that is not null, well enough for `skip_value`.
CoderTree shape_of(const FieldType& type);
CoderTree shape_of(const RowSchema& schema);

/// Reads past one value. Throws `DecodeError` if the bytes end before it does.
void skip_value(const CoderTree& coder, Decoder& in);

/// The start of an encoded row, which says which of its fields follow.
class RowHeader {
 public:
  RowHeader(Decoder& in, std::size_t fields_in_schema) : count_(in.get_varint()), nulls_(in.get_sized()) {
    if (count_ > fields_in_schema) Decoder::fail("a row has more fields than its schema");
  }

  /// A row that was written before its schema gained a field has null there.
  bool is_null(std::size_t position) const {
    if (position >= count_) return true;
    return position / 8 < nulls_.size() && ((static_cast<unsigned>(nulls_[position / 8]) >> (position % 8)) & 1U) != 0;
  }

 private:
  std::size_t count_;
  std::string_view nulls_;
};

}  // namespace millrace::portable
