#include "connectors/kafka/packed_records.h"

namespace millrace::kafka {
namespace {

std::size_t put_nullable(NullableBytes bytes, Encoder& out) {
  if (!bytes) {
    out.put_varint(0);
    return 0;
  }
  out.put_varint(bytes->size() + 1);
  out.put_raw(*bytes);
  return bytes->size();
}

NullableBytes get_nullable(Decoder& in, std::size_t& total_size) {
  const std::uint64_t prefix = in.get_varint();
  if (prefix == 0) return std::nullopt;
  total_size += prefix - 1;
  return in.get_raw(prefix - 1);
}

}  // namespace

std::size_t pack(const Record& record, Encoder& out) {
  const RecordView view = view_of(record);
  std::size_t size = put_nullable(view.key, out);
  size += put_nullable(view.value, out);
  out.put_varint(record.headers.size());
  for (std::size_t index = 0; index < record.headers.size(); ++index) {
    size += put_nullable(record.headers[index].key, out);
    size += put_nullable(header_value(record, index), out);
  }
  return size;
}

UnpackedRecord unpack(Decoder& in) {
  UnpackedRecord record{};
  record.view.key = get_nullable(in, record.size);
  record.view.value = get_nullable(in, record.size);
  const std::uint64_t header_count = in.get_varint();
  if (header_count != 0) record.headers.reset(rd_kafka_headers_new(0));
  for (std::uint64_t index = 0; index < header_count; ++index) {
    const std::string_view name = get_nullable(in, record.size).value_or("");
    add_header(record.headers, name, get_nullable(in, record.size));
  }
  return record;
}

}  // namespace millrace::kafka
