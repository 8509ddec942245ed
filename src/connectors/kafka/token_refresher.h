#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <string>
#include <string_view>
#include <thread>

#include "millrace/base/mutex.h"
#include "millrace/base/retry.h"
#include "millrace/kafka.h"

namespace millrace::kafka {

/// Keeps one client supplied with OAUTHBEARER tokens. It has a thread of its own, because librdkafka asks for tokens
/// only while it is polled, which an idle sink is not.
class TokenRefresher {
 public:
  /// Gets the first token. Throws `FatalError` if there is none to be had.
  explicit TokenRefresher(std::function<Token()> get_token);

  /// Gives the client that token, and later ones until `stop`. Throws `FatalError`.
  void start(rd_kafka_t* client);
  void stop() { thread_ = {}; }

  /// Returns `text` without the tokens, or the parts of them, that a broker may have quoted in it. Thread-safe.
  std::string redact(std::string_view text) const;

 private:
  Token current_token() const;
  void fetch();
  void hand_over(rd_kafka_t* client) const;
  void renew_until(const std::stop_token& stop, rd_kafka_t* client);

  std::function<Token()> get_token_;
  RetryWarnings warnings_;

  mutable detail::Mutex mutex_;
  Token token_ MILLRACE_GUARDED_BY(mutex_);
  std::string former_value_ MILLRACE_GUARDED_BY(mutex_);

  std::jthread thread_;
};

}  // namespace millrace::kafka
