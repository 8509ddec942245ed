#include "connectors/kinesis/page.h"

#include <absl/strings/str_replace.h>
#include <simdutf.h>

#include "millrace/base/error.h"

namespace millrace::kinesis {

void decode_base64(std::string_view text, std::string& data) {
  // The size is exact as a rule, so that a recycled string keeps its own. Asking simdutf would take as long as a short
  // decoding.
  std::size_t size = text.size() * 3 / 4;
  if (text.size() % 4 != 0) size += 2;
  if (text.size() >= 4 && text.ends_with('=')) size -= text.ends_with("==") ? 2U : 1U;
  data.resize(size);
  const simdutf::result decoded = simdutf::base64_to_binary(text.data(), text.size(), data.data());
  if (decoded.error == simdutf::SUCCESS) {
    if (decoded.count != data.size()) data.resize(decoded.count);
    return;
  }
  // Some writers of JSON escape a slash or a plus, which is too rare to search every reply for.
  const std::string unescaped =
      absl::StrReplaceAll(text, {{"\\/", "/"}, {"\\u002B", "+"}, {"\\u002b", "+"}, {"\\u003d", "="}, {"\\u003D", "="}});
  if (unescaped.size() == text.size())
    throw FatalError("a page of records from Kinesis is garbled: a record's data is not base64");
  decode_base64(unescaped, data);
}

void Page::fill(Record& record, const Entry& entry, const std::string& shard) const {
  if (entry.is_decoded) {
    record.data.edit() = text(entry.data);
  } else {
    decode_base64(text(entry.data), record.data.edit());
  }
  record.partition_key = text(entry.partition_key);
  record.sequence_number = text(entry.sequence_number);
  record.sub_sequence_number = entry.sub_sequence_number;
  record.shard_id = shard;
  record.arrival_time = entry.arrival_time;
}

}  // namespace millrace::kinesis
