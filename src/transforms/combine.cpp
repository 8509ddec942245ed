#include "millrace/transforms/combine.h"

namespace millrace::detail {

void refuse_windowed_default(const graph::Builder& builder, const graph::Windowing& windowing) {
  if (windowing.is_global()) return;
  builder.refuse("a window with no elements can have no result; say that this is meant with .without_defaults()");
}

}  // namespace millrace::detail
