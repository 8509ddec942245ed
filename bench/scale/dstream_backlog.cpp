// A DStream that catches up on a backlog of generated records of 100 bytes, and stops once its output has had them all.
// It fails unless each came once, as the generator made it.
#include <millrace/millrace.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace mr = millrace;

namespace {

constexpr std::int64_t kRecordBytes = 100;
constexpr std::size_t kTextBytes = 92;

struct Options {
  mr::ByteSize size{1'000'000'000};
  std::chrono::milliseconds interval{1'000};
  std::string output = "foreach";

  void declare(mr::Flags& flags) {
    flags.add("size", size, "Bytes of backlog");
    flags.add("interval", interval, "The length of a batch");
    flags.add("output", output, "foreach, collect, or state for map_with_state with one key");
  }
};

struct Record {
  std::int64_t number;
  std::string text;
};

/// Batches of this type are collected. It is not `Record`, since the sources of a program that collects a type are
/// slowed for all outputs of that type.
using Collected = mr::KV<std::int64_t, std::string>;

std::string text_of(std::int64_t number) { return std::string(kTextBytes, static_cast<char>('a' + (number % 26))); }

struct Audit {
  void add(std::int64_t number, const std::string& text) {
    if (text != text_of(number)) throw std::runtime_error("a record is damaged");
    balance += mr::detail::hash_value(number) - mr::detail::hash_value(count++);
  }

  std::atomic<std::int64_t> count = 0;
  std::uint64_t balance = 0;
};

Record count_and_pass(const int&, const std::optional<Record>& record, mr::KeyedState<std::int64_t>& count) {
  count.update(count.get_or(0) + 1);
  return record.value_or(Record{});
}

void run(const mr::PipelineOptions& pipeline_options) {
  const Options& options = pipeline_options.as<Options>();
  const std::int64_t total = static_cast<std::int64_t>(options.size.bytes) / kRecordBytes;
  Audit audit;
  mr::StreamingContext ssc(pipeline_options, options.interval);
  mr::DStream<Record> records =
      ssc.from_pcollection(ssc.pipeline() | mr::GenerateSequence(0, total)).map([](std::int64_t number) {
        return Record{number, text_of(number)};
      });

  if (options.output == "state")
    records = records.map([](Record record) { return mr::KV{0, std::move(record)}; }).map_with_state(count_and_pass);
  if (options.output == "collect") {
    records.map([](Record record) { return Collected{record.number, std::move(record.text)}; })
        .foreach_rdd([&audit](const mr::Rdd<Collected>& rdd) {
          for (const auto& [number, text] : rdd.collect()) audit.add(number, text);
        });
  } else if (options.output == "foreach" || options.output == "state") {
    records.foreach_rdd([&audit](const mr::Rdd<Record>& rdd) {
      rdd.foreach ([&audit](const Record& record) { audit.add(record.number, record.text); });
    });
  } else {
    throw mr::OptionsError("--output must be foreach, collect or state");
  }

  ssc.start();
  while (audit.count < total && !ssc.await_termination(std::chrono::milliseconds(50))) continue;
  ssc.stop();
  if (audit.count != total || audit.balance != 0) throw std::runtime_error("records were lost or repeated");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(mr::PipelineOptions::from_args<Options>(argc, argv));
    return 0;
  } catch (const mr::HelpRequested& help) {
    std::fputs(help.what(), stdout);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
