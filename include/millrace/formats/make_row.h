#pragma once

#include <memory>

#include "millrace/coders/fields.h"

namespace millrace::detail {

/// Constructs a row for code that does not know its type. A sink takes the values of new fields from one.
using MakeRow = std::shared_ptr<void> (*)();

template <class T>
std::shared_ptr<void> make_row() {
  return std::make_shared<T>(FieldAccess::make_default<T>());
}

}  // namespace millrace::detail
