// Pipelines that call Beam's JDBC and Iceberg.
#include <millrace/expansion.h>
#include <millrace/millrace.h>

#include <map>

namespace mr = millrace;
using namespace std::chrono;

namespace {

struct Options {
  std::string trial;
  std::string jars;
  std::string url;
  std::string warehouse;
  std::string query = "SELECT * FROM orders";
  std::string identifier = "beam:schematransform:org.apache.beam:jdbc_read:v1";
  std::optional<std::string> plain_password;
  std::string key;

  void declare(mr::Flags& flags) {
    flags.add("trial", trial, "copy, to_iceberg or from_iceberg").required();
    flags.add("jars", jars, "The class path");
    flags.add("url", url, "The database's JDBC URL");
    flags.add("warehouse", warehouse, "The folder of Iceberg's tables");
    flags.add("query", query, "The query that gives the orders");
    flags.add("identifier", identifier, "The transform that reads them");
    flags.add("plain_password", plain_password, "A password that is wrongly put in the settings");
    flags.add("key", key, "A secret that is wrongly put in the query").secret();
  }
};

struct JdbcRead {
  std::string jdbc_url;
  std::string read_query;
  std::optional<std::string> password;
  std::string driver_class_name = "org.postgresql.Driver";
};

struct JdbcWrite {
  std::string jdbc_url;
  std::string location;
  std::string driver_class_name = "org.postgresql.Driver";
};

struct Iceberg {
  std::string table;
  std::string catalog_name;
  std::map<std::string, std::string> catalog_properties;
};

struct Order {
  std::int64_t id;
  std::int32_t quantity;
  std::int16_t shelf;
  std::string customer;
  std::optional<std::string> note;
  mr::Decimal price;
  double weight;
  float share;
  bool paid;
  mr::Bytes token;
  mr::Timestamp placed;
  sys_days due;
};

struct Size {
  double weight;
  std::int32_t quantity;
};

struct Shipment {
  std::int64_t id;
  std::optional<std::string> note;
  mr::Bytes token;
  mr::Timestamp placed;
  sys_days due;
  Size size;
  std::vector<std::string> words;
  std::map<std::string, std::int64_t> counts;
};

Order doubled(Order order) {
  order.price *= 2;
  order.quantity *= -2;
  return order;
}

Shipment to_shipment(const Order& order) {
  return {order.id,
          order.note,
          order.token,
          order.placed,
          order.due,
          {order.weight, order.quantity},
          {order.customer, "x"},
          {{"shelf", order.shelf}}};
}

std::string to_line(const Shipment& each) {
  return fmt::format("{} {} {} {} {} {} {} {}", each.id, each.note.value_or("null"), each.token.size(),
                     mr::format_time(each.placed), mr::format_time(each.due), each.size.quantity, each.words.at(0),
                     each.counts.at("shelf"));
}

void build(mr::Pipeline& p, const Options& options) {
  const std::string beam = "beam:schematransform:org.apache.beam:";
  const Iceberg table{"shop.shipments", "local", {{"type", "hadoop"}, {"warehouse", options.warehouse}}};
  if (options.trial == "from_iceberg") {
    p | mr::JavaTransform<Shipment>(options.jars, beam + "iceberg_read:v1", table) | mr::Map(to_line) |
        mr::TextIO::write("out/shipments");
    return;
  }
  const JdbcRead read{options.url, options.query + options.key, options.plain_password};
  const auto orders = p | mr::named("ReadOrders", mr::JavaTransform<Order>(options.jars, options.identifier, read));
  if (options.trial == "copy") {
    orders | mr::Map(doubled) |
        mr::JavaTransform(options.jars, beam + "jdbc_write:v1", JdbcWrite{options.url, "copies"});
  } else {
    orders | mr::Map(to_shipment) | mr::JavaTransform(options.jars, beam + "iceberg_write:v1", table);
  }
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
