#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "millrace/formats/schema.h"
#include "millrace/io/transactional_sink.h"

namespace millrace::postgres {

/// What a `postgres::Write` has been told.
struct WriteSettings {
  std::string url{};
  std::string table{};
  std::optional<std::vector<std::string>> keys{};
  std::optional<std::string> refused_rows_table{};
  std::size_t connections = 4;
};

/// The sink that `Write` gives to `WriteInTransactions`. It knows its rows only by their description.
class RowSink {
 public:
  RowSink(graph::Builder& builder, const WriteSettings& settings, const detail::ValueType& row);

  template <class Row>
  void encode(const Row& row, std::string& batch) const {
    encode_row(&row, batch);
  }

  template <class Row>
  std::optional<std::uint64_t> hash_key(const Row& row) {
    return hash_key_of(&row);
  }

  std::unique_ptr<TransactionWriter> open(const BatchSeries& series) const;

 private:
  struct Shared;

  void encode_row(const void* row, std::string& batch) const;
  std::optional<std::uint64_t> hash_key_of(const void* row);

  std::shared_ptr<const Shared> shared_;
  std::string key_text_;
};

/// The transform that `PostgresIO::write` returns.
class Write : public LibraryTransform {
 public:
  Write(std::string url, std::string table, SourceLine line)
      : LibraryTransform("WritePostgres", line), settings_{std::move(url), std::move(table)} {}

  /// Each row replaces the one that has the same values in these fields. The table needs a unique index on them.
  [[nodiscard]] Write upserting(std::initializer_list<std::string> keys) const {
    return upserting(std::vector<std::string>(keys));
  }
  [[nodiscard]] Write upserting(std::vector<std::string> keys) const {
    Write copy = *this;
    copy.settings_.keys = std::move(keys);
    return copy;
  }

  /// Rows that the server refuses go to this table, which is created if need be. By default one fails the job.
  [[nodiscard]] Write with_refused_rows_in(std::string table) const {
    Write copy = *this;
    copy.settings_.refused_rows_table = std::move(table);
    return copy;
  }

  /// This many transactions can run at once. The default is 4.
  [[nodiscard]] Write with_connections(std::size_t count) const {
    Write copy = *this;
    copy.settings_.connections = count;
    return copy;
  }

  template <class Row>
  PDone expand(const PCollection<Row>& rows) const {
    const RowSink sink(builder_of(rows), settings_, detail::row_type<Row>());
    // A writer has a second copy of its open transaction, so that is kept small.
    return rows | WriteInTransactions(sink, {.shards = settings_.connections, .largest_transaction = MiB(4)});
  }

 private:
  WriteSettings settings_;
};

}  // namespace millrace::postgres
