#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "millrace/postgres/blocks.h"

namespace millrace::postgres {

/// What a `postgres::ReadChanges` has been told.
struct ChangeSettings {
  std::string url{};
  std::string table{};
  std::string slot{};
  std::string publication{};
  std::size_t connections = 4;
};

/// The table's rows, and then its changes in the order of their commits.
PCollection<RowBlock> read_change_blocks(const PBegin& pipeline, const ChangeSettings& settings,
                                         const detail::ValueType& row);

/// The transform that `PostgresIO::changes` returns.
template <class Row>
class ReadChanges : public LibraryTransform {
 public:
  ReadChanges(ChangeSettings settings, SourceLine line)
      : LibraryTransform("ReadPostgresChanges", line), settings_(std::move(settings)) {}

  /// Names the publication that has the table. By default it has the slot's name.
  [[nodiscard]] ReadChanges with_publication(std::string name) const {
    ReadChanges copy = *this;
    copy.settings_.publication = std::move(name);
    return copy;
  }

  /// Up to this many connections read the snapshot at once. The default is 4.
  [[nodiscard]] ReadChanges with_connections(std::size_t count) const {
    ReadChanges copy = *this;
    copy.settings_.connections = count;
    return copy;
  }

  /// A change that does not fit the struct goes to a second collection. With more than `limit` of them, the job fails.
  [[nodiscard]] Diverting<ReadChanges> with_failures(std::optional<std::int64_t> limit = std::nullopt) const {
    return {*this, limit};
  }

  PCollection<Change<Row>> expand(const PBegin& pipeline) const { return decode(pipeline, false, std::nullopt).output; }

 private:
  friend Diverting<ReadChanges>;

  auto decode(const PBegin& pipeline, bool diverts, std::optional<std::int64_t> limit) const {
    const detail::ValueType& row = detail::row_type<Row>();
    return DecodeBlocks<Change<Row>>::apply(read_change_blocks(pipeline, settings_, row),
                                            {row, "the table " + settings_.table}, diverts, limit);
  }

  ChangeSettings settings_;
};

}  // namespace millrace::postgres
