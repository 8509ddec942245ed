#include <arrow/array.h>
#include <arrow/builder.h>
#include <parquet/arrow/writer.h>

#include <utility>

#include "connectors/parquet/arrow_files.h"
#include "connectors/parquet/file_settings.h"
#include "connectors/parquet/group_writer.h"
#include "connectors/parquet/packed_rows.h"

namespace millrace::formats {
namespace {

class GeneralWriter final : public GroupWriter {
 public:
  GeneralWriter(Layout row, const arrow::Schema& schema, std::shared_ptr<arrow::io::OutputStream> output)
      : row_(std::move(row)), builder_(check(arrow::MakeBuilder(arrow::struct_(schema.fields()), arrow_memory()))) {
    parquet::ArrowWriterProperties::Builder conversion;
    if (needs_arrow_schema(row_)) conversion.store_schema();
    writer_ = check(parquet::arrow::FileWriter::Open(schema, arrow_memory(), std::move(output), file_properties(),
                                                     conversion.build()));
  }

  void add(std::string_view packed_row) override {
    unpack(packed_row, row_, *builder_);
    require_end(packed_row);
  }

  void end_group() override {
    const std::shared_ptr<arrow::Array> rows = check(builder_->Finish());
    check(writer_->NewRowGroup());
    for (const auto& column : static_cast<const arrow::StructArray&>(*rows).fields())
      check(writer_->WriteColumnChunk(*column));
  }

  void finish() override { check(writer_->Close()); }

 private:
  Layout row_;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

}  // namespace

OpenGroupWriter general_writers(const Layout& row) {
  return [row, schema = arrow_schema(row)](std::shared_ptr<arrow::io::OutputStream> output, std::size_t) {
    return std::make_unique<GeneralWriter>(row, *schema, std::move(output));
  };
}

}  // namespace millrace::formats
