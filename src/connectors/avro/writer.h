#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/avro/scalars.h"
#include "connectors/formats/record_plans.h"

namespace millrace::avro {

/// Writes values of one type as data of one schema. Several threads may write at once.
class Writer {
 public:
  /// Throws `std::invalid_argument` if the type does not fit the schema, or has a field that would be left out.
  Writer(SharedSchema schema, const ValueType& type);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() = default;

  /// Appends the value. Throws `std::invalid_argument`, which names the field.
  void write(const void* value, std::string& out) const;

 private:
  struct Sink {
    std::string& out;
    int depth = 0;  ///< It counts the arrays and maps that are being written.
  };
  using WriteValue = std::function<void(const void* value, Sink& sink)>;

  /// Writes one member of a record.
  struct Step {
    WriteValue write;
    std::size_t offset;
    std::string_view name;
  };

  WriteValue plan(const Node& node, const Field& field, const ValueType& type);
  WriteValue plan_optional(const Node& node, const Field& field, const ValueType& type);
  WriteValue plan_union(const Node& node, const Field& field, const ValueType& type);
  WriteValue plan_container(const Node& node, const Field& field, const ValueType& type);
  WriteValue plan_record(const Node& node, const ValueType& type);
  std::vector<Step> plan_members(const Node& node, const ValueType& type);

  SharedSchema schema_;
  formats::RecordPlans<std::vector<Step>> records_;
  Field whole_;
  WriteValue write_;
};

}  // namespace millrace::avro
