#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "millrace/postgres/blocks.h"
#include "millrace/postgres/parameters.h"

namespace millrace::postgres {

/// What a `postgres::Read` has been told.
struct ReadSettings {
  std::string url{};
  std::string table_or_query{};
  bool is_query = false;
  Parameters parameters{};
  std::optional<std::string> split_column{};
  std::size_t connections = 4;

  /// Names the table or the query for messages.
  std::string describe() const;
};

/// All the rows of one snapshot.
PCollection<RowBlock> read_blocks(const PBegin& pipeline, const ReadSettings& settings, const detail::ValueType& row);

/// The transform that `PostgresIO::read` and `query` return.
template <class Row>
class Read : public LibraryTransform {
 public:
  Read(ReadSettings settings, SourceLine line)
      : LibraryTransform("ReadPostgres", line), settings_(std::move(settings)) {}

  /// Reads ranges of this integer column at once. A view or a query is otherwise read by one connection.
  [[nodiscard]] Read split_by(std::string column) const {
    Read copy = *this;
    copy.settings_.split_column = std::move(column);
    return copy;
  }

  /// Up to this many connections read at once, and one more holds the snapshot. The default is 4.
  [[nodiscard]] Read with_connections(std::size_t count) const {
    Read copy = *this;
    copy.settings_.connections = count;
    return copy;
  }

  /// A row that does not fit the struct goes to a second collection. With more than `limit` of them, the job fails.
  [[nodiscard]] Diverting<Read> with_failures(std::optional<std::int64_t> limit = std::nullopt) const {
    return {*this, limit};
  }

  PCollection<Row> expand(const PBegin& pipeline) const { return decode(pipeline, false, std::nullopt).output; }

 private:
  friend Diverting<Read>;

  auto decode(const PBegin& pipeline, bool diverts, std::optional<std::int64_t> limit) const {
    const detail::ValueType& row = detail::row_type<Row>();
    return DecodeBlocks<Row>::apply(read_blocks(pipeline, settings_, row), {row, settings_.describe()}, diverts, limit);
  }

  ReadSettings settings_;
};

}  // namespace millrace::postgres
