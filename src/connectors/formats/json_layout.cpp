#include "connectors/formats/json_layout.h"

#include <absl/strings/match.h>
#include <simdjson.h>

#include <optional>
#include <string>

#include "connectors/formats/json_records.h"
#include "millrace/coders/encode.h"

namespace millrace::formats {
namespace {

namespace ondemand = simdjson::ondemand;
using Shape = JsonLayout::Shape;
using State = JsonRecord::State;

bool has_line_ending(std::string_view text) {
  return size_of_first_line(text) < text.size() || text.ends_with('\n') || text.ends_with('\r');
}

/// Absent if the text ends before it shows.
std::optional<Shape> shape_of(std::string_view head) {
  constexpr int kRecordsJudged = 20;
  const bool has_lines = has_line_ending(head);
  head = without_space(head);
  if (head.starts_with('[')) {
    // A line of a log, such as "[INFO] started", is a bad row of JSON Lines.
    const std::string_view inside = without_space(head.substr(1));
    if (inside.empty()) return std::nullopt;
    if (std::string_view("{[]").find(inside.front()) != std::string_view::npos || inside.starts_with("null"))
      return Shape::kArray;
  }
  // A brace on a line of its own starts an indented object.
  if (head.starts_with("{\n") || head.starts_with("{\r") || absl::StrContains(head, "\n{\n") ||
      absl::StrContains(head, "\n{\r"))
    return Shape::kObjects;
  JsonRecord previous;
  for (int judged = 0; judged < kRecordsJudged; ++judged) {
    const JsonRecord record = next_json_record(head, previous.end);
    if (record.state == State::kNone || record.state == State::kUnfinished) {
      const bool is_open = record.state == State::kNone || head[record.begin] == '{';
      if (judged == 0 && is_open) return std::nullopt;
      break;
    }
    if (record.state == State::kWhole) {
      const bool shares_line =
          previous.state == State::kWhole && !has_line_ending(head.substr(previous.end, record.begin - previous.end));
      if (shares_line || has_line_ending(record.of(head))) return Shape::kObjects;
    }
    previous = record;
  }
  return has_lines ? std::optional(Shape::kLines) : std::nullopt;
}

std::size_t size_of_whole_records(std::string_view text, Shape shape) {
  if (shape == Shape::kLines) return size_of_whole_lines(text);
  std::size_t size = 0;
  for (JsonRecord record = next_json_record(text, 0); record.state != State::kNone;
       record = next_json_record(text, record.end)) {
    // An array's last record is held back, so that its last piece is never empty, and shows whether it is closed.
    size = shape == Shape::kArray || record.state == State::kUnfinished ? record.begin : record.end;
  }
  return size;
}

/// Shows the dates and numbers that records have as strings to a `ConventionDetector`.
class JsonConventionDetector {
 public:
  JsonConventionDetector(const ValueType& row, Shape shape, const JsonReadOptions& options)
      : row_(row), shape_(shape), detector_({{options.decimal_mark}, options.date_order}) {}

  /// Returns whether nothing is left ambiguous.
  bool decides(std::string_view text, std::size_t most_records) {
    for (std::size_t count = 0, at = 0; count < most_records && at < text.size(); ++count) {
      const JsonRecord record = shape_ == Shape::kLines
                                    ? JsonRecord{State::kWhole, at, at + size_of_first_line(text.substr(at))}
                                    : next_json_record(text, at);
      if (record.state == State::kWhole) count_record(record.of(text));
      at = record.end;
    }
    return detector_.close_decided();
  }

  /// Whether the records so far spell everything as programs do, and left no date out.
  bool is_plain() const { return !detector_.has_met_local_spelling() && dates_ >= records_ * dates_in_row(); }

  FileConventions result() const { return detector_.result(); }

 private:
  std::size_t dates_in_row() const {
    return static_cast<std::size_t>(std::ranges::count_if(
        row_.fields, [](const Field& field) { return is_time(without_optional(field.type()).kind); }));
  }

  void count_record(std::string_view text) {
    padded_.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
    ++records_;
    try {
      ondemand::document document = parser_.iterate(padded_.data(), text.size(), padded_.size());
      count(document.get_value(), Field(), row_, 0);
    } catch (const simdjson::simdjson_error&) {
      return;  // The parser reports it, with its line.
    }
  }

  void count(ondemand::value json, const Field& field, const ValueType& declared, int depth) {
    const ValueType& type = without_optional(declared);
    const ondemand::json_type found = json.type();
    if (depth > kDeepestNesting) return;
    if (is_scalar(type)) {
      if (is_time(type.kind) && found != ondemand::json_type::null) ++dates_;
      if (!is_text(type.kind) && found == ondemand::json_type::string)
        detector_.count(field, type.kind, json.get_string(true));
    } else if (type.kind == Kind::kList && found == ondemand::json_type::array) {
      for (ondemand::value item : json.get_array()) count(item, field, type.element(), depth + 1);
    } else if (type.kind != Kind::kList && found == ondemand::json_type::object) {
      for (ondemand::field item : json.get_object()) {
        const std::size_t index = find_field(type.fields, item.unescaped_key(true));
        if (type.kind == Kind::kMap) {
          count(item.value(), field, type.element(), depth + 1);
        } else if (index < type.fields.size()) {
          count(item.value(), type.fields[index], type.fields[index].type(), depth + 1);
        }
      }
    }
  }

  const ValueType& row_;
  Shape shape_;
  ConventionDetector detector_;
  ondemand::parser parser_;
  std::string padded_;
  std::size_t records_ = 0;
  std::size_t dates_ = 0;
};

JsonLayout sniff_json(const FileInfo& file, BlockReader& reader, const ValueType& row, const JsonReadOptions& options) {
  // Most files show at once that they have nothing to decide, and small ones should not be parsed twice.
  constexpr std::size_t kGlance = 20;
  constexpr std::size_t kFirstRecords = 1'000;
  for (int tries = 1;; ++tries) {
    const std::string_view head = reader.peek(kHeadBytes);
    const std::optional<Shape> found = shape_of(head);
    const Shape shape = found.value_or(Shape::kObjects);
    JsonConventionDetector detector(row, shape, options);
    const bool is_decided = (detector.decides(head, kGlance) && detector.is_plain()) ||
                            detector.decides(head, kFirstRecords) || detector.decides(head, SIZE_MAX);
    if (file.path == kStandardStream) {
      // A pipe may pause anywhere, and cannot be read twice.
      const bool awaits_more = (!found || !is_decided) && head.size() < kHeadBytes / 2 && tries < kMostPipeWaits;
      if (awaits_more) continue;
    } else if (!is_decided) {
      const auto boundary = [shape](std::string_view text) { return size_of_whole_records(text, shape); };
      for (BlockReader further(file, 0, options.encoding); !further.has_ended();) {
        if (detector.decides(further.next(boundary), SIZE_MAX)) break;
      }
    }
    return {shape, detector.result()};
  }
}

}  // namespace

JsonLayout JsonLayout::from_bytes(const Bytes& bytes, const JsonReadOptions& options) {
  Decoder in(bytes.text());
  JsonLayout layout = bytes.text().empty() ? JsonLayout() : decode<JsonLayout>(in);
  layout.conventions.impose(options.date_order, options.decimal_mark);
  return layout;
}

Bytes JsonLayout::to_bytes() const {
  Encoder out;
  encode(*this, out);
  return Bytes(out.bytes());
}

TextCutter json_cutter(const ValueType& row, const JsonReadOptions& options) {
  const auto shape = [](const Bytes& layout) { return JsonLayout::from_bytes(layout, {}).shape; };
  return {.encoding = options.encoding,
          .begin =
              [&row, options](const FileInfo& file, BlockReader& reader) {
                return TextCutter::Start{sniff_json(file, reader, row, options).to_bytes()};
              },
          .boundary = [shape](std::string_view text,
                              const Bytes& layout) { return size_of_whole_records(text, shape(layout)); },
          .fault_at_end =
              [shape](std::string_view text, const Bytes& layout) {
                const bool is_open = shape(layout) == Shape::kArray && !without_space(text).ends_with(']');
                return is_open ? "its JSON array is never closed, so the file may have been cut short" : "";
              },
          .records_are_lines = [shape](const Bytes& layout) { return shape(layout) == Shape::kLines; }};
}

}  // namespace millrace::formats
