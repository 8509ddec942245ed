#pragma once

#include <bitset>
#include <functional>
#include <string_view>
#include <vector>

#include "connectors/formats/record_plans.h"
#include "connectors/protobuf/scalars.h"

namespace millrace::protobuf {

/// Reads messages of one type into one struct. It matches their fields by name, once, and then goes by number. Several
/// threads may read at once.
class Reader {
 public:
  /// The message must be of the file. Throws `std::invalid_argument` if it does not fit the type.
  Reader(SharedProtoFile file, const Descriptor& message, const ValueType& type,
         const formats::Conventions& conventions);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() = default;

  /// Fills a struct that is as its default constructor leaves it. Throws `std::invalid_argument`.
  void read(std::string_view bytes, void* row) const;

 private:
  struct Usage {
    int depth = 0;
    formats::RowMemory memory{};
  };
  using ReadValue = std::function<void(std::string_view bytes, void* value, Usage& usage)>;
  using SlotSet = std::bitset<detail::kMaxStructFields>;

  /// A field that the message and the struct both have.
  struct Slot {
    const Field* field = nullptr;
    Tag tag{};
    bool is_message = false;

    /// It is set for a repeated field, and `read` then adds one element to the container.
    const ValueType* container = nullptr;
    ReadValue read{};
    std::function<void(void* value, Usage& usage)> read_absent{};
  };

  /// Says what a field's number means. One that the struct lacks matters only if it is in a oneof.
  struct Route {
    int number = 0;
    int slot = -1;
    SlotSet rivals{};  ///< These are the other members of its oneof, which it unsets.
  };

  struct MessagePlan {
    std::vector<Slot> slots{};
    std::vector<Route> routes{};  ///< They are in the order of their numbers.
  };

  class MessageScan;

  ReadValue plan_message(const Descriptor& message, const ValueType& type);
  MessagePlan plan_fields(const Descriptor& message, const ValueType& type);
  Slot plan_slot(const FieldDescriptor& stored, const Field& field);
  ReadValue plan_value(const FieldDescriptor& stored, const Field& field, const ValueType& type);
  ReadValue plan_map_entry(const Descriptor& entry, const Field& field, const ValueType& map);

  SharedProtoFile file_;
  formats::Conventions conventions_;
  formats::RecordPlans<MessagePlan> messages_;
  Field plain_;  // A map's keys have none of their field's options.
  ReadValue read_;
};

}  // namespace millrace::protobuf
