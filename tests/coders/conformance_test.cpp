// Apache Beam's own test vectors.
#include "support/conformance.h"

#include <gtest/gtest.h>
#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <functional>
#include <limits>
#include <map>
#include <set>

#include "millrace/coders/compare.h"
#include "millrace/coders/windowed.h"

namespace millrace::test {
namespace {

using detail::kIsInstanceOf;

CoderTree to_tree(const YAML::Node& coder) {
  CoderTree tree{.kind = CoderTree::kind_of_urn(coder["urn"].as<std::string>())};
  for (const YAML::Node& component : coder["components"]) tree.components.push_back(to_tree(component));
  return tree;
}

template <class T>
T to_value(const YAML::Node& node) {
  if constexpr (std::is_same_v<T, Bytes>) {
    return Bytes(to_bytes(node.as<std::string>()));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::strtod(node.as<std::string>().c_str(), nullptr);
  } else if constexpr (std::is_same_v<T, Unit>) {
    return {};
  } else if constexpr (std::is_same_v<T, Timestamp>) {
    return Timestamp(Duration(node.as<std::int64_t>()));
  } else if constexpr (std::is_same_v<T, Window>) {
    if (!node.IsMap()) return {};
    const auto end = to_value<Timestamp>(node["end"]);
    return {end - Duration(node["span"].as<std::int64_t>()), end};
  } else if constexpr (std::is_same_v<T, Pane>) {
    EXPECT_EQ(node["timing"].as<std::string>(), "UNKNOWN");
    return {node["is_first"].as<bool>(), node["is_last"].as<bool>(), Pane::Timing::kUnknown,
            node["index"].as<std::int64_t>(), node["on_time_index"].as<std::int64_t>()};
  } else if constexpr (kIsInstanceOf<T, KV>) {
    return {to_value<typename T::Key>(node["key"]), to_value<typename T::Value>(node["value"])};
  } else if constexpr (kIsInstanceOf<T, std::optional>) {
    return node.IsNull() ? T() : to_value<typename T::value_type>(node);
  } else if constexpr (kIsInstanceOf<T, std::vector>) {
    T values;
    for (const YAML::Node& item : node) values.push_back(to_value<typename T::value_type>(item));
    return values;
  } else {
    return node.as<T>();
  }
}

/// Encodes the example's value to `out`, and checks that `in` decodes to it.
using Check = std::function<void(const CoderTree&, const YAML::Node& value, Encoder& out, Decoder& in)>;

template <class T>
void check_value(const CoderTree& tree, const YAML::Node& node, Encoder& out, Decoder& in) {
  const T value = to_value<T>(node);
  EXPECT_EQ(coder_tree<T>().kind, tree.kind);
  encode(value, out);
  EXPECT_TRUE(detail::values_equal(decode<T>(in), value));
}

void check_window(const CoderTree& tree, const YAML::Node& node, Encoder& out, Decoder& in) {
  encode_window(tree, to_value<Window>(node), out);
  EXPECT_EQ(decode_window(tree, in), to_value<Window>(node));
}

void check_windowed_value(const CoderTree& tree, const YAML::Node& node, Encoder& out, Decoder& in) {
  const WindowedHeader header{to_value<Timestamp>(node["timestamp"]), to_value<std::vector<Window>>(node["windows"]),
                              to_value<Pane>(node["pane"])};
  encode_windowed_header(tree.components[1], header, out);
  encode(node["value"].as<std::int64_t>(), out);
  EXPECT_EQ(decode_windowed_header(tree.components[1], in), header);
  EXPECT_EQ(decode<std::int64_t>(in), node["value"].as<std::int64_t>());
}

void check_timer(const CoderTree& tree, const YAML::Node& node, Encoder& out, Decoder& in) {
  TimerBody timer{node["dynamicTimerTag"].as<std::string>(), to_value<std::vector<Window>>(node["windows"]),
                  node["clearBit"].as<bool>()};
  if (!timer.clear) {
    timer.fire_time = to_value<Timestamp>(node["fireTimestamp"]);
    timer.hold_time = to_value<Timestamp>(node["holdTimestamp"]);
    timer.pane = to_value<Pane>(node["pane"]);
  }
  encode(node["userKey"].as<std::string>(), out);
  encode_timer_body(tree.components[1], timer, out);
  EXPECT_EQ(decode<std::string>(in), node["userKey"].as<std::string>());
  EXPECT_EQ(decode_timer_body(tree.components[1], in), timer);
}

TEST(StandardCoders, PassBeamsVectors) {
  const std::string path = CONFORMANCE_DIR "/standard_coders.yaml";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << path << " is missing";
  // The tests of rows have their vectors.
  const std::set<std::string> unsupported{"beam:coder:row:v1", "beam:coder:param_windowed_value:v1",
                                          "beam:coder:state_backed_iterable:v1", "beam:coder:sharded_key:v1",
                                          "beam:coder:custom_window:v1"};
  const std::map<std::string, Check> checks{
      {"bytes", check_value<Bytes>},
      {"bool", check_value<bool>},
      {"string", check_value<std::string>},
      {"varint", check_value<std::int64_t>},
      {"double", check_value<double>},
      {"kv<bytes,varint>", check_value<KV<Bytes, std::int64_t>>},
      {"kv<bytes,bytes>", check_value<KV<Bytes, Bytes>>},
      {"kv<bytes,bool>", check_value<KV<Bytes, bool>>},
      {"iterable<varint>", check_value<std::vector<std::int64_t>>},
      {"iterable<bytes>", check_value<std::vector<Bytes>>},
      {"iterable<bool>", check_value<std::vector<bool>>},
      {"iterable<global_window>", check_value<std::vector<Unit>>},
      {"nullable<bytes>", check_value<std::optional<Bytes>>},
      {"global_window", check_window},
      {"interval_window", check_window},
      {"windowed_value<varint,global_window>", check_windowed_value},
      {"windowed_value<varint,interval_window>", check_windowed_value},
      {"timer<string,global_window>", check_timer},
  };

  std::set<std::string> seen;
  for (const YAML::Node& document : YAML::LoadAllFromFile(path)) {
    if (unsupported.contains(document["coder"]["urn"].as<std::string>())) continue;
    const CoderTree tree = to_tree(document["coder"]);
    // Only a string at the very end differs when it is not nested, and we never write one so.
    const bool is_nested = !document["nested"] || document["nested"].as<bool>();
    if (!is_nested && RE2::PartialMatch(tree.fingerprint(), "(bytes|string)>*$") &&
        tree.kind != CoderTree::Kind::kIterable)
      continue;
    for (const auto& example : document["examples"]) {
      const std::string bytes = to_bytes(example.first.as<std::string>());
      SCOPED_TRACE(tree.fingerprint() + " " + ::testing::PrintToString(bytes));
      Encoder out;
      Decoder in(bytes);
      checks.at(tree.fingerprint())(tree, example.second, out, in);
      EXPECT_EQ(in.remaining(), 0);
      EXPECT_TRUE(document["coder"]["non_deterministic"] || out.bytes() == bytes);
      seen.insert(tree.fingerprint());
    }
  }
  EXPECT_EQ(seen.size(), checks.size());
}

}  // namespace
}  // namespace millrace::test
