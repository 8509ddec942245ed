#include "connectors/cloud/google_tokens.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <utility>

#include "base/environment.h"
#include "connectors/cloud/retries.h"
#include "millrace/base/log.h"

namespace millrace::cloud {
namespace {

bool is_on_google_cloud() {
  std::string product;
  std::ifstream("/sys/class/dmi/id/product_name") >> product;
  return product == "Google" || !detail::environment_variable("K_SERVICE").empty() ||
         !detail::environment_variable("CLOUD_RUN_JOB").empty();
}

}  // namespace

GoogleTokens::GoogleTokens(std::string credentials_file, bool is_for_google) : source_(std::move(credentials_file)) {
  if (source_.empty()) source_ = detail::environment_variable("GOOGLE_APPLICATION_CREDENTIALS");
  if (std::error_code unreadable;
      source_.empty() && is_for_google && std::filesystem::exists(path_of_gcloud_login(), unreadable))
    source_ = path_of_gcloud_login();
  if (!source_.empty()) return;
  is_file_ = false;
  source_ = detail::environment_variable("GCE_METADATA_HOST");
  if (source_.empty() && is_for_google && is_on_google_cloud()) source_ = "metadata.google.internal";
}

GoogleTokens::Held GoogleTokens::held() {
  const detail::Lock lock(mutex_);
  return held_;
}

void GoogleTokens::hold(Held held) {
  const detail::Lock lock(mutex_);
  held_ = std::move(held);
}

std::string GoogleTokens::current() {
  const Held now = held();
  if (source_.empty() || SteadyClock::now() < now.renew_at) return now.token;
  // While the token is good, no thread waits for another that is renewing it.
  detail::Lock lock(renewing_, std::defer_lock);
  if (!lock.try_lock()) {
    if (SteadyClock::now() < now.expires_at) return now.token;
    lock.lock();
  }
  return renew_if_due();
}

std::string GoogleTokens::renew_if_due() {
  const Held now = held();
  if (SteadyClock::now() >= now.renew_at) fetch(SteadyClock::now() < now.expires_at);
  return held().token;
}

bool GoogleTokens::renew(const std::string& refused) {
  if (source_.empty()) return false;
  const detail::Lock lock(renewing_);
  // Threads that were refused together share one vain request.
  if (held().token == refused && SteadyClock::now() >= forced_at_ + std::chrono::seconds(5)) {
    fetch(false);
    if (held().token == refused) forced_at_ = SteadyClock::now();
  }
  return held().token != refused;
}

std::string GoogleTokens::explain_refusal() {
  const Held now = held();
  if (!now.fault.empty()) return now.fault;
  return now.token.empty() ? "no Google credentials were found" : "the credentials are wrong, or have expired";
}

void GoogleTokens::fetch(bool has_usable_token) {
  // A new pod's metadata server takes some seconds to listen.
  Retries retries("get a token with", source_, has_answered_, std::chrono::seconds(is_file_ ? 10 : 60));
  while (true) {
    const SteadyClock::time_point asked_at = SteadyClock::now();
    try {
      // The file is read each time, so that logging in again helps a job that is running.
      AccessToken token =
          is_file_ ? token_for_credentials(read_google_credentials(source_)) : token_for_machine(source_);
      has_answered_ = true;
      return hold({std::move(token.text), "", asked_at + Duration(token.life) / 2, asked_at + token.life});
    } catch (const TokenError& error) {
      if (Until().is_over()) throw Interrupted();
      if (!has_usable_token && is_passing_status(error.status())) {
        retries.after(error.status(), error.what());
        continue;
      }
      Held next = has_usable_token ? held() : Held();
      next.fault = fmt::format("cannot get a token with {}: {}", source_, error.what());
      // A machine may have no account, which is no surprise to one that reads only what is public.
      const bool has_no_account = !is_file_ && error.status() == 404;
      if (has_no_account) next.fault = "this machine has no service account";
      if (!has_no_account && next.fault != held().fault) log(LogLevel::kWarning, next.fault);
      next.renew_at = SteadyClock::now() + std::chrono::seconds(10);
      if (has_usable_token) next.renew_at = std::min(next.renew_at, next.expires_at);
      return hold(std::move(next));
    }
  }
}

}  // namespace millrace::cloud
