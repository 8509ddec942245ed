#pragma once

#include <string_view>

#include "millrace/base/time.h"
#include "millrace/coders/shape.h"

/// Encodes any window, with its extra fields. The global window takes one byte.
template <>
struct millrace::Coder<millrace::Window> {
  static constexpr std::string_view name = "millrace.Window";
  static constexpr bool deterministic = true;
  static void encode(const Window& window, Encoder& out);
  static Window decode(Decoder& in);
};
