#include "connectors/kinesis/page.h"

#include <absl/strings/str_replace.h>
#include <simdutf.h>

#include "millrace/base/error.h"

namespace millrace::kinesis {

void decode_base64(std::string_view text, std::string& data) {
  // Exact as a rule, so that a recycled string keeps its size. Asking simdutf would take as long as a short decoding.
  data.resize(text.size() * 3 / 4 -
              (text.size() < 4        ? 0
               : text.ends_with("==") ? 2
               : text.ends_with('=')  ? 1
                                      : 0) +
              (text.size() % 4 == 0 ? 0 : 2));
  const simdutf::result decoded = simdutf::base64_to_binary(text.data(), text.size(), data.data());
  if (decoded.error == simdutf::SUCCESS) return decoded.count == data.size() ? void() : data.resize(decoded.count);
  // Some writers of JSON escape a slash or a plus, which is too rare to search every reply for.
  const std::string unescaped =
      absl::StrReplaceAll(text, {{"\\/", "/"}, {"\\u002B", "+"}, {"\\u002b", "+"}, {"\\u003d", "="}, {"\\u003D", "="}});
  if (unescaped.size() == text.size())
    throw FatalError("a reply to GetRecords is garbled: a record's data is not base64");
  decode_base64(unescaped, data);
}

void Page::fill(Record& record, const Entry& entry, const std::string& shard) const {
  entry.is_decoded ? void(record.data.edit() = text(entry.data)) : decode_base64(text(entry.data), record.data.edit());
  record.partition_key = text(entry.partition_key);
  record.sequence_number = text(entry.sequence_number);
  record.sub_sequence_number = entry.sub_sequence_number;
  record.shard_id = shard;
  record.arrival_time = entry.arrival_time;
}

}  // namespace millrace::kinesis
