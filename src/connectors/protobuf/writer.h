#pragma once

#include <functional>
#include <string>
#include <vector>

#include "connectors/formats/record_plans.h"
#include "connectors/protobuf/scalars.h"

namespace millrace::protobuf {

/// Writes one struct as messages of one type, with the fields in the order of their numbers. Several threads may write
/// at once.
class Writer {
 public:
  /// The message must be of the file. Throws `std::invalid_argument` if the type does not fit it, or has a field that
  /// would be left out.
  Writer(SharedProtoFile file, const Descriptor& message, const ValueType& type);
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() = default;

  /// Appends the message. Throws `std::invalid_argument`, which names the field.
  void write(const void* row, std::string& out) const;

 private:
  struct Sink {
    std::string& out;
    int depth = 0;
  };

  /// A plan for a value appends its bytes. A plan for a field appends tags too.
  using Write = std::function<void(const void* value, Sink& sink)>;

  struct Step {
    const FieldDescriptor* stored;
    const Field* field;
    Write write;
    std::vector<const Field*> rivals{};  ///< These are the earlier members of its oneof, all of which are optionals.
  };

  Write plan_message(const Descriptor& message, const ValueType& type);
  std::vector<Step> plan_fields(const Descriptor& message, const ValueType& type);
  Write plan_field(const FieldDescriptor& stored, const Field& field, const ValueType& type);
  Write plan_list(const FieldDescriptor& stored, const Field& field, const ValueType& list);
  Write plan_map(const FieldDescriptor& stored, const Field& field, const ValueType& map);
  Write plan_value(const FieldDescriptor& stored, const Field& field, const ValueType& type);

  static void add_rivals(Step& step, const std::vector<Step>& earlier);
  static void require_no_rival(const Step& step, const void* row);

  SharedProtoFile file_;
  formats::RecordPlans<std::vector<Step>> messages_;
  Field plain_;  // A map's keys have none of their field's options.
  Write write_;
};

}  // namespace millrace::protobuf
