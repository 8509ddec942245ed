#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/postgres/loader.h"
#include "millrace/io/transactional_sink.h"
#include "millrace/postgres/write.h"

namespace millrace::postgres {

/// What all the workers of one sink share. It never changes.
struct Destination {
  /// Throws `std::invalid_argument`.
  Destination(const WriteSettings& settings, const formats::ValueType& row);

  Address address;
  std::string table;
  std::vector<FieldShape> fields;
  std::string header;               ///< It starts each batch that this program makes.
  std::vector<std::string> keys{};  ///< They are spelt as the fields are.
  std::optional<std::string> refused_rows_table;
};

/// Throws `FatalError` if the sink could not write to its table. It also creates the sink's own tables.
void check_destination(Session& session, const Destination& destination);

/// Commits one series of batches to a table, and the number of the last one to the series' row in `millrace_commits`.
/// That row also counts the series' writers, and only the latest of them can commit.
///
/// Batches are only gathered until `commit`, which runs the whole transaction. A shard that held locks between calls
/// could block another shard on the worker that it needs itself, and the server would not see that deadlock.
class TableWriter final : public TransactionWriter {
 public:
  TableWriter(std::shared_ptr<const Destination> destination, std::string series);

  std::int64_t recover() override;
  void write(std::string_view batch) override { batches_.emplace_back(batch); }
  void commit(std::int64_t last_batch) override;

 private:
  void use_header(std::string_view header);
  void load(const std::vector<std::string_view>& pieces);
  void load_by_halves(std::span<const std::string_view> rows);
  std::optional<std::string> try_to_load(const std::vector<std::string_view>& pieces);
  void refuse(std::string_view row, const std::string& cause);

  std::shared_ptr<const Destination> destination_;
  std::string series_;
  Session session_;
  Table table_;
  std::string writer_number_;
  std::vector<std::string> batches_;
  bool has_warned_ = false;

  std::string loader_header_;  ///< The header of the batches that `loader_` is for.
  std::unique_ptr<Loader> loader_;
};

}  // namespace millrace::postgres
