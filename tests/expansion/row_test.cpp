// Structs as Beam's Rows.
#include <gmock/gmock.h>
#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <map>

#include "beam/rows/reader.h"
#include "beam/rows/struct_schema.h"
#include "beam/rows/writer.h"
#include "support/conformance.h"

namespace millrace::rows {
namespace {

using namespace std::chrono;
using std::optional;
using std::string;
using test::to_bytes;
using testing::HasSubstr;
using testing::ThrowsMessage;

template <class T>
FieldType type_of() {
  return row_of(schema_of(detail::row_type<T>()));
}

template <class T>
T read_as(const FieldType& stored, std::string_view bytes) {
  T value{};
  Decoder in(bytes);
  plan_reading(stored, detail::row_type<T>())(in, &value);
  EXPECT_EQ(in.remaining(), 0);
  return value;
}

template <class T>
string written(const T& value, const FieldType& stored = type_of<T>()) {
  Encoder out;
  plan_writing(stored, detail::row_type<T>())(&value, out);
  return string(out.bytes());
}

template <class To, class From>
To converted(const From& value) {
  return read_as<To>(type_of<From>(), written(value));
}

template <class Call>
string fault_of(const Call& call) {
  try {
    call();
  } catch (const BadValue& bad) {
    return bad.describe("field");
  }
  return "nothing was thrown";
}

// These structs have the fields of Beam's vectors.
struct Plain {
  string str;
  std::int32_t i32;
  double f64;
  std::vector<string> arr;
};
struct Nullable {
  optional<string> str;
  optional<std::int32_t> i32;
  optional<double> f64;
};
struct Flagged {
  bool f_bool;
  optional<Bytes> f_bytes;
};
struct Mapped {
  std::map<string, optional<std::int64_t>> f_map;
};
struct Reordered {
  bool f_bool;
  optional<std::int32_t> i32;
  string str;
};
struct Timed {
  sys_time<microseconds> f_timestamp;
  string f_string;
  std::int64_t f_int;
};
struct Single {
  float f_float;
};
struct Exact {
  float f_float;
  Decimal f_decimal;
};
/// A Decimal does not remember that it was written as 1.0.
struct ExactToOnePlace {
  float f_float;
  Decimal f_decimal;
  static void describe(Schema<ExactToOnePlace>& schema) { schema[&ExactToOnePlace::f_decimal].decimals(1); }
};
struct Sized {
  optional<string> f_char;
  optional<string> f_varchar;
  optional<Bytes> f_bytes;
  optional<Bytes> f_varbytes;
};

template <class T>
T to_value(const YAML::Node& node) {
  if constexpr (std::is_same_v<T, Bytes>) {
    return Bytes(to_bytes(node.as<string>()));
  } else if constexpr (std::is_same_v<T, Decimal>) {
    return Decimal(node.as<string>());
  } else if constexpr (std::is_same_v<T, sys_time<microseconds>>) {
    if (node.IsMap()) return T(seconds(node["seconds"].as<std::int64_t>()) + microseconds(node["micros"].as<int>()));
    // The vectors give milliseconds as they are encoded, with the sign bit flipped.
    return T(milliseconds(node.as<std::int64_t>() - INT64_MIN));
  } else if constexpr (detail::kIsInstanceOf<T, optional>) {
    return node.IsNull() ? T() : to_value<typename T::value_type>(node);
  } else if constexpr (detail::kIsInstanceOf<T, std::map>) {
    T values;
    for (const auto& item : node) values[item.first.as<string>()] = to_value<typename T::mapped_type>(item.second);
    return values;
  } else {
    return node.as<T>();
  }
}

template <class T>
void check_vector(const FieldType& stored, const YAML::Node& example, const string& bytes, bool is_deterministic) {
  T expected{};
  boost::pfr::for_each_field(expected, [&example]<class Member>(Member& member, std::size_t index) {
    member = to_value<Member>(example[string(boost::pfr::names_as_array<T>()[index])]);
  });
  EXPECT_EQ(detail::encoded(read_as<T>(stored, bytes)).bytes(), detail::encoded(expected).bytes());
  const string ours = written(expected, stored);
  EXPECT_EQ(detail::encoded(read_as<T>(stored, ours)).bytes(), detail::encoded(expected).bytes());
  EXPECT_TRUE(is_deterministic ? ours == bytes : std::ranges::is_permutation(ours, bytes));

  const string followed = bytes + "next";
  Decoder in(followed);
  portable::skip_value(portable::shape_of(stored), in);
  EXPECT_EQ(in.remaining(), 4);
}

void check_decimal(const FieldType& stored, const YAML::Node& example, const string& bytes, bool is_deterministic) {
  const auto check =
      example["f_decimal"].as<string>().ends_with(".0") ? check_vector<ExactToOnePlace> : check_vector<Exact>;
  check(stored, example, bytes, is_deterministic);
}

TEST(Rows, PassBeamsVectors) {
  const string path = CONFORMANCE_DIR "/standard_coders.yaml";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << path << " is missing";
  const std::map<string, decltype(&check_decimal)> checks{
      {"str, i32, f64, arr", check_vector<Plain>},
      {"str, i32, f64", check_vector<Nullable>},
      {"f_bool, f_bytes", check_vector<Flagged>},
      {"f_map", check_vector<Mapped>},
      {"i32, str, f_bool", check_vector<Reordered>},
      {"f_timestamp, f_string, f_int", check_vector<Timed>},
      {"f_float", check_vector<Single>},
      {"f_float, f_decimal", check_decimal},
      {"f_char, f_varchar, f_bytes, f_varbytes", check_vector<Sized>},
  };
  int examples = 0;
  for (const YAML::Node& document : YAML::LoadAllFromFile(path)) {
    const YAML::Node coder = document["coder"];
    if (coder["urn"].as<string>() != portable::urn::kRowCoder) continue;
    RowSchema schema;
    ASSERT_TRUE(schema.ParseFromString(to_bytes(coder["payload"].as<string>())));
    for (const auto& example : document["examples"]) {
      const string bytes = to_bytes(example.first.as<string>());
      SCOPED_TRACE(names_in(schema) + " " + testing::PrintToString(bytes));
      checks.at(names_in(schema))(row_of(schema), example.second, bytes, !coder["non_deterministic"]);
      ++examples;
    }
  }
  EXPECT_EQ(examples, 22);
}

struct Mixed {
  std::int8_t tiny = -128;
  std::int16_t small = -2;
  std::uint32_t large = UINT32_MAX;
  sys_time<nanoseconds> precise{-1500000001ns};
  sys_days day{days(-1)};
  milliseconds span{-5};
  std::vector<Nullable> nested{{.str = "a", .i32 = -1, .f64 = {}}};
  Mapped mapped{{{"k", std::nullopt}}};
  optional<Plain> ninth{};
  string last = "last";
};

TEST(Rows, EveryTypeComesBack) {
  const Mixed row;
  struct Blank {
    std::int8_t tiny;
    std::int16_t small;
    std::uint32_t large;
    sys_time<nanoseconds> precise;
    sys_days day;
    milliseconds span;
    std::vector<Nullable> nested;
    Mapped mapped;
    optional<Plain> ninth = Plain{};
    string last;
  };
  EXPECT_EQ(detail::encoded(converted<Blank>(row)).bytes(), detail::encoded(row).bytes());
}

struct Last {
  string last;
};

TEST(Rows, FieldsThatTheStructLacksAreSkipped) { EXPECT_EQ(converted<Last>(Mixed{}).last, "last"); }

TEST(Rows, FieldThatWasAddedSinceARowWasWrittenIsNull) {
  const auto row = read_as<Nullable>(type_of<Nullable>(), string("\x01\x00\x01x", 4));
  EXPECT_EQ(row.str, "x");
  EXPECT_EQ(row.i32, std::nullopt);
}

TEST(Rows, TimeBeforeTheEpochHasAPositiveFraction) {
  struct Moment {
    sys_time<microseconds> time;
  };
  const string minus_two = "\xFE\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x01";
  EXPECT_EQ(written(Moment{sys_time<microseconds>(-1999999us)}), string("\x01\x00\x02\x00", 4) + minus_two + "\x01");
}

TEST(Rows, DecimalMayHaveANegativeScale) {
  const string minus_three_places = string("\x02\x00\x00\x00\x00\x00\xFD\xFF\xFF\xFF\x0F\x01\x07", 13);
  EXPECT_EQ(read_as<Exact>(type_of<Exact>(), minus_three_places).f_decimal, Decimal(7000));
}

TEST(Rows, SchemasHaveOneIdOnlyIfTheyAreAlike) {
  EXPECT_EQ(schema_of(detail::row_type<Exact>()).id(), schema_of(detail::row_type<ExactToOnePlace>()).id());
  EXPECT_NE(schema_of(detail::row_type<Exact>()).id(), schema_of(detail::row_type<Single>()).id());
}

struct Tree {
  std::vector<Tree> children;
};
struct FlatArray {
  string arr;
};
struct Narrow {
  std::int8_t i32;
};
struct Huge {
  std::uint64_t count;
};

TEST(Rows, MisfitsNameTheirField) {
  EXPECT_THAT(fault_of([] { converted<Last>(Plain{}); }),
              HasSubstr("field \"last\": the schema has no such field, only str, i32, f64, arr"));
  EXPECT_THAT(fault_of([] { converted<FlatArray>(Plain{}); }),
              HasSubstr("field \"arr\": its type, a list, does not fit"));
  EXPECT_THAT(fault_of([] { converted<Narrow>(Nullable{}); }), HasSubstr("field \"i32\": it has no value"));
  EXPECT_THAT(fault_of([] { converted<Narrow>(Nullable{{}, 300, {}}); }), HasSubstr("\"i32\": 300 is outside"));
  EXPECT_THAT(fault_of([] { written(Huge{UINT64_MAX}); }), HasSubstr("\"count\": 18446744073709551615 is outside"));
  EXPECT_THAT(fault_of([] { written(Last{"\xFF"}); }), HasSubstr("is not UTF-8"));
  EXPECT_THAT(fault_of([] { written(Nullable{}, type_of<Plain>()); }), HasSubstr("\"arr\": the schema needs it"));
  EXPECT_THAT(fault_of([] { written(Plain{}, type_of<Nullable>()); }), HasSubstr("\"arr\": the schema has no such"));
  EXPECT_THAT(fault_of(type_of<Tree>), HasSubstr("\"children\": Beam has no schema for a struct that contains itself"));
}

TEST(Rows, RowThatIsCutShortIsAnError) {
  const string bytes = written(Mixed{});
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THAT([&] { read_as<Mixed>(type_of<Mixed>(), bytes.substr(0, size)); },
                ThrowsMessage<DecodeError>(HasSubstr("end too soon")));
  }
}

}  // namespace
}  // namespace millrace::rows
