#include "connectors/avro/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

namespace millrace::avro {
namespace {

using Json = nlohmann::json;
using Type = Node::Type;
using Logical = Node::Logical;

/// These are in the order of `Type`.
constexpr std::array<std::string_view, 14> kTypeNames{"null",   "boolean", "int",    "long",  "float",
                                                      "double", "bytes",   "string", "enum",  "fixed",
                                                      "array",  "map",     "union",  "record"};

struct CountedType {
  std::string_view name;
  Type type;
  Logical logical;
  std::int64_t tick;
};

constexpr std::array<CountedType, 9> kCountedTypes{
    {{"date", Type::kInt, Logical::kDate, 86'400'000'000'000},
     {"time-millis", Type::kInt, Logical::kSpan, 1'000'000},
     {"time-micros", Type::kLong, Logical::kSpan, 1'000},
     {"timestamp-millis", Type::kLong, Logical::kTimestamp, 1'000'000},
     {"timestamp-micros", Type::kLong, Logical::kTimestamp, 1'000},
     {"timestamp-nanos", Type::kLong, Logical::kTimestamp, 1},
     {"local-timestamp-millis", Type::kLong, Logical::kLocalTimestamp, 1'000'000},
     {"local-timestamp-micros", Type::kLong, Logical::kLocalTimestamp, 1'000},
     {"local-timestamp-nanos", Type::kLong, Logical::kLocalTimestamp, 1}}};

[[noreturn]] void refuse_schema(std::string_view cause) {
  throw std::invalid_argument(fmt::format("the Avro schema is not valid: {}", cause));
}

/// Parsing a schema and printing a default both recurse, so the depth is checked before either.
void require_shallow(std::string_view json) {
  constexpr int kDeepestJson = 4 * formats::kDeepestNesting;
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (c == '\\') ++at;
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (depth > kDeepestJson) refuse_schema(fmt::format("its JSON is nested more than {} deep", kDeepestJson));
  }
}

const Json& attribute(const Json& object, const char* name, Json::value_t kind = Json::value_t::discarded) {
  const auto found = object.find(name);
  if (found == object.end() || (kind != Json::value_t::discarded && found->type() != kind))
    refuse_schema(fmt::format("{:.200} lacks a proper \"{}\"", object.dump(), name));
  return *found;
}

/// Returns `otherwise` if the attribute is missing, and -1 if it is no count.
std::int64_t count_in(const Json& object, const char* name, std::int64_t otherwise) {
  const auto found = object.find(name);
  if (found == object.end()) return otherwise;
  return found->is_number_unsigned() ? std::max<std::int64_t>(found->get<std::int64_t>(), -1) : -1;
}

void note_decimal(const Json& json, Node& node) {
  constexpr std::int64_t kMostDigits = 1000;
  const std::int64_t precision = count_in(json, "precision", -1);
  const std::int64_t scale = count_in(json, "scale", 0);
  if (precision <= 0 || scale < 0 || scale > precision) return;
  const double digits_that_fit = std::log10(2.0) * ((8 * static_cast<double>(node.size)) - 1);
  if (node.type == Type::kFixed && static_cast<double>(precision) > digits_that_fit) return;
  if (scale > kMostDigits) refuse_schema(fmt::format("a decimal has more than {} places", kMostDigits));
  node.logical = Logical::kDecimal;
  node.precision = static_cast<int>(std::min(precision, kMostDigits));
  node.scale = static_cast<int>(scale);
}

/// As the specification says, a logical type that is unknown or not valid is ignored.
void note_logical_type(const Json& json, Node& node) {
  if (const std::int64_t unit = count_in(json, kUnitAttribute, 0); unit > 0 && node.type == Type::kLong) {
    node.logical = Logical::kSpan;
    node.logical_name = "a span of time";
    node.tick = unit;
  }
  const auto found = json.find("logicalType");
  if (found == json.end() || !found->is_string()) return;
  const auto& name = found->get_ref<const std::string&>();
  const bool is_fixed = node.type == Type::kFixed;
  if (name == "decimal" && (is_fixed || node.type == Type::kBytes)) note_decimal(json, node);
  if (name == "uuid" && (node.type == Type::kString || (is_fixed && node.size == 16))) node.logical = Logical::kUuid;
  if (name == "duration" && is_fixed && node.size == 12) node.logical = Logical::kInterval;
  for (const CountedType& counted : kCountedTypes) {
    if (counted.name != name || counted.type != node.type) continue;
    node.logical = counted.logical;
    node.tick = counted.tick;
  }
  if (node.logical != Logical::kNone) node.logical_name = name;
}

class SchemaParser {
 public:
  explicit SchemaParser(std::deque<Node>& nodes) : nodes_(nodes) {}

  const Node* parse_text(std::string_view text) {
    require_shallow(text);
    try {
      return parse(Json::parse(text), "");
    } catch (const Json::exception& error) {
      refuse_schema(fmt::format("{:.300}", error.what()));
    }
  }

 private:
  /// `space` is the namespace of the nearest named type around this one.
  const Node* parse(const Json& json, const std::string& space) {
    if (json.is_array()) return parse_union(json, space);
    const Json& type = json.is_object() ? attribute(json, "type") : json;
    if (type.is_structured()) return parse(type, space);
    const auto name = type.get<std::string>();
    const auto* const known = std::ranges::find(kTypeNames, name == "error" ? "record" : std::string_view(name));
    const auto kind = static_cast<Type>(known - kTypeNames.begin());
    const bool is_definition = known != kTypeNames.end() && kind != Type::kUnion && json.is_object();
    if (kind > Type::kString && !is_definition) return find_named(name, space);

    Node& node = nodes_.emplace_back(Node{.type = kind, .takes_no_bytes = kind == Type::kNull});
    if (kind == Type::kArray) node.parts = {parse(attribute(json, "items"), space)};
    if (kind == Type::kMap) node.parts = {parse(attribute(json, "values"), space)};
    if (kind == Type::kEnum || kind == Type::kFixed || kind == Type::kRecord) define_name(json, space, node);
    if (kind == Type::kEnum) attribute(json, "symbols", Json::value_t::array).get_to(node.symbols);
    if (kind == Type::kFixed) {
      attribute(json, "size", Json::value_t::number_unsigned).get_to(node.size);
      node.takes_no_bytes = node.size == 0;
    }
    if (kind == Type::kRecord) parse_members(json, node);
    if (json.is_object()) note_logical_type(json, node);
    return &node;
  }

  const Node* parse_union(const Json& branches, const std::string& space) {
    Node& node = nodes_.emplace_back(Node{.type = Type::kUnion});
    for (const Json& branch : branches) {
      node.parts.push_back(parse(branch, space));
      if (node.parts.back()->type == Type::kUnion) refuse_schema("a union is directly within another");
    }
    return &node;
  }

  void parse_members(const Json& json, Node& record) {
    const std::size_t dot = record.name.rfind('.');
    const std::string space = dot == std::string::npos ? "" : record.name.substr(0, dot);
    for (const Json& field : attribute(json, "fields", Json::value_t::array)) {
      Node::Member member{attribute(field, "name", Json::value_t::string), parse(attribute(field, "type"), space)};
      if (field.contains("aliases")) field["aliases"].get_to(member.aliases);
      if (field.contains("default")) member.default_json = field["default"].dump();
      if (!member.type->takes_no_bytes) record.members_with_bytes.push_back(member.type);
      record.members.push_back(std::move(member));
    }
    record.takes_no_bytes = record.members_with_bytes.empty();
  }

  void define_name(const Json& json, const std::string& outer_space, Node& node) {
    // Each type within a namespace copies it, so a long one would multiply the schema's size.
    constexpr std::size_t kLongestName = 4096;
    std::string space = outer_space;
    if (const auto own = json.find("namespace"); own != json.end())
      space = own->is_null() ? "" : own->get<std::string>();
    node.name = full_name(attribute(json, "name", Json::value_t::string), space);
    if (node.name.size() > kLongestName) refuse_schema(fmt::format("a name has more than {} bytes", kLongestName));
    if (!named_.emplace(node.name, &node).second) refuse_schema(fmt::format("{:?} is defined twice", node.name));
  }

  const Node* find_named(const std::string& name, const std::string& space) const {
    for (const std::string& candidate : {full_name(name, space), name}) {
      if (const auto found = named_.find(candidate); found != named_.end()) return found->second;
    }
    refuse_schema(fmt::format("it uses the type {:.200?}, which it has not defined", name));
  }

  static std::string full_name(const std::string& name, const std::string& space) {
    if (name.starts_with('.')) return name.substr(1);
    return space.empty() || name.find('.') != std::string::npos ? name : space + "." + name;
  }

  std::deque<Node>& nodes_;
  std::map<std::string, const Node*> named_;
};

}  // namespace

formats::Stored Node::stored() const {
  using enum formats::Stored;
  switch (logical) {
    case Logical::kDecimal:
      return kDecimal;
    case Logical::kUuid:
      return kText;
    case Logical::kDate:
      return kDate;
    case Logical::kTimestamp:
    case Logical::kLocalTimestamp:
      return kTime;
    case Logical::kSpan:
    case Logical::kInterval:
      return kSpan;
    case Logical::kNone:
      break;
  }
  if (type == Type::kBoolean) return kFlag;
  if (type == Type::kInt || type == Type::kLong) return kInteger;
  if (type == Type::kFloat) return kFloat;
  if (type == Type::kDouble) return kDouble;
  return type == Type::kString || type == Type::kEnum ? kText : kBytes;
}

std::string Node::description() const {
  std::string text(kTypeNames.at(static_cast<std::size_t>(type)));
  if (!name.empty()) text += fmt::format(" {:.200?}", name);
  if (!logical_name.empty()) text += fmt::format(" ({})", logical_name);
  return text;
}

std::vector<const Field*> fields_of_members(const Node& record, const ValueType& type) {
  std::vector<std::string> names;
  names.reserve(record.members.size());
  for (const Node::Member& member : record.members) names.push_back(member.name);
  std::vector<const Field*> fields = formats::match_fields(type, names);
  for (const Field& field : type.fields) {
    const auto is_its_name = [&](const std::string& alias) { return formats::are_same_name(alias, field.name); };
    bool is_matched = std::ranges::count(fields, &field) > 0;
    for (std::size_t index = 0; index < fields.size() && !is_matched; ++index) {
      is_matched = fields[index] == nullptr && std::ranges::any_of(record.members[index].aliases, is_its_name);
      if (is_matched) fields[index] = &field;
    }
  }
  return fields;
}

Schema::Schema(std::string_view json, const std::vector<std::string>& referenced) {
  SchemaParser parser(nodes_);
  for (const std::string& other : referenced) parser.parse_text(other);
  root_ = parser.parse_text(json);
  for (Node& node : nodes_) node.items_take_no_bytes = node.type == Type::kArray && node.parts.front()->takes_no_bytes;
}

}  // namespace millrace::avro
