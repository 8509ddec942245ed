#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <bitset>

#include "formats/scalar_text.h"
#include "formats/text_pieces.h"
#include "millrace/formats/json_io.h"

namespace millrace {
namespace formats {
namespace {

namespace ondemand = simdjson::ondemand;

std::string_view without_space(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

/// Fills values from JSON. Throws `BadValue`.
class JsonReader {
 public:
  explicit JsonReader(const JsonReadOptions& options) : in_text_{.date_order = options.date_order} {}

  void set_options(const JsonReadOptions& options) { in_text_.date_order = options.date_order; }

  /// `capacity` bytes can be read from the text's start, which must cover simdjson's padding.
  void read_document(std::string_view text, std::size_t capacity, const ValueType& type, void* value) {
    try {
      ondemand::document document = parser_.iterate(text.data(), text.size(), capacity);
      ondemand::value root = document.get_value();
      read(root, Field(), type, value, 0);
      if (!document.at_end()) throw BadValue::of(text, "has more after its first JSON value");
    } catch (const simdjson::simdjson_error& error) {
      if (error.error() == simdjson::UTF8_ERROR) throw BadValue::of(text, "is not UTF-8");
      throw BadValue::of(text, fmt::format("is not valid JSON ({})", error.what()));
    }
  }

 private:
  void read(ondemand::value& json, const Field& field, const ValueType& type, void* value, int depth) {
    const std::string_view token = without_space(json.raw_json_token());
    if (token == "null") return set_null(type, value);
    if (type.kind == Kind::kOptional) {
      const Kind kind = without_optional(type).kind;
      if (token == "\"\"" && kind != Kind::kText && kind != Kind::kBytes && kind != Kind::kRawJson)
        return type.clear(value);
      return read(json, field, type.element(), type.emplace(value), depth);
    }
    if (type.kind == Kind::kRawJson) return read_scalar(without_space(json.raw_json()), in_text_, field, type, value);
    if (token.empty()) throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
    if (!is_scalar(type)) return read_parts(json, token, field, type, value, depth);
    if (token.front() == '{' || token.front() == '[')
      throw BadValue::of(without_space(json.raw_json()), "has parts, and the field has none");
    if (token.front() == '"') {
      const bool is_plain = token.size() > 1 && token.back() == '"' && token.find('\\') == std::string_view::npos;
      // A string that is left unread is skipped as if it might be a key.
      return read_scalar(is_plain ? (json.get_raw_json_string().value(), token.substr(1, token.size() - 2))
                                  : json.get_string(true).value(),
                         in_text_, field, type, value);
    }
    if (type.kind == Kind::kText) require_json(token);
    read_scalar(token, {{DecimalMark::kPoint}}, field, type, value);
  }

  void read_parts(ondemand::value& json, std::string_view token, const Field& field, const ValueType& type, void* value,
                  int depth) {
    if (depth > kDeepestNesting) throw BadValue(fmt::format("it is nested more than {} deep", kDeepestNesting));
    if (token.front() != (type.kind == Kind::kList ? '[' : '{'))
      throw BadValue::of(without_space(json.raw_json()),
                         type.kind == Kind::kList ? "is not a list" : "is not an object");
    if (type.kind == Kind::kStruct) return read_struct(json, type, value, depth);
    type.clear(value);
    const auto add = [&](std::string_view key, ondemand::value item, std::size_t index) {
      try {
        type.add(value, key, [&](void* element) { read(item, field, type.element(), element, depth + 1); });
      } catch (const BadValue& error) {
        throw error.within(type.kind == Kind::kList ? fmt::format("[{}]", index) : std::string(key));
      }
    };
    if (type.kind == Kind::kList) {
      for (std::size_t index = 0; ondemand::value item : json.get_array()) add({}, item, index++);
    } else {
      for (ondemand::field item : json.get_object()) {
        const std::string_view key = item.unescaped_key(true);
        add(key, item.value(), 0);
      }
    }
  }

  void read_struct(ondemand::value& json, const ValueType& type, void* value, int depth) {
    const std::vector<Field>& fields = type.fields;
    Seen seen;
    for (auto&& found : json.get_object()) {
      if (found.error() != simdjson::SUCCESS) throw simdjson::simdjson_error(found.error());
      ondemand::field& item = found.value_unsafe();
      std::string_view key = item.escaped_key();
      std::size_t index = seen.next < fields.size() && fields[seen.next].name == key ? seen.next : fields.size();
      if (index == fields.size() && key.find('\\') != std::string_view::npos) key = item.unescaped_key(true);
      if (index == fields.size()) index = find_field(fields, key);
      if (index == fields.size() || !seen.take(index, fields[index], key)) continue;
      const Field& field = fields[index];
      try {
        if (!field.has_default || !item.value().is_null())
          read(item.value(), field, field.type(), member(value, field), depth + 1);
      } catch (const BadValue& error) {
        throw error.within(key);
      }
    }
    for (std::size_t index = 0; index < fields.size(); ++index) {
      if (!seen.at_all[index] && is_required(fields[index]))
        throw BadValue("it is missing, and the field is not a std::optional", fields[index].name);
    }
  }

  /// Which fields an object has had keys for.
  struct Seen {
    /// A key that is spelt as its field is wins over one that is only like it. Returns whether this one counts.
    bool take(std::size_t index, const Field& field, std::string_view key) {
      const bool is_exact = key == field.name;
      if (at_all[index] && is_exact == exactly[index]) throw BadValue("it is there twice", field.name);
      if (exactly[index]) return false;
      at_all[index] = true;
      exactly[index] = is_exact;
      next = index + 1;
      return true;
    }

    std::bitset<detail::kMaxStructFields> at_all;
    std::bitset<detail::kMaxStructFields> exactly;
    std::size_t next = 0;
  };

  static std::size_t find_field(const std::vector<Field>& fields, std::string_view key) {
    auto found = std::ranges::find(fields, key, &Field::name);
    if (found == fields.end())
      found = std::ranges::find_if(fields, [key](const Field& field) { return are_same_name(key, field.name); });
    return static_cast<std::size_t>(found - fields.begin());
  }

  ondemand::parser parser_;
  Conventions in_text_;
};

class JsonLinesParser final : public detail::RowParser {
 public:
  JsonLinesParser(const ValueType& row, const JsonReadOptions& options) : row_(row), reader_(options) {}

  void start(detail::FilePiece piece) override {
    piece_ = std::move(piece);
    std::string& text = piece_.text.edit();
    const std::size_t size = text.size();
    text.append(simdjson::SIMDJSON_PADDING, ' ');
    rest_ = std::string_view(text).substr(0, size);
  }

  Found next(void* row, BadInput& bad) override {
    while (!rest_.empty()) {
      const std::string_view whole = rest_.substr(0, size_of_first_line(rest_));
      const std::size_t capacity = rest_.size() + simdjson::SIMDJSON_PADDING;
      rest_.remove_prefix(whole.size());
      // Files that were joined end to end have their byte order marks inside.
      const std::string_view line = without_space(whole.substr(whole.starts_with("\xEF\xBB\xBF") ? 3 : 0));
      if (line.empty()) continue;
      mark_ = whole.data() - piece_.text.text().data();
      try {
        if (!line.starts_with('{') || !line.ends_with('}'))
          throw BadValue::of(line, "is not one whole JSON object, as each line of JSON Lines must be");
        reader_.read_document(line, capacity - static_cast<std::size_t>(line.data() - whole.data()), row_, row);
        return Found::kRow;
      } catch (const BadValue& error) {
        bad = lines_.bad_row(piece_, static_cast<std::size_t>(whole.data() - piece_.text.text().data()), whole, error,
                             "key");
        return Found::kBadInput;
      }
    }
    return Found::kEnd;
  }

  std::int64_t mark() const override { return mark_; }
  std::string place_of(std::int64_t mark) override { return lines_.place_of(piece_, static_cast<std::size_t>(mark)); }

 private:
  std::int64_t mark_ = 0;
  const ValueType& row_;
  JsonReader reader_;
  detail::FilePiece piece_;
  std::string_view rest_;
  LineFinder lines_;
};

TextCutter::Start begin_json(const FileInfo&, BlockReader& reader) {
  const std::string_view head = without_space(reader.peek(1024));
  if (head.starts_with('['))
    throw std::runtime_error(
        "this is a JSON array, and not JSON Lines, which has an object on each line; convert it with jq -c '.[]'");
  if (head.starts_with("{\n") || head.starts_with("{\r"))
    throw std::runtime_error(
        "this JSON is spread over lines, but JSON Lines has an object on each; convert it with jq -c .");
  return {};
}

}  // namespace
}  // namespace formats

detail::RowFormat detail::json_format(const ValueType& row, const JsonReadOptions& options) {
  const auto cut = [](const PCollection<FileInfo>& files) {
    return formats::cut_text(
        files,
        {formats::begin_json, [](std::string_view text, const Bytes&) { return size_of_whole_lines(text); }, true});
  };
  return {cut, [&row, options] { return std::make_unique<formats::JsonLinesParser>(row, options); }};
}

void detail::read_json(std::string_view text, const ValueType& type, void* value, const JsonReadOptions& options) {
  thread_local formats::JsonReader reader({});
  thread_local std::string padded;
  padded.assign(text).append(simdjson::SIMDJSON_PADDING, ' ');
  reader.set_options(options);
  try {
    reader.read_document(std::string_view(padded).substr(0, text.size()), padded.size(), type, value);
  } catch (const formats::BadValue& error) {
    throw std::invalid_argument(error.describe("key"));
  }
}

}  // namespace millrace
