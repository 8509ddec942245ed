#include "connectors/avro/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace millrace::avro {
namespace {

/// Reads an array or a map.
struct ItemsReader {
  [[gnu::flatten]] void operator()(Input& in, void* container) const {
    if (++in.depth > formats::kDeepestNesting) Input::fail("it is nested more than 200 deep");
    type.clear(container);
    std::size_t index = 0;
    while (std::uint64_t count = in.item_count(node)) {
      in.memory.add(count * element_bytes);
      for (; count > 0; --count) add_item(in, container, index++);
    }
    --in.depth;
  }

  void add_item(Input& in, void* container, std::size_t index) const {
    std::string_view key;
    if (type.kind == Kind::kMap) {
      key = in.sized();
      formats::require_utf8(key);
    }
    try {
      if (type.append != nullptr) {
        read_item(in, type.append(container));
      } else {
        type.add(container, key, [this, &in](void* item) { read_item(in, item); });
      }
    } catch (const BadValue& error) {
      throw_within(error, key, index);
    }
  }

  [[noreturn, gnu::noinline]] void throw_within(const BadValue& error, std::string_view key, std::size_t index) const {
    throw error.within(type.kind == Kind::kMap ? std::string(key) : fmt::format("[{}]", index));
  }

  void read_item(Input& in, void* item) const {
    if (const char* const next = read_quickly(quick, in.position(), in.end(), item)) {
      in.move_to(next);
    } else {
      read(in, item);
    }
  }

  const Node& node;
  const ValueType& type;
  std::size_t element_bytes;
  QuickValue quick;
  ReadValue read;
};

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
  return [&type, is_scalar = formats::is_scalar(type.element()), read = plan(node, field, type.element())](
             Input& in, void* value) { read(in, value_to_fill(type, is_scalar, value)); };
}

ReadValue Reader::plan_container(const Node& node, const Field& field, const ValueType& type) {
  const Node& items = *node.parts.front();
  return ItemsReader{node, type, formats::RowMemory::element_bytes(type),
                     QuickValue::plan(items, field, type.element()), plan(items, field, type.element())};
}

ReadValue Reader::plan_record(const Node& node, const ValueType& type) {
  return
      [&steps = steps_of(node, type)](Input& in, void* row) { read_steps(steps.get(), in, static_cast<char*>(row)); };
}

[[gnu::flatten]] void Reader::read_steps(const std::vector<Step>& steps, Input& in, char* row) {
  // The position is kept apart from the input, so that it stays in a register from one quick value to the next.
  const char* at = in.position();
  const char* const end = in.end();
  for (const Step& step : steps) {
    if (const char* const next = read_quickly(step.quick, at, end, row + step.offset)) {
      at = next;
      continue;
    }
    in.move_to(at);
    try {
      step.read(in, row + step.offset);
    } catch (const BadValue& error) {
      throw error.within(step.name);
    }
    at = in.position();
  }
  in.move_to(at);
}

const Reader::Steps& Reader::steps_of(const Node& node, const ValueType& type) {
  return records_.find_or_make(&node, type, [&] { return plan_members(node, type); });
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
    if (const Field* const field = fields[index++]) {
      add_steps(member, *field, steps);
    } else if (!member.type->takes_no_bytes) {
      steps.push_back({{}, 0, [&member](Input& in, void*) { in.skip(*member.type); }, member.name});
    }
  }
  return steps;
}

void Reader::add_steps(const Node::Member& member, const Field& field, std::vector<Step>& steps) {
  // A small record's steps are laid out flat among its parent's. One that is still being planned has none yet.
  constexpr std::size_t kMostFlatSteps = 16;
  const Node& stored = *member.type;
  try {
    if (stored.type == Node::Type::kRecord && field.type().kind == Kind::kStruct) {
      const std::vector<Step>& inner = steps_of(stored, field.type()).get();
      if (!inner.empty() && inner.size() <= kMostFlatSteps) {
        for (const Step& step : inner)
          steps.push_back({step.quick, field.offset + step.offset, step.read, member.name + "." + step.name});
        return;
      }
    }
    steps.push_back(
        {QuickValue::plan(stored, field, field.type()), field.offset, plan(stored, field, field.type()), member.name});
  } catch (const BadValue& error) {
    throw error.within(member.name);
  }
}

}  // namespace millrace::avro
