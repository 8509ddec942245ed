#include "connectors/postgres/batch.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "millrace/coders/byte_stream.h"

namespace millrace::postgres {
namespace {

constexpr std::uint8_t kBatchVersion = 1;

}  // namespace

std::string make_batch_header(const std::vector<FieldShape>& fields) {
  Encoder body;
  body.put_byte(kBatchVersion);
  for (const FieldShape& field : fields) {
    body.put_sized(field.name);
    body.put_byte(static_cast<std::uint8_t>(field.family));
    body.put_byte(field.size);
    body.put_byte(field.is_list ? 1 : 0);
  }
  Encoder header;
  header.put_sized(body.bytes());
  return std::string(header.bytes());
}

std::vector<FieldShape> parse_batch_header(std::string_view header) {
  Decoder in(Decoder(header).get_sized());
  if (in.get_byte() != kBatchVersion) throw FatalError("the checkpoint has rows from a later version of Millrace");
  std::vector<FieldShape> fields;
  while (in.remaining() > 0)
    fields.push_back({std::string(in.get_sized()), static_cast<Family>(in.get_byte()), in.get_byte(), in.get_flag()});
  return fields;
}

BatchParts::BatchParts(std::string_view batch) {
  Decoder in(batch);
  in.get_sized();
  header = batch.substr(0, batch.size() - in.remaining());
  rows = batch.substr(header.size());
}

std::string describe_row(const std::vector<FieldShape>& fields, std::string_view row) {
  if (row.ends_with('\n')) row.remove_suffix(1);
  std::vector<std::string> cells;
  for (const std::string_view cell : absl::StrSplit(row, '\t')) {
    const std::string& name = fields.at(cells.size()).name;
    cells.push_back(describe_value(name, cell == "\\N" ? std::nullopt : std::optional(cell)));
  }
  return fmt::format("{{{}}}", fmt::join(cells, ", "));
}

}  // namespace millrace::postgres
