// Reads Avro files of orders, and prints the sum of a digest that depends on every field. AvroPeer.java does the same.
#include <fmt/format.h>
#include <millrace/messages.h>
#include <millrace/millrace.h>

namespace mr = millrace;

namespace {

struct Address {
  std::string city;
  std::int32_t zip = 0;
};

struct Order {
  std::int64_t id = 0;
  mr::Timestamp time;
  std::string user;
  std::string status;
  std::int32_t quantity = 0;
  double price = 0;
  bool is_gift = false;
  std::optional<std::string> note;
  Address address;
  std::vector<std::int64_t> items;
};

std::int64_t digest_of(const std::string& text) { return std::ssize(text) + text.back(); }

std::int64_t digest(const Order& order) {
  std::int64_t sum = order.id + (order.time.time_since_epoch().count() % 1'000'003) + order.quantity;
  sum += digest_of(order.user) + digest_of(order.status) + (order.note ? digest_of(*order.note) : -1);
  sum += static_cast<std::int64_t>(order.price * 100) + (order.is_gift ? 1 : 0);
  sum += digest_of(order.address.city) + order.address.zip;
  for (const std::int64_t item : order.items) sum += item;
  return sum;
}

struct Options {
  std::string input;

  void declare(mr::Flags& flags) { flags.add("input", input, "The files' pattern").required(); }
};

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, [](mr::Pipeline& p, const Options& options) {
    p | mr::AvroIO::read<Order>(options.input) | mr::Map(digest) | mr::Sum::globally() |
        mr::ParDo([](const std::int64_t& sum) { fmt::println("{}", sum); });
  });
}
