#include "connectors/protobuf/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace millrace::protobuf {

/// Reads one message. Repeated fields are filled as their elements come. The others are only noted, and are set at the
/// end, since a later value may replace them, or unset them if they are in a oneof.
class Reader::MessageScan {
 public:
  MessageScan(const MessagePlan& plan, void* row, Usage& usage) : plan_(plan), row_(row), usage_(usage) {}

  void read(std::string_view message) {
    for (std::size_t index = 0; index < plan_.slots.size(); ++index) {
      if (plan_.slots[index].container != nullptr) start_container(index);
    }
    for (BinaryInput in(message); in.remaining() > 0;) {
      const Tag tag = take_tag(in);
      const std::string_view bytes = take_value(in, tag);
      const auto route = std::ranges::lower_bound(plan_.routes, tag.number, {}, &Route::number);
      if (route == plan_.routes.end() || route->number != tag.number) continue;
      present_ &= ~route->rivals;
      if (route->slot < 0) continue;
      const auto index = static_cast<std::size_t>(route->slot);
      naming_errors(index, [&] { note(index, tag, bytes); });
    }
    for (std::size_t index = 0; index < plan_.slots.size(); ++index) {
      if (plan_.slots[index].container == nullptr) naming_errors(index, [&] { set(index); });
    }
  }

 private:
  template <class Action>
  void naming_errors(std::size_t index, const Action& action) const {
    try {
      action();
    } catch (const BadValue& error) {
      throw error.within(plan_.slots[index].field->name);
    }
  }

  void start_container(std::size_t index) {
    const Slot& slot = plan_.slots[index];
    void* value = formats::member(row_, *slot.field);
    for (const ValueType* type = &slot.field->type(); type != slot.container; type = &type->element())
      value = type->emplace(value);
    slot.container->clear(value);
    found_[index].container = value;
  }

  void note(std::size_t index, Tag tag, std::string_view bytes) {
    const Slot& slot = plan_.slots[index];
    Found& found = found_[index];
    if (tag.type != slot.tag.type) {
      // Repeated numbers may be packed or not, whatever the .proto says.
      if (slot.container == nullptr || slot.is_message || tag.type != WireType::kSized)
        throw_wrong_wire_type(tag.type, slot.tag.type);
      for (BinaryInput in(bytes); in.remaining() > 0;) slot.read(take_value(in, slot.tag), found.container, usage_);
    } else if (slot.container != nullptr) {
      slot.read(bytes, found.container, usage_);
    } else {
      if (slot.is_message && present_[index]) bytes = join_parts({found.bytes, found.size}, bytes, joined_[index]);
      found.bytes = bytes.data();
      found.size = bytes.size();
      present_[index] = true;
    }
  }

  void set(std::size_t index) const {
    const Slot& slot = plan_.slots[index];
    void* const value = formats::member(row_, *slot.field);
    if (present_[index]) {
      slot.read({found_[index].bytes, found_[index].size}, value, usage_);
    } else {
      slot.read_absent(value, usage_);
    }
  }

  /// It has no initial values, since clearing a hundred would cost more than reading a small message.
  struct Found {
    const char* bytes;
    std::size_t size;
    void* container;
  };

  const MessagePlan& plan_;
  void* row_;
  Usage& usage_;
  SlotSet present_;
  std::array<Found, detail::kMaxStructFields> found_;
  std::map<std::size_t, std::string> joined_;
};

Reader::Reader(SharedProtoFile file, const Descriptor& message, const ValueType& type,
               const formats::Conventions& conventions)
    : file_(std::move(file)), conventions_(conventions) {
  try {
    read_ = plan_message(message, type);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

void Reader::read(std::string_view bytes, void* row) const {
  try {
    Usage usage;
    read_(bytes, row, usage);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

Reader::ReadValue Reader::plan_message(const Descriptor& message, const ValueType& type) {
  if (type.kind != Kind::kStruct) formats::throw_misfit(message.full_name(), type, "make that a struct");
  if (type.fields.size() > detail::kMaxStructFields) throw BadValue("its struct has more than 100 fields");
  const auto& plan = messages_.find_or_make(&message, type, [&] { return plan_fields(message, type); });
  return [&plan](std::string_view bytes, void* row, Usage& usage) {
    if (++usage.depth > kDeepestMessage) BinaryInput::fail("it is nested more than 100 deep");
    MessageScan(plan.get(), row, usage).read(bytes);
    --usage.depth;
  };
}

Reader::MessagePlan Reader::plan_fields(const Descriptor& message, const ValueType& type) {
  const std::vector<const Field*> fields = fields_of_message(message, type);
  for (const Field& field : type.fields) {
    if (formats::is_required(field) && std::ranges::count(fields, &field) == 0) formats::throw_not_in_schema(field);
  }
  MessagePlan plan;
  std::map<const google::protobuf::OneofDescriptor*, SlotSet> oneofs;
  for (int index = 0; const Field* field : fields) {
    const FieldDescriptor& stored = *message.field(index++);
    plan.routes.push_back({stored.number(), field == nullptr ? -1 : static_cast<int>(plan.slots.size())});
    if (field == nullptr) continue;
    if (stored.containing_oneof() != nullptr) oneofs[stored.containing_oneof()][plan.slots.size()] = true;
    try {
      plan.slots.push_back(plan_slot(stored, *field));
    } catch (const BadValue& error) {
      throw error.within(field->name);
    }
  }
  for (int index = 0; Route& route : plan.routes) {
    route.rivals = oneofs[message.field(index++)->containing_oneof()];
    if (route.slot >= 0) route.rivals[static_cast<std::size_t>(route.slot)] = false;
  }
  std::erase_if(plan.routes, [](const Route& route) { return route.slot < 0 && route.rivals.none(); });
  std::ranges::sort(plan.routes, {}, &Route::number);
  return plan;
}

Reader::Slot Reader::plan_slot(const FieldDescriptor& stored, const Field& field) {
  Slot slot{&field, Tag::of(stored), stored.message_type() != nullptr};
  const ValueType& type = field.type();
  if (stored.is_repeated()) {
    const ValueType& container = formats::without_optional(type);
    slot.container = &container;
    if (stored.is_map() && container.kind == Kind::kMap) {
      slot.read = plan_map_entry(*stored.message_type(), field, container);
      return slot;
    }
    if (container.kind != Kind::kList) formats::throw_misfit(description_of(stored), container);
    slot.read = [&container, read = plan_value(stored, field, container.element())](std::string_view bytes, void* list,
                                                                                    Usage& usage) {
      usage.memory.add(formats::RowMemory::element_bytes(container));
      const auto fill = [&](void* element) { read(bytes, element, usage); };
      container.add(list, {}, std::cref(fill));
    };
    return slot;
  }

  slot.read = plan_value(stored, field, type);
  // Where a field has no presence, as most of proto3's have not, its absence means zero. It is not missing.
  const bool can_be_missing = stored.has_presence() || spells_its_value(stored, type);
  if (can_be_missing && field.has_default) {
    slot.read_absent = [](void*, Usage&) {};
  } else if (can_be_missing && (!formats::is_required(field) || slot.is_message || stored.is_required())) {
    slot.read_absent = [&type](void* value, Usage&) { formats::set_null(type, value); };
  } else {
    slot.read_absent = [read = slot.read, bytes = default_of(stored)](void* value, Usage& usage) {
      usage.memory.add(bytes.size());
      read(bytes, value, usage);
    };
  }
  return slot;
}

Reader::ReadValue Reader::plan_value(const FieldDescriptor& stored, const Field& field, const ValueType& type) {
  if (type.kind == Kind::kOptional) {
    return [&type, read = plan_value(stored, field, type.element()), is_spelt = spells_its_value(stored, type)](
               std::string_view bytes, void* value, Usage& usage) {
      if (is_spelt && bytes.empty()) return type.clear(value);
      read(bytes, type.emplace(value), usage);
    };
  }
  if (stored.message_type() != nullptr && type.kind == Kind::kStruct) return plan_message(*stored.message_type(), type);
  return [read = scalar_reader(stored, field, type, conventions_)](std::string_view bytes, void* value, Usage&) {
    read(bytes, value);
  };
}

Reader::ReadValue Reader::plan_map_entry(const Descriptor& entry, const Field& field, const ValueType& map) {
  const FieldDescriptor& values = *entry.map_value();
  return
      [&map, key_tag = Tag::of(*entry.map_key()), value_tag = Tag::of(values),
       holds_messages = values.message_type() != nullptr,
       read_key = scalar_reader(*entry.map_key(), plain_, detail::value_type<std::string>(), {}),
       read_value = plan_value(values, field, map.element())](std::string_view bytes, void* container, Usage& usage) {
        usage.memory.add(formats::RowMemory::element_bytes(map));
        std::string key;
        read_key(find_value(bytes, key_tag), &key);
        std::string joined;
        const std::string_view value = find_value(bytes, value_tag, holds_messages ? &joined : nullptr);
        const auto fill = [&](void* element) { read_value(value, element, usage); };
        try {
          map.add(container, key, std::cref(fill));
        } catch (const BadValue& error) {
          throw error.within(key);
        }
      };
}

}  // namespace millrace::protobuf
