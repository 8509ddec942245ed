#include "connectors/avro/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace millrace::avro {
namespace {

void read_items(const Node& node, const ValueType& type, const ReadValue& read_item, Input& in, void* container) {
  if (++in.depth > formats::kDeepestNesting) Input::fail("it is nested more than 200 deep");
  type.clear(container);
  const std::function<void(void*)> fill = [&](void* element) { read_item(in, element); };
  std::size_t index = 0;
  while (std::uint64_t count = in.item_count(node)) {
    for (; count > 0; --count, ++index) {
      in.memory.add_element_of(type);
      const std::string_view key = type.kind == Kind::kMap ? in.sized() : std::string_view();
      if (!key.empty()) formats::require_utf8(key);
      try {
        type.add(container, key, fill);
      } catch (const BadValue& error) {
        throw error.within(type.kind == Kind::kMap ? std::string(key) : fmt::format("[{}]", index));
      }
    }
  }
  --in.depth;
}

}  // namespace

Reader::Reader(SharedSchema schema, const ValueType& type, const formats::Conventions& conventions,
               std::vector<const Field*> supplied)
    : schema_(std::move(schema)), conventions_(conventions), supplied_(std::move(supplied)) {
  if (root().type != Node::Type::kRecord) supplied_.clear();
  try {
    read_ = plan(root(), whole_, type);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

void Reader::read_message(std::string_view bytes, void* value) const {
  Input in(bytes);
  try {
    read(in, value);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
  if (in.remaining() > 0)
    throw std::invalid_argument(fmt::format("{} bytes are left over, so it has another schema", in.remaining()));
}

bool Reader::lacks(const Field& field) const { return std::ranges::count(supplied_, &field) > 0; }

ReadValue Reader::plan(const Node& node, const Field& field, const ValueType& type) {
  using enum Node::Type;
  if (node.type == kUnion) return plan_union(node, field, type);
  if (node.type == kNull) return plan_null(field, type);
  if (type.kind == Kind::kOptional) return plan_optional(node, field, type);
  if (node.type < kArray) return scalar_reader(node, field, type, conventions_);
  if (node.type == kRecord && type.kind == Kind::kStruct) return plan_record(node, type);
  if ((node.type == kArray && type.kind == Kind::kList) || (node.type == kMap && type.kind == Kind::kMap))
    return plan_container(node, field, type);
  formats::throw_misfit(node.description(), type);
}

ReadValue Reader::plan_null(const Field& field, const ValueType& type) {
  // A default is the field's own, and not that of the elements within it.
  if (field.has_default && &field.type() == &type) {
    keeps_initial_values_ = true;
    return [](Input&, void*) {};
  }
  return [&type](Input&, void* value) { formats::set_null(type, value); };
}

/// As the specification says, a branch that does not fit is an error only for the values that take it.
ReadValue Reader::plan_union(const Node& node, const Field& field, const ValueType& type) {
  std::vector<ReadValue> branches;
  std::optional<BadValue> misfit;
  bool fits_some_value = false;
  for (const Node* branch : node.parts) {
    try {
      branches.push_back(plan(*branch, field, type));
      fits_some_value = fits_some_value || branch->type != Node::Type::kNull;
    } catch (const BadValue& error) {
      branches.emplace_back([error](Input&, void*) { throw BadValue(error); });
      if (!misfit) misfit = error;
    }
  }
  if (misfit && !fits_some_value) throw BadValue(*misfit);
  return [branches = std::move(branches)](Input& in, void* value) { branches[in.choice(branches.size())](in, value); };
}

ReadValue Reader::plan_optional(const Node& node, const Field& field, const ValueType& type) {
  ReadValue read_present = plan(node, field, type.element());
  if (type.element().kind != Kind::kText)
    return [&type, read = std::move(read_present)](Input& in, void* value) { read(in, type.emplace(value)); };
  // A string that is already there has a buffer to use again.
  return [&type, read = std::move(read_present)](Input& in, void* value) {
    const void* const present = type.value_or_null(value);
    read(in, present != nullptr ? const_cast<void*>(present) : type.emplace(value));
  };
}

ReadValue Reader::plan_container(const Node& node, const Field& field, const ValueType& type) {
  return [&node, &type, read_item = plan(*node.parts.front(), field, type.element())](Input& in, void* value) {
    read_items(node, type, read_item, in, value);
  };
}

ReadValue Reader::plan_record(const Node& node, const ValueType& type) {
  const auto& steps = records_.find_or_make(&node, type, [&] { return plan_members(node, type); });
  return [&steps](Input& in, void* row) {
    for (const Step& step : steps.get()) {
      try {
        step.read(in, static_cast<char*>(row) + step.offset);
      } catch (const BadValue& error) {
        throw error.within(step.name);
      }
    }
  };
}

std::vector<Reader::Step> Reader::plan_members(const Node& node, const ValueType& type) {
  const std::vector<const Field*> fields = fields_of_members(node, type);
  const bool is_row = &node == &root();
  for (const Field& field : type.fields) {
    if (std::ranges::count(fields, &field) > 0) {
      if (is_row) std::erase(supplied_, &field);
      continue;
    }
    if (formats::is_required(field) && !(is_row && lacks(field))) formats::throw_not_in_schema(field);
    keeps_initial_values_ = true;
  }
  std::vector<Step> steps;
  for (std::size_t index = 0; const Node::Member& member : node.members) {
    const Field* const field = fields[index++];
    const Node& stored = *member.type;
    if (field == nullptr) {
      if (!stored.takes_no_bytes) steps.push_back({[&stored](Input& in, void*) { in.skip(stored); }, 0, member.name});
      continue;
    }
    try {
      steps.push_back({plan(stored, *field, field->type()), field->offset, member.name});
    } catch (const BadValue& error) {
      throw error.within(member.name);
    }
  }
  return steps;
}

}  // namespace millrace::avro
