#pragma once

#include <optional>
#include <string>

#include "connectors/kinesis/lease_row.h"

namespace millrace::kinesis {

/// An application's table in DynamoDB. Reads are consistent. Throws `FatalError`.
class LeaseTable {
 public:
  /// What a row must be like for a change to be made.
  struct Condition {
    static Condition absent();
    static Condition unchanged(const LeaseRow& row);
    static Condition owned_by(const std::string& owner);

    std::string expression;
    aws::Json values;
  };

  LeaseTable(std::string name, const aws::Endpoint& endpoint, const aws::Credentials& credentials);

  /// Creates it if it is missing. Returns when it was created.
  Timestamp open(const Until& until);

  LeaseRows scan(const Until& until);

  /// Returns some of the leases, or none if there is no such table or it is for something else.
  LeaseRows sample(const Until& until);

  std::optional<LeaseRow> get(const std::string& shard, const Until& until);

  /// Sets the attributes and raises the counter. Returns the row, or nothing if the condition failed; as it may if the
  /// change was made and its reply was lost.
  std::optional<LeaseRow> change(const std::string& shard, const aws::Json& attributes, const Condition& condition,
                                 const Until& until);

  /// Makes one attempt to delete a row, unless it has changed. Throws `aws::Error`.
  void remove(const LeaseRow& row, const Until& until);

  [[noreturn]] void refuse(std::string_view cause) const;
  const std::string& name() const { return name_; }
  const std::string& region() const { return client_.endpoint().region; }

 private:
  /// Returns null in place of the error that the caller names.
  aws::Json call(std::string_view operation, aws::Json request, const Until& until,
                 std::string_view expected_error = "none");
  LeaseRow parse(const aws::Json& item) const;

  std::string name_;
  aws::JsonClient client_;
};

}  // namespace millrace::kinesis
