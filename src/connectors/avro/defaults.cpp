// A schema gives a field's default in JSON, and a struct that lacks the field is written with it.
#include <fmt/format.h>
#include <simdutf.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "connectors/avro/schema.h"
#include "connectors/formats/binary_bytes.h"

namespace millrace::avro {
namespace {

/// Each method returns false if the JSON is no value of the type, and may then have appended part of one.
class DefaultEncoder {
 public:
  bool put(const Node& node, const nlohmann::json& json) {
    // A record's default may leave fields to their own defaults, which could go on without end.
    if (++values_ > kMostValues || depth_ > formats::kDeepestNesting) return false;
    ++depth_;
    const bool fits = node.type < Node::Type::kArray ? put_scalar(node, json) : put_parts(node, json);
    --depth_;
    return fits;
  }

  std::string take() { return std::move(out_); }

 private:
  static constexpr int kMostValues = 1'000'000;

  bool put_scalar(const Node& node, const nlohmann::json& json) {
    using enum Node::Type;
    if (node.type == kNull) return json.is_null();
    if (node.type == kBoolean && json.is_boolean()) {
      out_.push_back(json.get<bool>() ? 1 : 0);
    } else if ((node.type == kInt || node.type == kLong) && json.is_number_integer()) {
      if (json.is_number_unsigned() && json.get<std::int64_t>() < 0) return false;
      if (node.type == kInt && !std::in_range<std::int32_t>(json.get<std::int64_t>())) return false;
      formats::put_zigzag(json.get<std::int64_t>(), out_);
    } else if (node.type == kFloat && json.is_number()) {
      formats::put_fixed(json.get<float>(), out_);
    } else if (node.type == kDouble && json.is_number()) {
      formats::put_fixed(json.get<double>(), out_);
    } else {
      return node.type >= kBytes && json.is_string() && put_string(node, json.get<std::string>());
    }
    return true;
  }

  bool put_string(const Node& node, std::string text) {
    if (node.type == Node::Type::kEnum) {
      const auto symbol = std::ranges::find(node.symbols, text);
      formats::put_zigzag(symbol - node.symbols.begin(), out_);
      return symbol != node.symbols.end();
    }
    if (node.type != Node::Type::kString) {
      // Each byte is spelt as the character with its number.
      std::string bytes(text.size(), '\0');
      bytes.resize(simdutf::convert_utf8_to_latin1(text.data(), text.size(), bytes.data()));
      if (bytes.empty() != text.empty()) return false;
      text = std::move(bytes);
    }
    if (node.type != Node::Type::kFixed) formats::put_zigzag(std::ssize(text), out_);
    out_ += text;
    return node.type != Node::Type::kFixed || text.size() == node.size;
  }

  bool put_parts(const Node& node, const nlohmann::json& json) {
    if (node.type == Node::Type::kUnion) return put_first_branch_that_fits(node, json);
    if (node.type == Node::Type::kArray ? !json.is_array() : !json.is_object()) return false;
    if (node.type == Node::Type::kRecord) {
      return std::ranges::all_of(node.members, [&](const Node::Member& member) {
        if (json.contains(member.name)) return put(*member.type, json[member.name]);
        return member.default_json && put(*member.type, nlohmann::json::parse(*member.default_json));
      });
    }
    if (!json.empty()) formats::put_zigzag(std::ssize(json), out_);
    for (const auto& item : json.items()) {
      if (node.type == Node::Type::kMap) put_string({.type = Node::Type::kString}, item.key());
      if (!put(*node.parts.front(), item.value())) return false;
    }
    out_.push_back(0);
    return true;
  }

  bool put_first_branch_that_fits(const Node& node, const nlohmann::json& json) {
    const std::size_t start = out_.size();
    for (std::int64_t index = 0; const Node* branch : node.parts) {
      formats::put_zigzag(index++, out_);
      if (put(*branch, json)) return true;
      out_.resize(start);
    }
    return false;
  }

  std::string out_;
  int depth_ = 0;
  int values_ = 0;
};

}  // namespace

std::string encode_default(const Node& type, const std::string& default_json) {
  DefaultEncoder encoder;
  if (!encoder.put(type, nlohmann::json::parse(default_json)))
    throw BadValue(fmt::format("its default, {:.200}, is not of its type, {}", default_json, type.description()));
  return encoder.take();
}

}  // namespace millrace::avro
