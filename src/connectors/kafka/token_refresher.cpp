#include "connectors/kafka/token_refresher.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>
#include <vector>

#include "millrace/base/clock.h"

namespace millrace::kafka {
namespace {

std::string describe_failure() { return "cannot get a token for Kafka: " + detail::current_exception_message(); }

/// Messages are cut short, so this goes by the secret's start, and hides the whole of any word that has it.
void hide(std::string_view secret, std::string& text) {
  constexpr std::string_view kMask = "[token]";
  constexpr std::size_t kTellingBytes = 12;
  if (secret.empty()) return;
  const std::string_view start = secret.substr(0, kTellingBytes);
  for (std::size_t at = text.find(start); at != std::string::npos; at = text.find(start, at + kMask.size())) {
    const auto rest = std::string_view(text).substr(at);
    const auto matching = static_cast<std::size_t>(std::ranges::mismatch(secret, rest).in2 - rest.begin());
    text.replace(at, rest.find(' ', matching), kMask);
  }
}

}  // namespace

TokenRefresher::TokenRefresher(std::function<Token()> get_token) : get_token_(std::move(get_token)) {
  Backoff backoff(
      {.attempts = RetryPolicy::kNoLimit, .longest_delay = Duration(1'000), .give_up_after = Duration(10'000)});
  while (true) {
    try {
      fetch();
      return;
    } catch (const Interrupted&) {
      throw;
    } catch (const FatalError&) {
      throw FatalError(describe_failure());
    } catch (...) {
      backoff.wait_or_fail(describe_failure());
    }
  }
}

void TokenRefresher::fetch() {
  Token token = get_token_();
  if (token.value.empty()) throw FatalError("get_token returned an empty one");
  if (token.expires_at <= system_time())
    throw FatalError("get_token returned one that has expired, or whose expires_at is not set");
  // librdkafka counts microseconds, which a token that never expires would overflow.
  token.expires_at = std::min(token.expires_at, system_time() + std::chrono::days(365));
  const detail::Lock lock(mutex_);
  former_value_ = std::exchange(token_, std::move(token)).value;
}

Token TokenRefresher::current_token() const {
  const detail::Lock lock(mutex_);
  return token_;
}

void TokenRefresher::hand_over(rd_kafka_t* client) const {
  // This is a copy, since librdkafka may log during the call, and `redact` then needs the lock.
  const Token token = current_token();
  std::vector<const char*> extensions;
  extensions.reserve(2 * token.extensions.size());
  for (const auto& [name, value] : token.extensions) {
    extensions.push_back(name.c_str());
    extensions.push_back(value.c_str());
  }
  // Its own message would quote the token.
  if (rd_kafka_oauthbearer_set_token(client, token.value.c_str(), token.expires_at.time_since_epoch().count(), "",
                                     extensions.data(), extensions.size(), nullptr, 0) != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw FatalError(
        "librdkafka does not take the token: it must not have expired, it and its extensions must be printable ASCII, "
        "and their names only letters");
  }
}

void TokenRefresher::start(rd_kafka_t* client) {
  hand_over(client);
  thread_ = std::jthread([this, client](const std::stop_token& stop) { renew_until(stop, client); });
}

void TokenRefresher::renew_until(const std::stop_token& stop, rd_kafka_t* client) {
  const InterruptScope scope(stop);
  const Until until{stop};
  // A session may not outlast its token, so brokers must never be offered one that is about to expire.
  const auto half_of_life = [this] {
    return std::max((current_token().expires_at - system_time()) / 2, Duration(200));
  };
  int failures = 0;
  while (until.wait_for(failures == 0 ? half_of_life() : retry_delay({.first_delay = Duration(250)}, failures))) {
    try {
      fetch();
      hand_over(client);
      failures = 0;
    } catch (...) {
      if (until.is_over()) return;
      ++failures;
      warnings_.warn(redact(describe_failure()));
    }
  }
}

std::string TokenRefresher::redact(std::string_view text) const {
  std::string clean(text);
  const detail::Lock lock(mutex_);
  hide(token_.value, clean);
  hide(former_value_, clean);
  return clean;
}

}  // namespace millrace::kafka
