// Totals revenue by region and month. Reads rows of date, region, product, quantity and price from CSV, JSON or
// Parquet, by each file's extension, and writes lines of "region,YYYY-MM,revenue".
#include <millrace/formats.h>
#include <millrace/millrace.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <utility>

namespace mr = millrace;

namespace {

struct Options {
  std::string input;
  std::string output;
  std::string format;
  mr::CsvReadOptions csv;

  void declare(mr::Flags& flags) {
    flags.add("input", input, "Input file pattern or folder; - is CSV on standard input").required();
    flags.add("output", output, "Output path prefix, or - for standard output").required();
    flags.add("format", format,
              "csv, json or parquet; by default, as each file's extension says, or csv if it has none");
    csv.declare(flags);
  }
};

// Columns that it has no field for, such as the product, are not read.
struct Sale {
  std::chrono::sys_days date;
  std::string region;
  std::int64_t quantity = 0;
  double price = 0;
};

struct RegionMonth {
  std::string region;
  int months_since_year_0 = 0;
};

struct Total {
  std::string region;
  std::string month;
  double revenue = 0;

  static void describe(mr::Schema<Total>& schema) { schema[&Total::revenue].decimals(2); }
};

enum Format : std::uint8_t { kCsv, kJson, kParquet };

std::string extension_of(const mr::FileInfo& file) {
  std::filesystem::path path = file.path;
  if (mr::compression_of(file.path) != mr::Compression::kNone) path.replace_extension();
  std::string extension = path.extension();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return extension;
}

Format format_of(const mr::FileInfo& file, const std::string& chosen) {
  const std::string extension = chosen.empty() ? extension_of(file) : "." + chosen;
  if (extension == ".csv" || extension == ".tsv" || extension == ".txt" || extension.empty()) return kCsv;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json") return kJson;
  if (extension == ".parquet") return kParquet;
  throw std::invalid_argument(fmt::format(
      "{} does not end in .csv, .tsv, .json, .jsonl or .parquet; set format to csv, json or parquet", file.path));
}

// Integers add up exactly, and so to the same total in any order.
mr::KV<RegionMonth, std::int64_t> to_millionths(const Sale& sale) {
  const double millionths = static_cast<double>(sale.quantity) * sale.price * 1e6;
  if (!(std::abs(millionths) < 9e18))
    throw std::invalid_argument("the quantity times the price is too large, or not a number");
  const std::chrono::year_month_day date(sale.date);
  std::string_view region = sale.region;
  while (region.starts_with(' ')) region.remove_prefix(1);
  while (region.ends_with(' ')) region.remove_suffix(1);
  const int months = 12 * static_cast<int>(date.year()) + static_cast<int>(static_cast<unsigned>(date.month())) - 1;
  return {{std::string(region), months}, std::llround(millionths)};
}

Total to_total(const mr::KV<RegionMonth, std::int64_t>& sum) {
  const auto& [region, months] = sum.key;
  const std::int64_t cents = sum.value / 10'000 + sum.value % 10'000 / 5'000;
  return {region, fmt::format("{:04}-{:02}", months / 12, months % 12 + 1), static_cast<double>(cents) / 100};
}

void build(mr::Pipeline& p, const Options& options) {
  if (!options.format.empty() && options.format != "csv" && options.format != "json" && options.format != "parquet")
    throw mr::OptionsError("--format takes csv, json or parquet");
  const mr::JsonReadOptions json{options.csv.date_order, options.csv.decimal_mark, options.csv.encoding};
  const mr::ParquetReadOptions parquet{options.csv.date_order, options.csv.decimal_mark};
  const auto files =
      p | mr::FileIO::match(options.input) |
      mr::Partition(3, [chosen = options.format](const mr::FileInfo& file) { return format_of(file, chosen); });
  // An error names its row's file and line if the step follows the read directly, so each format has its own.
  mr::PCollectionList(
      files[kCsv].apply(mr::CsvIO::read_files<Sale>(options.csv)).apply("CsvRevenue", mr::Map(to_millionths)),
      files[kJson].apply(mr::JsonIO::read_files<Sale>(json)).apply("JsonRevenue", mr::Map(to_millionths)),
      files[kParquet].apply(mr::ParquetIO::read_files<Sale>(parquet)).apply("ParquetRevenue", mr::Map(to_millionths)))
      .apply(mr::Flatten())
      .apply("Sum", mr::Sum::per_key())
      .apply("Format", mr::Map(to_total))
      .apply("Write", mr::CsvIO::write(options.output, {.has_header = false}).with_num_shards(1));
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
