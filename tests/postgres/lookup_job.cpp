// Usage: postgres_lookup_job URL QUERY. It answers each line of its input, which is one of:
//
//     id ID          Looks up an integer.
//     pair ID TEXT   Looks up a struct of both. A ~ in the text stands for a zero byte.
//     crowd COUNT    Looks up the ids below that on 16 threads, and adds up their versions.
//     hasty ID       Looks up an integer, and interrupts the call after a moment.
#include <millrace/base/retry.h>

#include <algorithm>
#include <atomic>
#include <iostream>
#include <thread>

#include "rows.h"

namespace trials {
namespace {

using Lookup = mr::postgres::Lookup<Item>;

struct Pair {
  std::int64_t id;
  std::string text;
};

std::string show(const std::optional<Item>& item) {
  return item ? fmt::format("{} {} {}", item->id, item->version, item->note) : "nothing";
}

std::int64_t add_up_versions(const Lookup& lookup, std::int64_t count) {
  std::atomic<std::int64_t> next = 0;
  std::atomic<std::int64_t> total = 0;
  std::vector<std::jthread> threads;
  while (threads.size() < 16) {
    threads.emplace_back([&, lookup] {
      for (std::int64_t id = next++; id < count; id = next++) total += lookup(id).value_or(Item{}).version;
    });
  }
  threads.clear();
  return total;
}

std::string answer(const Lookup& lookup, const std::string& command, std::int64_t number, std::string text) {
  std::ranges::replace(text, '~', '\0');
  if (command == "pair") return show(lookup(Pair{number, text.substr(1)}));
  if (command == "crowd") return std::to_string(add_up_versions(lookup, number));
  std::stop_source stop;
  const mr::InterruptScope scope(stop.get_token());
  std::jthread interrupter;
  if (command == "hasty") {
    interrupter = std::jthread([&stop] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      stop.request_stop();
    });
  }
  return show(lookup(number));
}

}  // namespace
}  // namespace trials

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const trials::Lookup lookup = millrace::PostgresIO::lookup<trials::Item>(argv[1], argv[2], 3);
  std::string command;
  std::int64_t number = 0;
  for (std::string text; std::getline(std::cin >> command >> number, text);) {
    try {
      std::cout << trials::answer(lookup, command, number, text) << '\n';
    } catch (const millrace::FatalError& error) {
      std::cout << "fatal: " << error.what() << '\n';
    } catch (const std::invalid_argument& error) {
      std::cout << "rejected: " << error.what() << '\n';
    } catch (const millrace::ServiceUnavailable& error) {
      std::cout << "passing: " << error.what() << '\n';
    }
    std::cout.flush();
  }
  return 0;
}
