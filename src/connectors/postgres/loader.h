#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/table.h"
#include "connectors/postgres/types.h"

namespace millrace::postgres {

/// Puts rows that have certain fields into a table, within the session's open transaction.
///
/// An append is one COPY. An upsert copies the rows to a temporary table that numbers them, and moves the last row of
/// each key from there. So it is the server that decides which keys are equal.
class Loader {
 public:
  /// `keys` names fields, and is empty for an append. Throws `FatalError` if the fields do not fit the table.
  Loader(Session& session, const Table& table, std::vector<FieldShape> fields, const std::vector<std::string>& keys);

  const std::vector<FieldShape>& fields() const { return fields_; }

  /// Each piece is whole rows. Throws `ServerError`, also for a value that the server would round.
  void load(const std::vector<std::string_view>& pieces) const;

 private:
  void require_values_for_other_columns(const Table& table) const;
  void plan_upsert(const Table& table, const std::vector<std::string>& keys);
  void refuse_rounding(std::string_view rows) const;

  Session& session_;
  std::vector<FieldShape> fields_;

  // Each of these two has an item for each field.
  std::vector<std::string> columns_;
  std::vector<std::optional<int>> places_kept_;

  std::string copy_;
  std::string upsert_;  ///< It is empty for an append.
};

}  // namespace millrace::postgres
