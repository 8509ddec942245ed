#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "connectors/parquet/column_readers.h"
#include "connectors/parquet/flat_reader.h"
#include "millrace/formats/read_rows.h"
#include "millrace/formats/row_filter.h"

namespace millrace::formats {

/// Reads each piece with a `FlatReader` for as long as that can, and the rest with the general reader, which takes
/// Arrow's arrays apart row by row.
class ParquetParser final : public detail::RowParser {
 public:
  ParquetParser(const ValueType& row, const Conventions& conventions, detail::RowFilter filter)
      : row_(row), filter_(std::move(filter)), context_{conventions} {}

  void start(detail::FilePiece piece) override;
  Found next_rows(const detail::RowSlots& slots, std::size_t& filled, BadInput& bad) override;

  /// This is the general reader. It knows nothing of the filter.
  Found next(void* row, BadInput& bad) override;

  std::int64_t mark() const override { return line_of(unread_.begin) - 1; }
  std::string place_of(std::int64_t mark) override;

 private:
  std::int64_t line_of(std::int64_t row) const { return line_of_group_ + row; }
  int group() const { return static_cast<int>(piece_.position); }

  void open_file();
  void start_flat_reader();

  /// Returns false if the general reader must take over.
  bool read_flat(const detail::RowSlots& slots, std::size_t& filled);

  bool read_array();

  const ValueType& row_;
  detail::RowFilter filter_;
  ReadContext context_;
  ColumnScratch scratch_{};
  std::unique_ptr<ParquetFile> file_;
  std::vector<FieldSource> sources_;

  // These describe the present piece.
  enum class Phase : std::uint8_t { kNew, kFlat, kHandedOver, kGeneral, kEnded };
  Phase phase_ = Phase::kEnded;
  detail::FilePiece piece_;
  std::int64_t line_of_group_ = 0;
  RowRange unread_;
  std::unique_ptr<FlatReader> flat_;

  // These are the general reader's.
  Field whole_;
  std::shared_ptr<arrow::Array> array_;
  ColumnReader read_;
  RowRange rest_of_array_;
};

}  // namespace millrace::formats
