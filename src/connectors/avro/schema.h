#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/typed_values.h"

namespace millrace::avro {

using formats::BadValue;
using formats::Field;
using formats::Kind;
using formats::ValueType;
using formats::Wide;

/// One type of an Avro schema.
struct Node {
  /// Those that have no parts precede `kArray`.
  enum class Type : std::uint8_t {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kString,
    kEnum,
    kFixed,
    kArray,
    kMap,
    kUnion,
    kRecord
  };

  /// `kSpan` is a time of day or a count of a stated unit. `kInterval` is Avro's duration: months, days and
  /// milliseconds.
  enum class Logical : std::uint8_t { kNone, kDecimal, kUuid, kDate, kTimestamp, kLocalTimestamp, kSpan, kInterval };

  struct Member {
    std::string name;
    const Node* type;
    std::vector<std::string> aliases{};
    std::optional<std::string> default_json{};
  };

  /// What its values are, if it has no parts and is not null.
  formats::Stored stored() const;

  /// Returns its name for a message, such as "long (timestamp-millis)".
  std::string description() const;

  Type type = Type::kNull;
  Logical logical = Logical::kNone;
  std::string logical_name{};
  std::string name{};     ///< A record, an enum or a fixed has one, with its namespace.
  std::size_t size = 0;   ///< The bytes of a fixed.
  std::int64_t tick = 0;  ///< The nanoseconds in what a date, a timestamp or a span counts.
  int precision = 0;
  int scale = 0;
  std::vector<std::string> symbols{};
  std::vector<const Node*> parts{};  ///< A union's branches, or the one type within an array or a map.
  std::vector<Member> members{};

  bool takes_no_bytes = false;
  bool items_take_no_bytes = false;  ///< It may be set for an array.

  /// The types of those `members` that take bytes. Skipping visits no others, so its time follows the data's size.
  std::vector<const Node*> members_with_bytes{};
};

/// Avro has no logical type for a span of time. This attribute of a `long` gives the nanoseconds in the unit that it
/// counts, and other programs ignore it.
inline constexpr const char* kUnitAttribute = "nanosecondsPerUnit";

/// A parsed schema. Its nodes refer to each other, so it stays where it is.
class Schema {
 public:
  /// `referenced` are schemas whose named types it may use, each after those that it uses itself. Throws
  /// `std::invalid_argument`.
  explicit Schema(std::string_view json, const std::vector<std::string>& referenced = {});
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;
  ~Schema() = default;

  const Node& root() const { return *root_; }

 private:
  std::deque<Node> nodes_;
  const Node* root_ = nullptr;
};

using SharedSchema = std::shared_ptr<const Schema>;

/// Returns the struct's field for each member, or null. A field that no member is named for may go by an alias.
std::vector<const Field*> fields_of_members(const Node& record, const ValueType& type);

/// Whether a `long` is a time or a span in the very unit of the field, and so needs no conversion.
inline bool counts_alike(const Node& node, const ValueType& type) {
  const Kind kind = node.logical == Node::Logical::kSpan ? Kind::kDuration : Kind::kTime;
  return node.type == Node::Type::kLong && type.kind == kind && node.tick == type.tick.count();
}

/// Encodes a member's default as a value of its type. Throws `BadValue` if it is no such value.
std::string encode_default(const Node& type, const std::string& default_json);

}  // namespace millrace::avro
