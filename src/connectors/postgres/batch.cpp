#include "connectors/postgres/batch.h"

#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "millrace/coders/byte_stream.h"
#include "millrace/io/encoding.h"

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
  constexpr std::size_t kMostShown = 200;
  if (row.ends_with('\n')) row.remove_suffix(1);
  std::vector<std::string> cells;
  for (const std::string_view cell : absl::StrSplit(row, '\t')) {
    std::string_view shown = cell == "\\N" ? "null" : cell.substr(0, kMostShown);
    while (!is_utf8(shown)) shown.remove_suffix(1);
    cells.push_back(
        fmt::format("{}: {}{}", fields.at(cells.size()).name, shown, cell.size() > kMostShown ? "..." : ""));
  }
  return fmt::format("{{{}}}", fmt::join(cells, ", "));
}

}  // namespace millrace::postgres
