#include "connectors/kinesis/records_parser.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "connectors/kinesis/aggregate.h"
#include "millrace/base/mutex.h"

namespace millrace::kinesis {
namespace {

namespace ondemand = simdjson::ondemand;

[[noreturn]] void refuse_reply(std::string_view cause) {
  throw aws::Error(aws::Error::Kind::kBusy, "", fmt::format("a page of records from Kinesis is garbled: {}", cause));
}

/// A parser's memory is several times a reply's, so there are only as many as have been busy at once.
class Parsers {
 public:
  ondemand::parser take() {
    const detail::Lock lock(mutex_);
    if (idle_.empty()) return ondemand::parser();
    ondemand::parser parser = std::move(idle_.back());
    idle_.pop_back();
    return parser;
  }

  void give_back(ondemand::parser parser) {
    const detail::Lock lock(mutex_);
    idle_.push_back(std::move(parser));
  }

 private:
  detail::Mutex mutex_;
  std::vector<ondemand::parser> idle_ MILLRACE_GUARDED_BY(mutex_);
};

/// Lists a page's records. What is unescaped or decoded is never longer than its text, and takes that text's place.
class PageFiller {
 public:
  PageFiller(RecordsReply& result, const Shard* only_for) : result_(result), page_(result.page), only_for_(only_for) {}

  void add(ondemand::object record, Timestamp now) {
    // This uses references throughout, since copies of these small structs would take a third of the time.
    Page::Entry& entry = page_.entries.emplace_back();
    entry.arrival_time = now;
    for (auto&& found : record) {
      ondemand::field& field = found.value_unsafe();
      if (found.error() != simdjson::SUCCESS) throw simdjson::simdjson_error(found.error());
      const ondemand::raw_json_string key = field.key();
      ondemand::value& value = field.value();
      if (is(key, "Data")) entry.data = text_of(value, true);
      else if (is(key, "PartitionKey")) entry.partition_key = text_of(value);
      else if (is(key, "SequenceNumber")) entry.sequence_number = text_of(value, true);
      else if (is(key, "ApproximateArrivalTimestamp") && !value.is_null())
        entry.arrival_time = aws::from_epoch_seconds(value.get_double());
    }
    if (entry.sequence_number.size == 0) refuse_reply("a record has no sequence number");
    if (result_.count++ == 0) result_.first_sequence_number = page_.text(entry.sequence_number);
    result_.billed_bytes += entry.data.size / 4 * 3 + entry.partition_key.size;
    last_ = {.sequence_number = entry.sequence_number, .arrival_time = entry.arrival_time};
    if (may_be_aggregate(page_.text(entry.data))) unpack_last();
  }

  void finish() {
    if (result_.count == 0) return;
    page_.end = page_.position_after(last_);
    page_.read_through = last_.arrival_time;
  }

 private:
  /// A reply's padding makes it safe to read past a shorter key.
  static bool is(const ondemand::raw_json_string& key, std::string_view name) {
    return std::memcmp(key.raw(), name.data(), name.size()) == 0 && key.raw()[name.size()] == '"';
  }

  [[gnu::always_inline]] Page::Span text_of(ondemand::value& value, bool may_keep_escapes = false) {
    const std::string_view token = value.raw_json_token();
    const bool is_plain = token.size() >= 2 && token.front() == '"' && token.back() == '"' &&
                          (may_keep_escapes || token.find('\\') == std::string_view::npos);
    if (is_plain) return page_.span_of(token.substr(1, token.size() - 2));
    return value.is_null() ? Page::Span() : overwrite(page_.span_of(token.substr(1)), value.get_string());
  }

  Page::Span overwrite(Page::Span place, std::string_view text) {
    std::ranges::copy(text, page_.bytes.begin() + place.offset);
    return {place.offset, static_cast<std::uint32_t>(text.size())};
  }

  void unpack_last() {
    Page::Entry outer = page_.entries.back();
    page_.entries.pop_back();
    decode_base64(page_.text(outer.data), decoded_);
    outer.data = overwrite(outer.data, decoded_);
    outer.is_decoded = true;
    const std::vector<InnerRecord> records = unpack_aggregate(page_.text(outer.data));
    if (records.empty()) return page_.entries.push_back(outer);
    const auto belongs = [this](const InnerRecord& record) { return belongs_in(record, *only_for_); };
    if (only_for_ != nullptr && !std::ranges::all_of(records, belongs)) {
      ++page_.dropped_aggregates;
    } else {
      for (std::uint32_t index = 0; const InnerRecord& record : records) {
        page_.entries.push_back(
            {record.data.empty() ? Page::Span() : page_.span_of(record.data),
             record.partition_key.empty() ? outer.partition_key : page_.span_of(record.partition_key),
             outer.sequence_number, index++, true, outer.arrival_time});
      }
    }
    last_.sub_sequence_number = static_cast<std::uint32_t>(records.size() - 1);
  }

  RecordsReply& result_;
  Page& page_;
  const Shard* only_for_;

  std::string decoded_;
  Page::Entry last_;
};

}  // namespace

RecordsReply parse_records(Page page, Timestamp now, const Shard* only_for) {
  static Parsers parsers;
  ondemand::parser parser = parsers.take();
  const absl::Cleanup give_back = [&parser] { parsers.give_back(std::move(parser)); };
  RecordsReply result{std::move(page)};
  std::string& text = result.page.bytes;
  text.reserve(text.size() + simdjson::SIMDJSON_PADDING);
  result.page.entries.clear();
  PageFiller filler(result, only_for);
  bool has_records = false;
  try {
    ondemand::document document = parser.iterate(text.data(), text.size(), text.capacity());
    for (auto field : document.get_object()) {
      const std::string_view key = field.escaped_key();
      ondemand::value value = field.value();
      if (value.is_null()) continue;
      if (key == "NextShardIterator" || key == "ContinuationSequenceNumber") {
        result.continuation = value.get_string().value();
      } else if (key == "MillisBehindLatest") {
        result.behind = Duration(value.get_int64().value());
      } else if (key == "ChildShards") {
        result.names_children = value.count_elements().value() > 0;
      } else if (key == "Records") {
        has_records = true;
        for (ondemand::object record : value.get_array()) filler.add(record, now);
      }
    }
  } catch (const simdjson::simdjson_error& error) {
    refuse_reply(error.what());
  }
  // Otherwise an empty object would pass for the shard's end.
  if (!has_records) refuse_reply("it has no list of records");
  filler.finish();
  return result;
}

}  // namespace millrace::kinesis
