// Matches orders with their payments, has a service score each payment, flags suspicious ones, and keeps each
// customer's total. After any crash, the same command leaves every row and alert exactly once: ./dev demo payments
#include <millrace/http.h>
#include <millrace/kafka.h>
#include <millrace/messages.h>
#include <millrace/millrace.h>
#include <millrace/postgres.h>

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

struct Options {
  mr::kafka::Cluster cluster;
  std::string database;
  std::string scorer;

  void declare(mr::Flags& flags) {
    cluster.declare(flags);
    flags.add("database", database, "PostgreSQL's URL").required().secret();
    flags.add("scorer", scorer, "The URL of the service that scores payments").required();
  }
};

struct Order {
  std::int64_t order_id = 0;
  std::string customer;
};

struct Payment {
  std::int64_t order_id = 0;
  std::int64_t cents = 0;
  bool approved = false;
};

struct Scored {
  std::string customer;
  std::int64_t order_id = 0;
  std::int64_t cents = 0;
  bool approved = false;
  int risk = 0;
};

struct Total {
  std::string customer;
  std::int64_t cents = 0;
};

template <class Event>
auto read_by_order(mr::Pipeline& p, const Options& options, const std::string& topic) {
  return p | mr::named(topic, mr::KafkaIO::read({.cluster = options.cluster, .topics = {topic}})) |
         mr::Decode<Event>(mr::JsonFormat{}) | mr::WithKeys(&Event::order_id);
}

void build(mr::Pipeline& p, const Options& options) {
  const auto paid =
      std::tuple(read_by_order<Order>(p, options, "orders"), read_by_order<Payment>(p, options, "payments")) |
      mr::IntervalJoin::inner(0min, 10min);

  const auto score = [http = mr::http::Client(), url = options.scorer](
                         const mr::KV<std::int64_t, std::pair<Order, Payment>>& pair, mr::Completion<Scored> done) {
    const auto& [order, payment] = pair.value;
    Scored scored{order.customer, order.order_id, payment.cents, payment.approved};
    http.post(url, mr::to_json(payment), std::move(done), [scored](const mr::http::Response& response) mutable {
      scored.risk = mr::from_json<int>(response.body);
      return scored;
    });
  };
  const auto scored = paid | mr::named("Score", mr::AsyncMap(score));
  scored | mr::named("WritePayments", mr::PostgresIO::write(options.database, "payments"));

  const auto card_testing = mr::Pattern<Scored>::begin([](const Scored& each) { return !each.approved; })
                                .times(3)
                                .followed_by(&Scored::approved)
                                .within(5min);
  scored | mr::WithKeys(&Scored::customer) | mr::FindMatches(card_testing) |
      mr::Map([](const auto& match) { return match.value.last(); }) |
      mr::Encode(mr::JsonFormat{}).with_key(&Scored::customer) |
      mr::KafkaIO::write(options.cluster, "alerts").exactly_once();

  scored | mr::Filter(&Scored::approved) |
      mr::Map([](const Scored& each) { return mr::KV{each.customer, each.cents}; }) |
      mr::WindowInto().triggering(mr::Repeatedly(mr::AfterProcessingTime(200ms))).accumulating() | mr::Sum::per_key() |
      mr::Map([](const auto& sum) { return Total{sum.key, sum.value}; }) |
      mr::named("WriteTotals", mr::PostgresIO::write(options.database, "totals").upserting({"customer"}));
}

}  // namespace

int main(int argc, char** argv) { return mr::run_main<Options>(argc, argv, build); }
