#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <optional>
#include <utility>

#include "base/byte_order_mark.h"
#include "connectors/formats/folder_columns.h"
#include "connectors/formats/json_layout.h"
#include "connectors/formats/json_plain_rows.h"
#include "connectors/formats/json_records.h"

namespace millrace {
namespace formats {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::size_t kJsonPaddingBytes = std::max(simdjson::SIMDJSON_PADDING, kPaddingBytes);

/// Fills values from JSON. Throws `BadValue`.
class JsonReader {
 public:
  void set_conventions(FileConventions conventions) { conventions_ = std::move(conventions); }

  /// They fill the fields that the outermost object has no keys for.
  void set_folders(std::vector<FolderColumn> folders) { folders_ = std::move(folders); }

  /// `capacity` bytes can be read from the text's start, which must cover simdjson's padding.
  void read_document(std::string_view text, std::size_t capacity, const ValueType& type, void* value) {
    try {
      ondemand::document document = parser_.iterate(text.data(), text.size(), capacity);
      ondemand::value root = document.get_value();
      read(root, Field(), type, value, 0);
      if (!document.at_end()) throw BadValue::of(text, "has more after its first JSON value");
    } catch (const simdjson::simdjson_error& error) {
      throw not_json(text, error);
    }
  }

  /// For a document that is a number, a string or a literal. simdjson reads those as values only within a list.
  void read_lone_scalar(std::string_view text, const ValueType& type, void* value) {
    const simdjson::padded_string list(fmt::format("[{}]", text));
    try {
      ondemand::document document = parser_.iterate(list);
      std::size_t count = 0;
      for (ondemand::value item : document.get_array()) {
        if (++count == 1) read(item, Field(), type, value, 0);
      }
      if (count != 1 || !document.at_end()) throw BadValue::of(text, "is not one JSON value");
    } catch (const simdjson::simdjson_error& error) {
      throw not_json(text, error);
    }
  }

 private:
  static BadValue not_json(std::string_view text, const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::UTF8_ERROR) return BadValue::of(text, "is not UTF-8");
    return BadValue::of(text, fmt::format("is not valid JSON ({})", error.what()));
  }

  void read(ondemand::value& json, const Field& field, const ValueType& type, void* value, int depth) {
    const std::string_view token = without_space(json.raw_json_token());
    if (token == "null") return set_null(type, value);
    if (type.kind == Kind::kOptional) {
      const Kind kind = without_optional(type).kind;
      if (token == "\"\"" && kind != Kind::kText && kind != Kind::kBytes && kind != Kind::kRawJson)
        return type.clear(value);
      return read(json, field, type.element(), type.emplace(value), depth);
    }
    if (type.kind == Kind::kRawJson) return read_scalar(without_space(json.raw_json()), {}, field, type, value);
    if (token.empty()) throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
    if (!is_scalar(type)) return read_parts(json, token, field, type, value, depth);
    if (token.front() == '{' || token.front() == '[')
      throw BadValue::of(without_space(json.raw_json()), "has parts, and the field has none");
    if (token.front() == '"') {
      const bool is_plain = token.size() > 1 && token.back() == '"' && token.find('\\') == std::string_view::npos;
      // A string that is left unread is skipped as if it might be a key.
      if (is_plain) json.get_raw_json_string().value();
      const std::string_view text = is_plain ? token.substr(1, token.size() - 2) : json.get_string(true).value();
      return read_scalar(text, conventions_.of(field), field, type, value);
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
    if (depth == 0) {
      for (const FolderColumn& folder : folders_) {
        const auto index = static_cast<std::size_t>(folder.field - fields.data());
        if (!seen.at_all[index]) fill_from_folder(folder, conventions_.others.date_order, value);
        seen.at_all[index] = true;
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

  ondemand::parser parser_;
  FileConventions conventions_;
  std::vector<FolderColumn> folders_;
};

/// Reads one message into a new struct, if it is plain. The text must be followed by padding of line feeds.
bool read_plain_message(std::string_view text, const ValueType& type, void* value, DecimalMark mark) {
  if (type.kind != Kind::kStruct || text.empty() || !is_utf8(text)) return false;
  thread_local std::map<std::pair<const ValueType*, DecimalMark>, JsonPlainRows> readers;
  JsonPlainRows& reader = readers.try_emplace({&type, mark}, type, FileConventions{{{mark}}}).first->second;
  return reader.read_without_reset(text, value) == text.size();
}

class JsonParser final : public detail::RowParser {
 public:
  JsonParser(const ValueType& row, JsonReadOptions options)
      : row_(row), options_(std::move(options)), lines_(options_.encoding) {}

  void start(detail::FilePiece piece) override {
    JsonLayout layout = JsonLayout::from_bytes(piece.layout, options_);
    if (!plain_rows_ || piece.layout != piece_.layout) plain_rows_.emplace(row_, layout.conventions);
    piece_ = std::move(piece);
    reader_.set_conventions(std::move(layout.conventions));
    std::vector<FolderColumn> folders = folder_columns(piece_.file.path, row_);
    may_have_plain_rows_ = folders.empty() && is_utf8(piece_.text.text());
    reader_.set_folders(std::move(folders));
    std::string& text = piece_.text.edit();
    const std::size_t size = text.size();
    text.append(kJsonPaddingBytes, '\n');
    const std::string_view all = std::string_view(text).substr(0, size);
    const bool has_lines = layout.shape == JsonLayout::Shape::kLines;
    lines_left_ = has_lines ? all : "";
    run_ = has_lines ? "" : all;
    run_position_ = 0;
  }

  Found next_rows(const detail::RowSlots& slots, std::size_t& filled, BadInput& bad) override {
    return read_plain_rows_first(*this, slots, filled, bad,
                                 [this](const detail::RowSlots& rest) { return read_plain_rows(rest); });
  }

  Found next(void* row, BadInput& bad) override {
    while (true) {
      const bool is_line = run_.empty();
      if (is_line && lines_left_.empty()) return Found::kEnd;
      const bool may_be_object = is_line ? take_line() : take_from_run();
      if (record_.empty()) continue;
      std::optional<BadValue> error;
      if (may_be_object && try_read(row, error)) return Found::kRow;
      if (is_line && is_run_of_objects(record_)) {
        // Whatever the line has put in the row is from its first object, which is read again.
        run_ = record_;
        run_position_ = 0;
        continue;
      }
      if (!error)
        error = BadValue::of(record_, is_line ? "is not one whole JSON object, as each line of JSON Lines must be"
                                              : "is not a whole JSON object");
      bad = lines_.bad_row(piece_, static_cast<std::size_t>(mark()), record_, encoding_fault(record_).value_or(*error),
                           "key");
      return Found::kBadInput;
    }
  }

  std::int64_t mark() const override { return record_.data() - piece_.text.text().data(); }
  std::string place_of(std::int64_t mark) override { return lines_.place_of(piece_, static_cast<std::size_t>(mark)); }

 private:
  std::size_t read_plain_rows(const detail::RowSlots& slots) {
    if (!plain_rows_ || !may_have_plain_rows_ || !run_.empty()) return 0;
    std::size_t rows = 0;
    for (; rows < slots.marks.size() && !lines_left_.empty(); ++rows) {
      const std::size_t size = plain_rows_->read(lines_left_, slots, slots.at(rows));
      if (size == 0) break;
      slots.marks[rows] = lines_left_.data() - piece_.text.text().data();
      lines_left_.remove_prefix(size);
    }
    return rows;
  }

  // Each of these sets the record, and returns false if that cannot be an object.
  bool take_line() {
    const std::string_view line = lines_left_.substr(0, size_of_first_line(lines_left_));
    lines_left_.remove_prefix(line.size());
    record_ = without_space(line.substr(line.starts_with(detail::kByteOrderMark) ? detail::kByteOrderMark.size() : 0));
    return record_.starts_with('{') && record_.ends_with('}');
  }

  bool take_from_run() {
    const JsonRecord found = next_json_record(run_, run_position_);
    record_ = without_space(found.of(run_));
    run_position_ = found.end;
    if (found.state == JsonRecord::State::kNone) run_ = {};
    return found.state == JsonRecord::State::kWhole;
  }

  bool try_read(void* row, std::optional<BadValue>& error) {
    try {
      reader_.read_document(record_, piece_.text.text().size() - static_cast<std::size_t>(mark()), row_, row);
      return true;
    } catch (const BadValue& thrown) {
      error = thrown;
      return false;
    }
  }

  const ValueType& row_;
  JsonReadOptions options_;
  JsonReader reader_;
  std::optional<JsonPlainRows> plain_rows_;
  bool may_have_plain_rows_ = false;
  detail::FilePiece piece_;
  LineFinder lines_;
  std::string_view record_;
  std::string_view lines_left_;
  std::string_view run_;  ///< Objects that are not found by their lines. They come before any lines that are left.
  std::size_t run_position_ = 0;
};

}  // namespace
}  // namespace formats

detail::RowFormat detail::json_format(const ValueType& row, const JsonReadOptions& options) {
  const auto cut = [&row, options](const PCollection<FileInfo>& files) {
    try {
      check_encoding(options.encoding);
    } catch (const std::exception& error) {
      builder_of(files).refuse(error.what());
    }
    return formats::cut_text(files, formats::json_cutter(row, options));
  };
  return {cut, [&row, options] { return std::make_unique<formats::JsonParser>(row, options); }};
}

void detail::read_json(std::string_view text, const ValueType& type, void* value, const JsonReadOptions& options) {
  thread_local formats::JsonReader reader;
  thread_local std::string padded;
  padded.assign(text).append(formats::kJsonPaddingBytes, '\n');
  if (formats::read_plain_message({padded.data(), text.size()}, type, value, options.decimal_mark)) return;
  reader.set_conventions({{{options.decimal_mark}, options.date_order}});
  try {
    const std::string_view json = formats::without_space(text);
    const bool is_lone_scalar =
        formats::is_scalar(formats::without_optional(type)) && !json.starts_with('{') && !json.starts_with('[');
    if (is_lone_scalar || json == "null") return reader.read_lone_scalar(json, type, value);
    reader.read_document(std::string_view(padded).substr(0, text.size()), padded.size(), type, value);
  } catch (const formats::BadValue& error) {
    throw std::invalid_argument(error.describe("key"));
  }
}

}  // namespace millrace
