#include "inspect/positions.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "inspect/batch_reader.h"
#include "inspect/type_text.h"

namespace millrace::inspect {
namespace {

// Format version 1 has no field names. These are the types that its sources stored, with the names that they have now.
constexpr std::string_view kVersion1File = "struct<path: string, size: i64, kind: u8, is_link: bool>";
constexpr std::string_view kVersion1Range = "struct<begin: i64, end: i64>";
constexpr std::string_view kVersion1Kafka =
    "struct<reader: u64, readers: u64, partitions: iterable<kv<kv<string, i32>, struct<offset: i64, latest: "
    "timestamp>>>, last_read: kv<string, i32>, surveyed_at: timestamp>";
constexpr std::string_view kVersion1Kinesis =
    "struct<job: string, reader: u64, readers: u64, shards: iterable<kv<string, struct<position: struct<kind: u8, "
    "sequence_number: string, sub_sequence_number: i64, time: timestamp>, read_through: timestamp, last_arrival: "
    "timestamp, latest_event: timestamp>>>, last_read: string, roster_version: u64, stream: string, "
    "table_created_at: timestamp, records: i64, started_at: nullable<timestamp>>";
constexpr std::string_view kVersion1Watch =
    "struct<files: iterable<kv<string, struct<offset: i64, size: i64, size_read: i64, is_settled: bool>>>, to_read: "
    "iterable<string>>";

detail::StoredCoder with_field_names(const detail::StoredCoder& stored) {
  const auto pair = [](std::string_view element, std::string_view restriction) {
    return parse_type(fmt::format("kv<{}, {}>", element, restriction));
  };
  static const std::array known{
      pair(kVersion1File, kVersion1Range),
      pair(kVersion1File,
           fmt::format("struct<range: {}, has_begun: bool, start: struct<layout: bytes, line: i64>>", kVersion1Range)),
      pair(kVersion1File,
           fmt::format("struct<piece: struct<file: {}, position: i64, line: i64, text: bytes, layout: bytes, fault: "
                       "string>, bytes: i64>",
                       kVersion1File)),
      pair(kVersion1Kafka, kVersion1Kafka),
      pair("bytes", kVersion1Kinesis),
      pair("bytes", kVersion1Watch)};
  if (stored.name != "kv" || stored.components.size() != 2 || !stored.components.back().fields.empty()) return stored;
  const auto* const named = std::ranges::find(known, stored.fingerprint(), &detail::StoredCoder::fingerprint);
  return named == known.end() ? stored : *named;
}

/// Adds the positions that one restriction holds.
using AddPositions = void (*)(const Json& element, const Json& restriction, Json& positions);

void add_kafka_offsets(const Json& /*element*/, const Json& cursor, Json& positions) {
  for (const Json& entry : cursor.at("partitions")) {
    const Json& partition = entry.at("key");
    positions.push_back({{"topic", partition.at("key")},
                         {"partition", partition.at("value")},
                         {"offset", entry.at("value").at("offset")}});
  }
}

void add_kinesis_positions(const Json& /*element*/, const Json& cursor, Json& positions) {
  // These are in the order of `kinesis::Position::Kind`.
  constexpr std::array<std::string_view, 4> kKinds{"trim horizon", "at timestamp", "after record", "shard end"};
  for (const Json& entry : cursor.at("shards")) {
    const Json& position = entry.at("value").at("position");
    const std::string_view kind = kKinds.at(position.at("kind").get<std::size_t>());
    Json shard{{"shard", entry.at("key")}, {"position", kind}};
    if (kind == "at timestamp") shard["time"] = position.at("time");
    if (kind == "after record") {
      shard["sequence_number"] = position.at("sequence_number");
      shard["sub_sequence_number"] = position.at("sub_sequence_number");
    }
    positions.push_back(std::move(shard));
  }
}

void add_postgres_position(const Json& /*element*/, const Json& cursor, Json& positions) {
  // These are in the order of `ChangeCursor::Phase`.
  constexpr std::array<std::string_view, 4> kPhases{"new", "copying", "releasing the copy", "following"};
  const Json& stored = cursor.at("bookmark").at("lsn");
  const std::uint64_t lsn = stored.is_string() ? std::stoull(stored.get<std::string>()) : stored.get<std::uint64_t>();
  positions.push_back({{"lsn", fmt::format("{:X}/{:X}", lsn >> 32U, lsn & 0xFFFF'FFFFU)},
                       {"phase", kPhases.at(cursor.at("phase").get<std::size_t>())}});
}

void add_watched_files(const Json& /*element*/, const Json& cursor, Json& positions) {
  for (const Json& entry : cursor.at("files")) {
    const Json& file = entry.at("value");
    positions.push_back({{"file", entry.at("key")}, {"offset", file.at("offset")}, {"size", file.at("size")}});
  }
}

void add_parts(const Json& /*element*/, const Json& cursor, Json& positions) {
  for (const Json& entry : cursor.at("parts")) {
    const Json& part = entry.at("value");
    positions.push_back(
        {{"part", entry.at("key")}, {"position", part.at("position")}, {"has_ended", part.at("has_ended")}});
  }
}

void add_file_range(const Json& file, const Json& restriction, Json& positions) {
  const Json& range = restriction.contains("range") ? restriction.at("range") : restriction;
  // A range that runs to the end of its file has the largest integer for its end, which comes as a string.
  const Json end = range.at("end").is_string() ? Json() : range.at("end");
  positions.push_back(
      {{"file", file.at("path")}, {"offset", range.at("begin")}, {"end", end}, {"size", file.at("size")}});
}

void add_row_group(const Json& file, const Json& restriction, Json& positions) {
  positions.push_back({{"file", file.at("path")}, {"row_group", restriction.at("piece").at("position")}});
}

void add_whole_restriction(const Json& element, const Json& restriction, Json& positions) {
  Json position;
  // An impulse's element is empty, and says nothing.
  if (element != "") position["element"] = element;
  position["restriction"] = restriction;
  positions.push_back(std::move(position));
}

bool has_fields(const detail::StoredCoder& type, std::initializer_list<std::string_view> names) {
  return std::ranges::all_of(names,
                             [&type](std::string_view name) { return std::ranges::count(type.fields, name) != 0; });
}

/// The names of the library's cursors' fields are part of the checkpoint format, so they tell the cursors apart.
AddPositions find_library_source(const detail::StoredCoder& element, const detail::StoredCoder& restriction) {
  if (has_fields(restriction, {"readers", "partitions", "surveyed_at"})) return add_kafka_offsets;
  if (has_fields(restriction, {"readers", "shards", "roster_version"})) return add_kinesis_positions;
  if (has_fields(restriction, {"phase", "blocks_held", "bookmark"})) return add_postgres_position;
  if (has_fields(restriction, {"files", "to_read"})) return add_watched_files;
  if (has_fields(restriction, {"readers", "parts", "last_read"})) return add_parts;
  if (!has_fields(element, {"path", "size", "is_link"})) return nullptr;
  if (has_fields(restriction, {"piece", "bytes"})) return add_row_group;
  const bool has_range =
      has_fields(restriction, {"range"}) && has_fields(restriction.components.front(), {"begin", "end"});
  if (has_range || has_fields(restriction, {"begin", "end"})) return add_file_range;
  return add_whole_restriction;
}

}  // namespace

bool holds_positions(const checkpoint::Manifest& manifest, const checkpoint::SavedStep& step) {
  if (step.role != checkpoint::Role::kQueued) return false;
  const detail::StoredCoder pair = with_field_names(element_schema_of(step));
  if (pair.name != "kv" || pair.components.size() != 2) return false;
  const detail::StoredCoder& element = pair.components.front();
  const detail::StoredCoder& restriction = pair.components.back();
  if (find_library_source(element, restriction) != nullptr) return true;

  // Any other source comes straight after its impulse, which a view or a queue of pairs seldom does.
  const auto index = static_cast<std::size_t>(&step - manifest.steps.data());
  const bool follows_impulse = index > 0 && manifest.steps[index - 1].role == checkpoint::Role::kImpulse;
  return follows_impulse && (element.name == "bytes" || describe_type(restriction) == kVersion1Range);
}

Json read_positions(const checkpoint::SavedStep& step, const CoderLayouts& coders, BlobCopier& copier) {
  const detail::StoredCoder pair = with_field_names(element_schema_of(step));
  const std::unique_ptr<ValueType> type = ValueType::compile(pair, coders);
  AddPositions add = find_library_source(pair.components.front(), pair.components.back());
  if (add == nullptr) add = add_whole_restriction;

  Json positions = Json::array();
  JsonWriter text;
  for_each_part(copier, step.parts, [&](const checkpoint::Part&, std::string_view bytes) {
    read_batch(bytes, [&](const Stamp&, Decoder& in) {
      text.clear();
      type->write_json(in, text);
      const Json restricted = Json::parse(text.text());
      add(restricted.at("key"), restricted.at("value"), positions);
    });
  });
  // The restrictions are stored in no useful order. Each position starts with the fields that say what it is in.
  std::sort(positions.begin(), positions.end());
  return positions;
}

}  // namespace millrace::inspect
