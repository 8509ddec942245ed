#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/avro/quick_values.h"
#include "connectors/avro/scalars.h"
#include "connectors/formats/record_plans.h"

namespace millrace::avro {

/// Reads data of one writer's schema into one type, which plays the part of Avro's reader's schema. It resolves the two
/// once, into a function for each value. Several threads may read at once.
class Reader {
 public:
  /// The schema may lack the fields in `supplied`, which the caller then sets. Throws `std::invalid_argument` if no
  /// value of the schema could be read.
  Reader(SharedSchema schema, const ValueType& type, const formats::Conventions& conventions,
         std::vector<const Field*> supplied = {});
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() = default;

  const Node& root() const { return schema_->root(); }

  /// Throws `BadValue`.
  void read(Input& in, void* value) const {
    in.start_row();
    read_(in, value);
  }

  /// Reads a value that must be all of the bytes. Throws `std::invalid_argument`.
  void read_message(std::string_view bytes, void* value) const;

  /// If this is false, `read` sets every field, and so may be given a row that has been used before.
  bool keeps_initial_values() const { return keeps_initial_values_; }

  /// Whether the schema lacks this one of the supplied fields.
  bool lacks(const Field& field) const;

 private:
  /// Reads or skips one member of a record, or of a record that is directly within that.
  struct Step {
    QuickValue quick;
    std::size_t offset;
    ReadValue read;
    std::string name;
  };
  using Steps = formats::RecordPlans<std::vector<Step>>::Entry;

  static void read_steps(const std::vector<Step>& steps, Input& in, char* row);

  ReadValue plan(const Node& node, const Field& field, const ValueType& type);
  ReadValue plan_null(const Field& field, const ValueType& type);
  ReadValue plan_union(const Node& node, const Field& field, const ValueType& type);
  ReadValue plan_optional(const Node& node, const Field& field, const ValueType& type);
  ReadValue plan_container(const Node& node, const Field& field, const ValueType& type);
  ReadValue plan_record(const Node& node, const ValueType& type);
  const Steps& steps_of(const Node& node, const ValueType& type);
  std::vector<Step> plan_members(const Node& node, const ValueType& type);
  void add_steps(const Node::Member& member, const Field& field, std::vector<Step>& steps);

  SharedSchema schema_;
  formats::Conventions conventions_;
  std::vector<const Field*> supplied_;  // Once the plan is made, it has only those that the schema lacks.
  formats::RecordPlans<std::vector<Step>> records_;
  bool keeps_initial_values_ = false;
  Field whole_;
  ReadValue read_;
};

}  // namespace millrace::avro
