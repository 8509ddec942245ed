#include "millrace/coders/window_coder.h"

#include "millrace/coders/encode.h"

namespace millrace {

void Coder<Window>::encode(const Window& window, Encoder& out) {
  millrace::encode(window.is_global(), out);
  if (window.is_global()) return;
  millrace::encode(window.start, out);
  millrace::encode(window.end, out);
  out.put_sized(window.extra_bytes());
}

Window Coder<Window>::decode(Decoder& in) {
  if (in.get_flag()) return {};
  Window window{millrace::decode<Timestamp>(in), millrace::decode<Timestamp>(in)};
  if (const std::string_view extra = in.get_sized(); !extra.empty())
    window.extra = std::make_shared<std::string>(extra);
  return window;
}

}  // namespace millrace
