#include "connectors/parquet/row_conversion.h"

#include "connectors/parquet/packed_rows.h"

namespace millrace::formats {
namespace {

/// Copies the byte before an optional's value, or before an item or the end of a list or a map, and returns it.
bool copy_flag(std::string_view& packed, std::string& out) {
  out += take_bytes(packed, 1);
  return out.back() != 0;
}

}  // namespace

RowConversion::RowConversion(const ValueType& row, void* initial_row) : layout_(Layout::of(row)) {
  note_initial_values(row, initial_row, layout_);
}

void RowConversion::by_name(const Layout& from, std::string_view packed, std::string& out) const {
  convert(from, layout_, packed, out);
}

void RowConversion::by_position(std::string_view packed, std::string& out) const {
  complete(layout_, packed, out);
  require_end(packed);
}

// A struct within an optional, a list or a map has initial values too, so one of each is made to find them.
void RowConversion::note_initial_values(const ValueType& type, void* value, const Layout& layout) {
  if (type.kind == Kind::kStruct) {
    for (std::size_t index = 0; const Field& field : type.fields) {
      const Layout& part = layout.parts[index++];
      pack(field, field.type(), member(value, field), initial_[&part]);
      note_initial_values(field.type(), member(value, field), part);
    }
  } else if (type.kind == Kind::kOptional) {
    note_initial_values(type.element(), type.emplace(value), layout.parts.front());
  } else if (!is_scalar(type)) {
    type.add(value, "", [&](void* item) { note_initial_values(type.element(), item, layout.parts.front()); });
  }
}

void RowConversion::convert(const Layout& from, const Layout& to, std::string_view& packed, std::string& out) const {
  if (to.kind == Kind::kOptional && from.kind != Kind::kOptional) {
    out.push_back('\1');
    convert(from, to.parts.front(), packed, out);
  } else if (to.kind == Kind::kOptional) {
    if (copy_flag(packed, out)) convert(from.parts.front(), to.parts.front(), packed, out);
  } else if (to.kind == Kind::kStruct) {
    std::map<const Layout*, std::string_view> values;
    for (const Layout& field : from.parts) values[&field] = take_value(packed, field);
    for (const Layout& field : to.parts) {
      if (const Layout* source = from.find(field.name)) {
        convert(*source, field, values[source], out);
      } else {
        out += initial_.at(&field);
      }
    }
  } else if (to.kind == Kind::kList || to.kind == Kind::kMap) {
    while (copy_flag(packed, out)) {
      if (to.kind == Kind::kMap) out += take_value(packed, {.kind = Kind::kText});
      convert(from.parts.front(), to.parts.front(), packed, out);
    }
  } else {
    out += take_value(packed, from);
  }
}

void RowConversion::complete(const Layout& type, std::string_view& packed, std::string& out) const {
  if (type.kind == Kind::kStruct) {
    for (const Layout& field : type.parts) {
      if (packed.empty()) {
        out += initial_.at(&field);
      } else {
        complete(field, packed, out);
      }
    }
  } else if (type.kind == Kind::kOptional) {
    if (copy_flag(packed, out)) complete(type.parts.front(), packed, out);
  } else {
    out += take_value(packed, type);
  }
}

}  // namespace millrace::formats
