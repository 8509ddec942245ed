// Takes apart a stored batch without its element's C++ type, which `state::load_batch` needs.
#pragma once

#include <cstdint>
#include <string_view>

#include "checkpoint/manifest.h"
#include "millrace/coders/window_coder.h"
#include "millrace/coders/windowed.h"

namespace millrace::inspect {

/// Returns the schema of a queue's elements. Throws `DecodeError` if the step has none.
inline const detail::StoredCoder& element_schema_of(const checkpoint::SavedStep& queue) {
  const auto schema = queue.schemas.find("elements");
  if (schema == queue.schemas.end()) Decoder::fail("a queue has no schema for its elements");
  return schema->second;
}

/// Calls `read_element(stamp, decoder)` for each element, which it must read from the decoder.
template <class ReadElement>
void read_batch(std::string_view bytes, const ReadElement& read_element) {
  for (Decoder in(bytes); in.remaining() != 0;) {
    std::uint64_t count = in.get_varint();
    const Stamp stamp{decode<Timestamp>(in), decode<Window>(in), decode_pane(in)};
    for (; count > 0; --count) read_element(stamp, in);
  }
}

}  // namespace millrace::inspect
