#include "beam/portable/value_shape.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "beam/portable/beam.h"

namespace millrace::portable {
namespace {

using CoderKind = CoderTree::Kind;

template <std::size_t Bytes>
CoderTree fixed_shape() {
  return {.label = "fixed", .skip = [](Decoder& in) { in.get_raw(Bytes); }};
}

CoderTree atomic_shape(model::AtomicType type) {
  switch (type) {
    case model::BOOLEAN:
    case model::BYTE:
      return fixed_shape<1>();
    case model::INT16:
      return fixed_shape<2>();
    case model::FLOAT:
      return fixed_shape<4>();
    case model::DOUBLE:
      return fixed_shape<8>();
    case model::INT32:
    case model::INT64:
      return {.kind = CoderKind::kVarint};
    case model::STRING:
    case model::BYTES:
      return {.kind = CoderKind::kBytes};
    default:
      throw std::runtime_error("a schema has a field of no known type");
  }
}

/// Within a list or a map, a byte before each value says whether it is null.
CoderTree item_shape(const FieldType& type) {
  if (!type.nullable()) return shape_of(type);
  return {.kind = CoderKind::kNullable, .components = {shape_of(type)}};
}

CoderTree list_shape(CoderTree item) { return {.kind = CoderKind::kIterable, .components = {std::move(item)}}; }

CoderTree pair_shape(CoderTree first, CoderTree second) {
  return {.kind = CoderKind::kKv, .components = {std::move(first), std::move(second)}};
}

void skip_row(const CoderTree& row, Decoder& in) {
  const RowHeader header(in, row.components.size());
  for (std::size_t position = 0; position < row.components.size(); ++position) {
    if (!header.is_null(position)) skip_value(row.components[position], in);
  }
}

}  // namespace

std::vector<const RowField*> fields_as_encoded(const RowSchema& schema) {
  std::vector<const RowField*> fields;
  for (const RowField& field : schema.fields()) fields.push_back(&field);
  if (schema.encoding_positions_set()) std::ranges::stable_sort(fields, {}, &RowField::encoding_position);
  return fields;
}

CoderTree shape_of(const RowSchema& schema) {
  CoderTree row{.label = "row"};
  for (const RowField* field : fields_as_encoded(schema)) row.components.push_back(shape_of(field->type()));
  return row;
}

CoderTree shape_of(const FieldType& type) {
  if (type.has_row_type()) return shape_of(type.row_type().schema());
  if (type.has_array_type()) return list_shape(item_shape(type.array_type().element_type()));
  if (type.has_iterable_type()) return list_shape(item_shape(type.iterable_type().element_type()));
  if (type.has_map_type())
    return list_shape(pair_shape(item_shape(type.map_type().key_type()), item_shape(type.map_type().value_type())));
  if (!type.has_logical_type()) return atomic_shape(type.atomic_type());
  if (type.logical_type().urn() == urn::kMillisInstant) return fixed_shape<8>();
  if (type.logical_type().urn() == urn::kDecimal)
    return pair_shape({.kind = CoderKind::kVarint}, {.kind = CoderKind::kBytes});
  return shape_of(type.logical_type().representation());
}

void skip_value(const CoderTree& coder, Decoder& in) {
  using enum CoderTree::Kind;
  switch (coder.kind) {
    case kBytes:
    case kStringUtf8:
    case kLengthPrefix:
      in.get_sized();
      break;
    case kVarint:
      in.get_varint();
      break;
    case kBool:
      in.get_flag();
      break;
    case kDouble:
      in.get_raw(sizeof(double));
      break;
    case kKv:
      for (const CoderTree& component : coder.components) skip_value(component, in);
      break;
    case kIterable:
      in.get_each([&] { skip_value(coder.components.at(0), in); });
      break;
    case kNullable:
      if (in.get_flag()) skip_value(coder.components.at(0), in);
      break;
    case kMillrace:
      if (coder.skip != nullptr) {
        coder.skip(in);
      } else {
        skip_row(coder, in);
      }
      break;
    default:
      throw std::runtime_error("the runner sent a coder that was never declared: " + coder.fingerprint());
  }
}

}  // namespace millrace::portable
