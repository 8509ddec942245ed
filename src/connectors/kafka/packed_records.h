#pragma once

#include <cstddef>

#include "connectors/kafka/producer.h"
#include "millrace/coders/byte_stream.h"

// This is how the exactly-once sink's records wait in checkpoints, so the layout must not change. A record is its key,
// its value, a varint count of headers, and each header's name and value. All but the count are a varint, which is 0
// for null and otherwise one more than the length, and then the bytes.
namespace millrace::kafka {

struct UnpackedRecord {
  RecordView view;   ///< It points into the decoder's bytes.
  Headers headers;   ///< It is null if there are none.
  std::size_t size;  ///< This counts the key, the value and the headers.
};

/// Returns the size that `UnpackedRecord` will have.
std::size_t pack(const Record& record, Encoder& out);

/// Throws `DecodeError`.
UnpackedRecord unpack(Decoder& in);

}  // namespace millrace::kafka
