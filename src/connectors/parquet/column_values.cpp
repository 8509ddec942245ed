#include "connectors/parquet/column_values.h"

#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>

#include "connectors/formats/assign_text.h"
#include "connectors/parquet/conversions.h"

namespace millrace::formats {
namespace {

/// `Held` is the type of the field, or one with the same layout: a number is only so many bytes here.
template <class Cell, class Held>
void fill_field(const ColumnValues& values, const Field& field, const detail::RowSlots& rows) {
  constexpr bool kIsOptional = detail::kIsInstanceOf<Held, std::optional>;
  // No store can change these copies, so they stay in registers.
  std::byte* const first = rows.first + field.offset;
  const std::size_t stride = rows.stride;
  const auto* const cells = static_cast<const std::byte*>(values.cells);
  const std::uint32_t* index = values.indexes;
  const char* const end_of_text = values.end_of_text;

#pragma GCC unroll 2
  for (const std::uint32_t row : values.present) {
    Cell cell{};
    std::memcpy(&cell, cells + (*index++ * sizeof cell), sizeof cell);
    void* const slot = first + (row * stride);
    if constexpr (!std::is_same_v<Cell, std::string_view>) {
      ::new (slot) Held(cell);
    } else if constexpr (kIsOptional) {
      auto& text = as<Held>(slot);
      assign_text(text ? *text : text.emplace(), cell, end_of_text);
    } else {
      assign_text(as<Held>(slot), cell, end_of_text);
    }
  }

  if (values.absent.empty() || field.has_default) return;
  if constexpr (kIsOptional) {
    for (const std::uint32_t row : values.absent) as<Held>(first + (row * stride)).reset();
  } else {
    leave_to_general_reader();
  }
}

template <class Cell, class Held = Cell>
FillField filler_of(const ValueType& type) {
  if (type.kind != Kind::kOptional) return fill_field<Cell, Held>;
  return type.size == sizeof(std::optional<Held>) ? fill_field<Cell, std::optional<Held>> : nullptr;
}

}  // namespace

FillField find_filler(const Field& field) {
  const ValueType& outer = field.type();
  const ValueType& type = outer.kind == Kind::kOptional ? outer.element() : outer;
  if (!is_scalar(type) || type.kind == Kind::kRawJson) return nullptr;
  if (type.kind == Kind::kText || type.kind == Kind::kBytes) return filler_of<std::string_view, std::string>(outer);
  if (type.kind == Kind::kDecimal) return filler_of<Decimal>(outer);
  switch (type.size) {
    case 1:
      return filler_of<std::uint8_t>(outer);
    case 2:
      return filler_of<std::uint16_t>(outer);
    case 4:
      return filler_of<std::uint32_t>(outer);
    case 8:
      return filler_of<std::uint64_t>(outer);
    default:
      return nullptr;
  }
}

}  // namespace millrace::formats
