#include "connectors/protobuf/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace millrace::protobuf {
namespace {

using WriteKey = std::function<void(std::string_view key, std::string& out)>;

/// A number must be spelt in its one plain way, or two keys of a struct's map could be one key of the message's.
template <class Number>
WriteKey number_key_writer(const FieldDescriptor& stored, const Field& options) {
  return
      [write = scalar_writer(stored, options, detail::value_type<Number>())](std::string_view key, std::string& out) {
        Number number{};
        if constexpr (std::is_same_v<Number, bool>) number = key == "true";
        else std::from_chars(key.data(), key.data() + key.size(), number);
        if (fmt::to_string(number) != key)
          throw BadValue("the key is not of the type that the .proto gives the map's keys");
        write(&number, out);
      };
}

WriteKey key_writer(const FieldDescriptor& stored, const Field& options) {
  if (stored.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) return number_key_writer<bool>(stored, options);
  if (stored.cpp_type() == FieldDescriptor::CPPTYPE_UINT64) return number_key_writer<std::uint64_t>(stored, options);
  if (stored.cpp_type() != FieldDescriptor::CPPTYPE_STRING) return number_key_writer<std::int64_t>(stored, options);
  return [](std::string_view key, std::string& out) {
    formats::require_utf8(key);
    out.append(key);
  };
}

bool is_set(const Field& optional, const void* row) {
  return optional.type().value_or_null(formats::member(row, optional)) != nullptr;
}

}  // namespace

Writer::Writer(SharedProtoFile file, const Descriptor& message, const ValueType& type) : file_(std::move(file)) {
  try {
    write_ = plan_message(message, type);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

void Writer::write(const void* row, std::string& out) const {
  try {
    Sink sink{out};
    write_(row, sink);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

Writer::Write Writer::plan_message(const Descriptor& message, const ValueType& type) {
  if (type.kind != Kind::kStruct) formats::throw_misfit(message.full_name(), type, "make that a struct");
  const auto& steps = messages_.find_or_make(&message, type, [&] { return plan_fields(message, type); });
  return [&steps](const void* row, Sink& sink) {
    if (++sink.depth > kDeepestMessage) throw BadValue("it is nested more than 100 deep");
    for (const Step& step : steps.get()) {
      try {
        require_no_rival(step, row);
        step.write(formats::member(row, *step.field), sink);
      } catch (const BadValue& error) {
        throw error.within(step.field->name);
      }
    }
    --sink.depth;
  };
}

std::vector<Writer::Step> Writer::plan_fields(const Descriptor& message, const ValueType& type) {
  const std::vector<const Field*> fields = fields_of_message(message, type);
  for (const Field& field : type.fields) {
    if (std::ranges::count(fields, &field) == 0) formats::throw_would_be_lost(field);
  }
  std::vector<Step> steps;
  for (int index = 0; const Field* field : fields) {
    const FieldDescriptor& stored = *message.field(index++);
    try {
      if (field == nullptr && stored.is_required()) throw BadValue("it is required, and the struct has no such field");
      if (field == nullptr) continue;
      Step step{&stored, field, plan_field(stored, *field, field->type())};
      add_rivals(step, steps);
      steps.push_back(std::move(step));
    } catch (const BadValue& error) {
      throw error.within(stored.name());
    }
  }
  std::ranges::sort(steps, {}, [](const Step& step) { return step.stored->number(); });
  return steps;
}

void Writer::add_rivals(Step& step, const std::vector<Step>& earlier) {
  const auto* const oneof = step.stored->containing_oneof();
  for (const Step& other : earlier) {
    if (oneof == nullptr || other.stored->containing_oneof() != oneof) continue;
    if (step.field->type().kind != Kind::kOptional || other.field->type().kind != Kind::kOptional)
      throw BadValue(fmt::format("it is in a oneof with {:?}, so each must be a std::optional", other.field->name));
    step.rivals.push_back(other.field);
  }
}

void Writer::require_no_rival(const Step& step, const void* row) {
  for (const Field* rival : step.rivals) {
    if (is_set(*step.field, row) && is_set(*rival, row))
      throw BadValue(fmt::format("it is in a oneof with {:?}, and both have a value", rival->name));
  }
}

Writer::Write Writer::plan_field(const FieldDescriptor& stored, const Field& field, const ValueType& type) {
  if (type.kind == Kind::kOptional) {
    const bool can_be_absent =
        stored.is_repeated() || (!stored.is_required() && (stored.has_presence() || spells_its_value(stored, type)));
    const char* const fault =
        stored.is_required() ? "it has no value, and the .proto requires one"
                             : "it has no value, and would be read as zero or empty; mark it optional in the .proto";
    return [&type, can_be_absent, fault, write = plan_field(stored, field, type.element())](const void* value,
                                                                                            Sink& sink) {
      if (const void* present = type.value_or_null(value)) return write(present, sink);
      if (!can_be_absent) throw BadValue(fault);
    };
  }
  if (stored.is_map() && type.kind == Kind::kMap) return plan_map(stored, field, type);
  if (stored.is_repeated()) return plan_list(stored, field, type);
  return [tag = Tag::of(stored), omits_zero = !stored.has_presence(), write = plan_value(stored, field, type)](
             const void* value, Sink& sink) { put_value(tag, omits_zero, sink.out, [&] { write(value, sink); }); };
}

Writer::Write Writer::plan_list(const FieldDescriptor& stored, const Field& field, const ValueType& list) {
  if (list.kind != Kind::kList) formats::throw_misfit(description_of(stored), list);
  const Tag tag = Tag::of(stored);
  Write write = plan_value(stored, field, list.element());
  if (stored.is_packed()) {
    return [&list, tag, write = std::move(write)](const void* value, Sink& sink) {
      put_value({tag.number, WireType::kSized}, true, sink.out,
                [&] { list.for_each(value, [&](std::string_view, const void* item) { write(item, sink); }); });
    };
  }
  return [&list, tag, write = std::move(write)](const void* value, Sink& sink) {
    const auto put_item = [&](std::string_view, const void* item) {
      put_value(tag, false, sink.out, [&] { write(item, sink); });
    };
    list.for_each(value, std::cref(put_item));
  };
}

Writer::Write Writer::plan_map(const FieldDescriptor& stored, const Field& field, const ValueType& map) {
  const Descriptor& entry = *stored.message_type();
  return [&map, tag = Tag::of(stored), key_tag = Tag::of(*entry.map_key()), value_tag = Tag::of(*entry.map_value()),
          write_key = key_writer(*entry.map_key(), plain_),
          write_value = plan_value(*entry.map_value(), field, map.element())](const void* value, Sink& sink) {
    const auto put_entry = [&](std::string_view key, const void* item) {
      try {
        put_value(tag, false, sink.out, [&] {
          put_value(key_tag, false, sink.out, [&] { write_key(key, sink.out); });
          put_value(value_tag, false, sink.out, [&] { write_value(item, sink); });
        });
      } catch (const BadValue& error) {
        throw error.within(key);
      }
    };
    map.for_each(value, std::cref(put_entry));
  };
}

Writer::Write Writer::plan_value(const FieldDescriptor& stored, const Field& field, const ValueType& type) {
  if (type.kind == Kind::kOptional) {
    return [&type, write = plan_value(stored, field, type.element())](const void* value, Sink& sink) {
      const void* const present = type.value_or_null(value);
      if (present == nullptr) throw BadValue("an element has no value, and protobuf has no null");
      write(present, sink);
    };
  }
  if (stored.message_type() != nullptr && type.kind == Kind::kStruct) return plan_message(*stored.message_type(), type);
  return [write = scalar_writer(stored, field, type)](const void* value, Sink& sink) { write(value, sink.out); };
}

}  // namespace millrace::protobuf
