#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <vector>

#include "connectors/formats/plain_writer.h"
#include "connectors/formats/scalar_text.h"
#include "millrace/formats/json_io.h"

namespace millrace {
namespace formats {
namespace {

void write_string(std::string_view text, std::string& out) {
  require_utf8(text);
  out.push_back('"');
  for (const char c : text) {
    if (c == '"' || c == '\\') out.append({'\\', c});
    else if (c == '\n') out.append("\\n");
    else if (static_cast<unsigned char>(c) < ' ')
      fmt::format_to(std::back_inserter(out), "\\u{:04x}", static_cast<int>(c));
    else out.push_back(c);
  }
  out.push_back('"');
}

bool is_written_as_string(const Field& field, const ValueType& type) {
  // Most readers pass a bare number through a double, which would alter a decimal.
  return type.kind == Kind::kBytes || type.kind == Kind::kDecimal ||
         ((type.kind == Kind::kTime || type.kind == Kind::kDate) && field.epoch_unit.count() <= 0);
}

void write_plain_value(const Field& field, const ValueType& type, const void* value, const JsonWriteOptions& options,
                       std::string& out) {
  if (type.kind == Kind::kText) return write_string(as<std::string>(value), out);
  // JSON has no NaN or infinity. Polars refuses the bare words, and pyarrow a column that mixes strings with numbers.
  const bool is_non_finite = type.kind == Kind::kFloat && !std::isfinite(get_float(type, value));
  if (is_non_finite && !options.spells_non_finite) {
    out.append("null");
    return;
  }
  const bool is_string = is_non_finite || is_written_as_string(field, type);
  if (is_string) out.push_back('"');
  const auto start = std::ssize(out);
  write_scalar(field, type, value, out);
  // In valid JSON, a line ending can only be white space.
  if (type.kind == Kind::kRawJson)
    std::replace_if(out.begin() + start, out.end(), [](char c) { return c == '\n' || c == '\r'; }, ' ');
  if (is_string) out.push_back('"');
}

void write_value(const Field& field, const ValueType& type, const void* value, const JsonWriteOptions& options,
                 std::string& out) {
  if (is_scalar(type)) return write_plain_value(field, type, value, options, out);
  if (type.kind == Kind::kOptional) {
    if (const void* inner = type.value_or_null(value)) return write_value(field, type.element(), inner, options, out);
    out.append("null");
    return;
  }
  out.push_back(type.kind == Kind::kList ? '[' : '{');
  const std::size_t start = out.size();
  const auto write_part = [&](std::string_view key, const Field& described, const ValueType& part_type,
                              const void* part) {
    if (out.size() > start) out.push_back(',');
    try {
      if (type.kind != Kind::kList) {
        write_string(key, out);
        out.push_back(':');
      }
      write_value(described, part_type, part, options, out);
    } catch (const BadValue& error) {
      throw type.kind == Kind::kList ? error : error.within(key);
    }
  };
  for (const Field& each : type.fields) write_part(each.name, each, each.type(), member(value, each));
  if (type.kind != Kind::kStruct)
    type.for_each(value,
                  [&](std::string_view key, const void* element) { write_part(key, field, type.element(), element); });
  out.push_back(type.kind == Kind::kList ? ']' : '}');
}

/// Writes rows of one type. The structs within a row are laid out flat, as values with fixed text between them. It
/// writes plain values itself, and leaves each of the others to `write_value`.
class JsonRowPlan {
 public:
  JsonRowPlan(const ValueType& row, const JsonWriteOptions& options) : row_(&row), options_(options) {
    add_struct(row, 0);
  }

  void operator()(const void* row, std::string& out) const {
    const std::size_t start = out.size();
    try {
      write(row, out);
    } catch (const BadValue&) {
      // The general writer meets the fault again, and says which field has it.
      out.resize(start);
      detail::write_json(*row_, row, options_, out);
    }
  }

 private:
  struct Step {
    std::string before;  ///< It is padded to whole lanes.
    std::size_t before_size;
    std::size_t offset;
    const Field* field;
    const void* (*value_or_null)(const void*);  ///< It is null unless the field is an optional.
    bool is_text;
    bool is_quoted;
    PlainWriter writer;
  };

  void add_struct(const ValueType& type, std::size_t offset) {
    after_.push_back('{');
    for (const Field& field : type.fields) {
      if (&field != &type.fields.front()) after_.push_back(',');
      write_string(field.name, after_);
      after_.push_back(':');
      const ValueType& declared = field.type();
      if (declared.kind == Kind::kStruct) {
        add_struct(declared, offset + field.offset);
        continue;
      }
      const ValueType& held = declared.kind == Kind::kOptional ? declared.element() : declared;
      const bool is_text = held.kind == Kind::kText;
      steps_.push_back({after_ + std::string(kLaneBytes, ' '),
                        after_.size(),
                        offset + field.offset,
                        &field,
                        declared.value_or_null,
                        is_text,
                        is_text || is_written_as_string(field, held),
                        {field, held}});
      after_.clear();
    }
    after_.push_back('}');
  }

  void write(const void* row, std::string& out) const {
    RowBuffer buffer(out);
    char* at = buffer.begin();
    for (const Step& step : steps_) {
      for (std::size_t done = 0; done < step.before_size; done += kLaneBytes) {
        std::memcpy(at, &step.before[done], kLaneBytes);
        at = buffer.with_room(at + std::min(kLaneBytes, step.before_size - done));
      }
      const void* const value = static_cast<const char*>(row) + step.offset;
      if (char* const end = write_plain(step, value, at)) {
        at = end;
      } else {
        at = buffer.flush(at);
        write_value(*step.field, step.field->type(), value, options_, out);
      }
    }
    buffer.flush(at);
    for (const char c : after_) out.push_back(c);
  }

  static char* write_plain(const Step& step, const void* value, char* at) {
    if (step.value_or_null != nullptr) value = step.value_or_null(value);
    if (value == nullptr) return std::ranges::copy(std::string_view("null"), at).out;
    if (!step.is_quoted) return step.writer.write(value, at);
    *at++ = '"';
    at = step.is_text ? write_text(as<std::string>(value), at) : step.writer.write(value, at);
    if (at == nullptr) return nullptr;
    *at = '"';
    return at + 1;
  }

  static char* write_text(const std::string& text, char* at) {
    const auto needs_escape = [](ByteLane lane) { return (lane == '"') | (lane == '\\') | ((lane & ~0x1F) == 0); };
    return copy_plain_text(text, at, needs_escape) ? at + text.size() : nullptr;
  }

  const ValueType* row_;
  JsonWriteOptions options_;
  std::vector<Step> steps_;
  std::string after_;  ///< The text after the last step.
};

}  // namespace
}  // namespace formats

std::function<void(const void*, std::string&)> detail::plan_json_rows(const ValueType& row,
                                                                      const JsonWriteOptions& options) {
  return formats::JsonRowPlan(row, options);
}

void detail::write_json(const ValueType& type, const void* value, const JsonWriteOptions& options, std::string& out) {
  try {
    formats::write_value(Field(), type, value, options, out);
  } catch (const formats::BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

}  // namespace millrace
