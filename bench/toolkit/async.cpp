// Has slow_service.cpp double each of a stream's numbers, and prints the sum of the answers.
#include <millrace/http.h>
#include <millrace/millrace.h>

#include <chrono>
#include <cstdint>
#include <string>

namespace mr = millrace;

namespace {

struct Options {
  std::string url;
  std::int64_t calls = 200'000;
  std::size_t in_flight = 1000;

  void declare(mr::Flags& flags) {
    flags.add("url", url, "The service's address").required();
    flags.add("calls", calls, "How many to make");
    flags.add("in_flight", in_flight, "How many at once");
  }
};

void build(mr::Pipeline& p, const Options& options) {
  const auto call = [http = mr::http::Client(), url = options.url](const std::int64_t& number,
                                                                   mr::Completion<std::int64_t> done) {
    http.get(fmt::format("{}/{}", url, number), std::move(done),
             [](const mr::http::Response& response) -> std::int64_t { return std::stoll(response.body); });
  };
  p | mr::GenerateSequence::from(0).to(options.calls).with_rate(1'000'000, std::chrono::seconds(1)) |
      mr::AsyncMap(call).with_limit(options.in_flight) |
      mr::ParDo([sum = mr::Counter("async", "sum")](std::int64_t answer) { sum.inc(answer); });
}

}  // namespace

int main(int argc, char** argv) {
  return mr::run_main<Options>(argc, argv, build, [](const mr::PipelineResult& result) {
    fmt::print("{}\n", result.metrics().counter("async", "sum"));
  });
}
