// Loads a CSV file of payments into a table, or reads that table and adds up its amounts.
#include <millrace/formats.h>
#include <millrace/millrace.h>
#include <millrace/postgres.h>

#include <cstdint>
#include <optional>
#include <string>

namespace mr = millrace;

namespace {

struct Payment {
  std::int64_t id = 0;
  std::string customer;
  mr::Decimal amount;
  double score = 0;
  bool is_refund = false;
  mr::Timestamp paid_at;
  std::optional<std::string> note;
};

struct Options {
  std::string url;
  std::string input;
  std::size_t connections = 4;
  bool upserts = false;

  void declare(mr::Flags& flags) {
    flags.add("url", url, "Of the database").secret();
    flags.add("input", input, "The file to load. Without one, the table is read");
    flags.add("connections", connections, "To the database");
    flags.add("upserts", upserts, "By the id");
  }
};

void build(mr::Pipeline& p, const Options& options) {
  if (options.input.empty()) {
    p | mr::PostgresIO::read<Payment>(options.url, "payments").with_connections(options.connections) |
        mr::Map([](const Payment& payment) { return payment.amount; }) | mr::Sum::globally() |
        mr::ParDo([](const mr::Decimal& total) { fmt::print("{}\n", total.to_string(2)); });
    return;
  }
  const auto append = mr::PostgresIO::write(options.url, "payments").with_connections(options.connections);
  p | mr::CsvIO::read<Payment>(options.input) | (options.upserts ? append.upserting({"id"}) : append);
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
