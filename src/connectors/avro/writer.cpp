#include "connectors/avro/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace millrace::avro {
namespace {

/// Returns how the type encodes null, if it can.
std::optional<std::string> encode_null(const Node& node) {
  if (node.type == Node::Type::kNull) return "";
  const auto branch = std::ranges::find(node.parts, Node::Type::kNull, &Node::type);
  if (node.type != Node::Type::kUnion || branch == node.parts.end()) return std::nullopt;
  std::string bytes;
  formats::put_zigzag(branch - node.parts.begin(), bytes);
  return bytes;
}

std::string encode_missing(const Node::Member& member) {
  if (member.default_json) return encode_default(*member.type, *member.default_json);
  if (std::optional<std::string> null = encode_null(*member.type)) return *std::move(null);
  throw BadValue("the struct has no such field, and the schema gives it no default");
}

/// Whether a value would be written as its spelling, or text as bytes. A union's other branches are preferred.
bool is_last_resort(const Node& branch, const ValueType& type) {
  if (branch.type >= Node::Type::kArray) return false;
  if (branch.stored() == formats::Stored::kBytes) return type.kind != Kind::kBytes;
  return branch.stored() == formats::Stored::kText && type.kind != Kind::kText && type.kind != Kind::kRawJson;
}

}  // namespace

Writer::Writer(SharedSchema schema, const ValueType& type) : schema_(std::move(schema)) {
  try {
    write_ = plan(schema_->root(), whole_, type);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

void Writer::write(const void* value, std::string& out) const {
  try {
    Sink sink{out};
    write_(value, sink);
  } catch (const BadValue& error) {
    throw std::invalid_argument(error.describe("field"));
  }
}

Writer::WriteValue Writer::plan(const Node& node, const Field& field, const ValueType& type) {
  using enum Node::Type;
  if (type.kind == Kind::kOptional) return plan_optional(node, field, type);
  if (node.type == kUnion) return plan_union(node, field, type);
  if (node.type != kNull && node.type < kArray)
    return [write = scalar_writer(node, field, type)](const void* value, Sink& sink) { write(value, sink.out); };
  if (node.type == kRecord && type.kind == Kind::kStruct) return plan_record(node, type);
  if ((node.type == kArray && type.kind == Kind::kList) || (node.type == kMap && type.kind == Kind::kMap))
    return plan_container(node, field, type);
  formats::throw_misfit(node.description(), type);
}

Writer::WriteValue Writer::plan_optional(const Node& node, const Field& field, const ValueType& type) {
  return [&type, null = encode_null(node), write = plan(node, field, type.element())](const void* value, Sink& sink) {
    if (const void* present = type.value_or_null(value)) return write(present, sink);
    if (!null) throw BadValue("it has no value, and its type in the schema has no null");
    sink.out += *null;
  };
}

/// A value takes the first branch that can hold it, so a union of int and long holds any of either.
Writer::WriteValue Writer::plan_union(const Node& node, const Field& field, const ValueType& type) {
  std::vector<std::pair<std::int64_t, WriteValue>> branches;
  std::optional<BadValue> misfit;
  for (const bool takes_last_resort : {false, true}) {
    if (!branches.empty()) break;
    for (std::int64_t index = 0; index < std::ssize(node.parts); ++index) {
      const Node& branch = *node.parts[static_cast<std::size_t>(index)];
      if (branch.type == Node::Type::kNull || is_last_resort(branch, type) != takes_last_resort) continue;
      try {
        branches.emplace_back(index, plan(branch, field, type));
      } catch (const BadValue& error) {
        if (!misfit) misfit = error;
      }
    }
  }
  if (branches.empty()) throw misfit.value_or(BadValue("its type in the schema holds only null"));
  return [branches = std::move(branches)](const void* value, Sink& sink) {
    const std::size_t start = sink.out.size();
    for (const auto& [index, write] : branches) {
      try {
        Sink attempt = sink;
        formats::put_zigzag(index, sink.out);
        return write(value, attempt);
      } catch (const BadValue&) {
        if (index == branches.back().first) throw;
        sink.out.resize(start);
      }
    }
  };
}

Writer::WriteValue Writer::plan_container(const Node& node, const Field& field, const ValueType& type) {
  return [&type, write_item = plan(*node.parts.front(), field, type.element())](const void* value, Sink& sink) {
    if (++sink.depth > formats::kDeepestNesting) throw BadValue("it is nested more than 200 deep");
    const std::size_t start = sink.out.size();
    std::int64_t count = 0;
    const auto put_item = [&](std::string_view key, const void* item) {
      try {
        if (type.kind == Kind::kMap) {
          formats::require_utf8(key);
          put_sized(key, sink.out);
        }
        write_item(item, sink);
      } catch (const BadValue& error) {
        throw error.within(type.kind == Kind::kMap ? std::string(key) : fmt::format("[{}]", count));
      }
      ++count;
    };
    type.for_each(value, std::cref(put_item));
    // The count comes first, but is known only now.
    std::string counted;
    if (count > 0) formats::put_zigzag(count, counted);
    sink.out.insert(start, counted).push_back(0);
    --sink.depth;
  };
}

Writer::WriteValue Writer::plan_record(const Node& node, const ValueType& type) {
  const auto& steps = records_.find_or_make(&node, type, [&] { return plan_members(node, type); });
  return [&steps](const void* row, Sink& sink) {
    for (const Step& step : steps.get()) {
      try {
        step.write(static_cast<const char*>(row) + step.offset, sink);
      } catch (const BadValue& error) {
        throw error.within(step.name);
      }
    }
  };
}

std::vector<Writer::Step> Writer::plan_members(const Node& node, const ValueType& type) {
  const std::vector<const Field*> fields = fields_of_members(node, type);
  for (const Field& field : type.fields) {
    if (std::ranges::count(fields, &field) == 0) formats::throw_would_be_lost(field);
  }
  std::vector<Step> steps;
  for (std::size_t index = 0; const Node::Member& member : node.members) {
    const Field* const field = fields[index++];
    try {
      if (field != nullptr) {
        steps.push_back({plan(*member.type, *field, field->type()), field->offset, member.name});
      } else {
        const auto put_constant = [bytes = encode_missing(member)](const void*, Sink& sink) { sink.out += bytes; };
        steps.push_back({put_constant, 0, member.name});
      }
    } catch (const BadValue& error) {
      throw error.within(member.name);
    }
  }
  return steps;
}

}  // namespace millrace::avro
