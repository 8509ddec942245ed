#pragma once

#include <map>
#include <string>
#include <string_view>

#include "connectors/formats/row_layout.h"

namespace millrace::formats {

/// Repacks rows that waited in a checkpoint while their struct changed.
class RowConversion {
 public:
  /// `initial_row` is a newly constructed struct, which has the values of new fields. It is changed.
  RowConversion(const ValueType& row, void* initial_row);
  RowConversion(const RowConversion&) = delete;
  RowConversion& operator=(const RowConversion&) = delete;
  ~RowConversion() = default;

  /// `can_convert` must hold for `from` and the present layout.
  void by_name(const Layout& from, std::string_view packed, std::string& out) const;

  /// Converts a row whose layout is not known. It may lack fields at its end.
  void by_position(std::string_view packed, std::string& out) const;

 private:
  void note_initial_values(const ValueType& type, void* value, const Layout& layout);
  void convert(const Layout& from, const Layout& to, std::string_view& packed, std::string& out) const;
  void complete(const Layout& type, std::string_view& packed, std::string& out) const;

  Layout layout_;
  std::map<const Layout*, std::string> initial_;  // The packed initial value of each field within `layout_`.
};

}  // namespace millrace::formats
