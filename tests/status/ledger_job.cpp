// A stream whose true figures are known. Its input gains a record every 5 ms from --start on, and it prints each
// record's number, and the time, as it finishes with it. While there is a file named "slow", a record takes 20 ms.
#include <millrace/millrace.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "support/forwarding_file_system.h"

namespace mr = millrace;
using namespace std::chrono_literals;

namespace {

constexpr mr::Duration kRecordInterval = 5ms;

struct Options {
  std::int64_t start = 0;
  std::string whale = "whale";
  std::string token;
  bool calls = false;

  void declare(mr::Flags& flags) {
    flags.add("start", start, "The time of the first record, in milliseconds since the epoch").required();
    flags.add("whale", whale, "The key of four records in ten");
    flags.add("token", token, "It ends the hottest key").secret();
    flags.add("calls", calls, "Enrich is asynchronous, and its first call fails");
  }
};

void wait_while_there_is(const char* file) {
  while (std::filesystem::exists(file)) std::this_thread::sleep_for(10ms);
}

/// Jobs take turns in this store by a lease. While there is a file named "hold", they can neither restore nor commit.
class SharedStore final : public mr::test::ForwardingFileSystem {
 public:
  SharedStore() : ForwardingFileSystem("shared", [](const std::string&) {}) {}

  bool needs_leases() const override { return true; }
  std::shared_ptr<const void> try_lock(const std::string&) override { return std::make_shared<int>(); }

  std::unique_ptr<mr::ReadableFile> open(const std::string& path) override {
    if (path.find("/data-") != std::string::npos) wait_while_there_is("hold");
    return ForwardingFileSystem::open(path);
  }

  bool create_if_absent(const std::string& path, std::string_view contents) override {
    if (path.find("/manifest-") != std::string::npos) wait_while_there_is("hold");
    return ForwardingFileSystem::create_if_absent(path, contents);
  }
};

struct Ledger {
  using Record = std::int64_t;
  using Position = std::int64_t;

  static std::vector<std::string> list_parts() { return {"only"}; }

  mr::PartStatus read(const std::string&, Position& next, mr::PartOutput<Record>& out) const {
    const auto unread = [&] { return ((mr::wall_time() - start) / kRecordInterval) - next; };
    while (unread() > 0) {
      const std::int64_t number = next++;
      if (!out.emit_at(start + (number * kRecordInterval), number))
        return {.progress = mr::PartStatus::Progress::kBehind, .records_behind = unread()};
    }
    return {.progress = mr::PartStatus::Progress::kCaughtUp, .records_behind = 0};
  }

  mr::Timestamp start;
};

std::int64_t enrich(std::int64_t number) {
  if (std::filesystem::exists("slow")) std::this_thread::sleep_for(20ms);
  wait_while_there_is("stuck");
  mr::Distribution("ledger", "cents").update(number * 37 % 1000);
  fmt::print("{} {}\n", number, mr::wall_time().time_since_epoch().count());
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot print");
  return number;
}

void build(mr::Pipeline& p, const Options& options) {
  // The key is spelled backwards, so that a test can tell it from the option.
  const std::string whale = std::string(options.whale.rbegin(), options.whale.rend()) + options.token;
  const auto call = [whale, has_failed = false](std::int64_t number) mutable {
    if (!std::exchange(has_failed, true)) throw mr::ServiceUnavailable("no answer for " + whale);
    return enrich(number);
  };
  const auto label = [whale](std::int64_t number) {
    if (number < 3) mr::log(mr::LogLevel::kWarning, "a suspicious order of " + whale);
    const std::int64_t digit = number % 10;
    const std::string key = digit < 4 ? whale : (digit < 6 ? "dolphin" : std::to_string(number));
    return mr::KV{key, std::string(100, 'x')};
  };
  const Ledger ledger{mr::Timestamp(mr::Duration(options.start))};
  const auto numbers = p | mr::named("Ledger", mr::ReadPartitioned(ledger, {.poll_interval = 20ms}));
  const auto enriched = options.calls ? numbers | mr::named("Enrich", mr::AsyncMap(call).with_limit(1))
                                      : numbers | mr::Reshuffle() | mr::named("Enrich", mr::Map(enrich));
  enriched | mr::named("Label", mr::Map(label)) | mr::WindowInto(mr::FixedWindows(24h * 365 * 100)) |
      mr::named("Gather", mr::GroupByKey());
}

}  // namespace

int main(int argc, char** argv) {
  mr::register_file_system("shared", std::make_shared<SharedStore>());
  return mr::run_main<Options>(argc, argv, build);
}
