#include "millrace/postgres/write.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <stdexcept>

#include "connectors/postgres/batch.h"
#include "connectors/postgres/steps.h"
#include "connectors/postgres/table_writer.h"
#include "connectors/postgres/value_writer.h"
#include "millrace/base/hash.h"

namespace millrace::postgres {

Destination::Destination(const WriteSettings& settings, const formats::ValueType& row)
    : address(settings.url),
      table(settings.table),
      fields(shapes_of(row)),
      header(make_batch_header(fields)),
      refused_rows_table(settings.refused_rows_table) {
  quote_table(table);
  if (refused_rows_table) quote_table(*refused_rows_table);
  require_connections(settings.connections);
  if (!settings.keys) return;
  if (settings.keys->empty()) throw std::invalid_argument("upserting needs at least one key");

  std::vector<Column> as_columns;
  as_columns.reserve(fields.size());
  for (const FieldShape& field : fields) as_columns.push_back({field.name});
  for (const std::string& key : *settings.keys) {
    const std::optional<std::size_t> index = find_column(key, as_columns);
    if (!index) throw std::invalid_argument(fmt::format("the key {:?} is not a field of the struct", key));
    keys.push_back(fields[*index].name);
  }
}

struct RowSink::Shared {
  std::shared_ptr<const Destination> destination;
  std::vector<ValueWriter> writers{};
  std::vector<std::size_t> key_fields{};

  void write_cell(std::size_t field, const void* row, std::string& out) const {
    try {
      writers[field].write_cell(row, out);
    } catch (const formats::BadValue& error) {
      throw std::invalid_argument(error.within(destination->fields[field].name).describe("field"));
    }
  }
};

RowSink::RowSink(graph::Builder& builder, const WriteSettings& settings, const detail::ValueType& row) {
  Shared shared{build_or_refuse(builder, [&] { return std::make_shared<const Destination>(settings, row); })};
  const std::vector<std::string>& keys = shared.destination->keys;
  for (const formats::Field& field : row.fields) shared.writers.emplace_back(field);
  // They go in the order of the keys, so that reordering the struct moves no key to another shard.
  for (const std::string& key : keys) {
    const auto field = std::ranges::find(row.fields, key, &formats::Field::name);
    shared.key_fields.push_back(static_cast<std::size_t>(field - row.fields.begin()));
  }
  check_before_run(builder, shared.destination->address,
                   [destination = shared.destination](Session& session) { check_destination(session, *destination); });
  shared_ = std::make_shared<const Shared>(std::move(shared));
}

void RowSink::encode_row(const void* row, std::string& batch) const {
  if (batch.empty()) batch = shared_->destination->header;
  for (std::size_t field = 0; field < shared_->writers.size(); ++field) {
    shared_->write_cell(field, row, batch);
    batch += '\t';
  }
  batch.back() = '\n';
}

std::optional<std::uint64_t> RowSink::hash_key_of(const void* row) {
  if (shared_->key_fields.empty()) return std::nullopt;
  key_text_.clear();
  for (const std::size_t field : shared_->key_fields) {
    const std::size_t start = key_text_.size();
    shared_->write_cell(field, row, key_text_);
    if (std::string_view(key_text_).substr(start) == "\\N") {
      throw std::invalid_argument(fmt::format("the key {:?} is null, so the row would never match another",
                                              shared_->destination->fields[field].name));
    }
  }
  // Columns such as uuid, citext and char take several spellings for one key, and those must meet in one shard.
  std::erase_if(key_text_, [](char c) { return c == ' ' || c == '-' || c == '{' || c == '}'; });
  absl::AsciiStrToLower(&key_text_);
  return detail::hash_bytes(key_text_);
}

std::unique_ptr<TransactionWriter> RowSink::open(const BatchSeries& series) const {
  return std::make_unique<TableWriter>(shared_->destination, series.id);
}

}  // namespace millrace::postgres
