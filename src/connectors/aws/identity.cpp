#include "connectors/aws/identity.h"

#include <absl/strings/str_replace.h>
#include <aws/core/utils/DateTime.h>
#include <aws/core/utils/StringUtils.h>
#include <aws/core/utils/xml/XmlSerializer.h>
#include <fmt/format.h>

#include <initializer_list>
#include <utility>

#include "connectors/aws/error.h"

namespace millrace::aws {
namespace {

std::string text_at(const Aws::Utils::Xml::XmlDocument& document, std::initializer_list<const char*> path) {
  Aws::Utils::Xml::XmlNode node = document.GetRootElement();
  for (const char* name : path) {
    if (!node.IsNull()) node = node.FirstChild(name);
  }
  return node.IsNull() ? "" : Aws::Utils::Xml::DecodeEscapedXmlText(node.GetText());
}

}  // namespace

Identity::Identity(Credentials credentials, const Endpoint& user)
    : given_(std::move(credentials)), keys_(given_.access_key_id, given_.secret_access_key, given_.session_token) {
  if (given_.access_key_id.empty() != given_.secret_access_key.empty())
    throw std::invalid_argument("give both an access key's id and its secret, or neither");
  if (!given_.role_arn.empty()) {
    sts_ =
        std::make_unique<Transport>("sts", find_endpoint_beside(user, "sts", given_.sts_endpoint_url, ""),
                                    Credentials{given_.access_key_id, given_.secret_access_key, given_.session_token});
  } else if (given_.access_key_id.empty()) {
    chain_ = std::make_unique<KeyChain>();
  }
}

void Identity::refresh(const Until& until) {
  const detail::Lock lock(refreshing_);
  const bool has_expired = has_expired_.exchange(false);
  if ((!chain_ && !sts_) || (!has_expired && SteadyClock::now() < renew_at_)) return;
  try {
    if (chain_ && has_expired) chain_->renew(GetAWSCredentials(), until);
    if (chain_ && chain_->GetAWSCredentials().IsEmpty()) chain_->renew({}, until);
    const Aws::Auth::AWSCredentials keys = sts_ ? assume_role(until) : chain_->GetAWSCredentials();
    if (keys.IsEmpty()) {
      throw Error(Error::Kind::kDenied, "",
                  "no AWS credentials were found in the options, the environment, a profile or the machine's role");
    }
    const detail::Lock changing(keys_mutex_);
    keys_ = keys;
  } catch (const Error&) {
    if (SteadyClock::now() >= expires_at_) throw;
    renew_at_ = SteadyClock::now() + std::chrono::seconds(10);
  }
}

void Identity::note_expiry() { has_expired_ = true; }

Aws::Auth::AWSCredentials Identity::assume_role(const Until& until) {
  const auto escaped = [](const std::string& text) { return Aws::Utils::StringUtils::URLEncode(text.c_str()); };
  std::string form = fmt::format("Action=AssumeRole&Version=2011-06-15&RoleArn={}&RoleSessionName={}",
                                 escaped(given_.role_arn), escaped(given_.role_session_name));
  if (!given_.external_id.empty()) form += "&ExternalId=" + escaped(given_.external_id);
  Reply reply;
  sts_->send({{{"content-type", "application/x-www-form-urlencoded"}}, form}, reply, until);

  const auto document = Aws::Utils::Xml::XmlDocument::CreateFromXmlString(reply.body);
  const auto field = [&document](const char* name) {
    return text_at(document, {"AssumeRoleResult", "Credentials", name});
  };
  if (field("AccessKeyId").empty()) {
    const std::string code = text_at(document, {"Error", "Code"});
    const Error error = Error::from_reply(
        reply.status, code,
        fmt::format("cannot assume the role {} at {}: HTTP {} {} {}", given_.role_arn, sts_->endpoint().url,
                    reply.status, code, redact(sts_->quote(text_at(document, {"Error", "Message"})))));
    // Callers would take a refusal's name for one of their own service's.
    throw Error(error.kind() == Error::Kind::kBusy ? error.kind() : Error::Kind::kDenied, "", error.what());
  }
  const Aws::Utils::DateTime expiry(field("Expiration"), Aws::Utils::DateFormat::ISO_8601);
  const Duration life = Timestamp(Duration(expiry.Millis())) - reply.date;
  renew_at_ = SteadyClock::now() + life / 2;
  expires_at_ = SteadyClock::now() + life;
  return {field("AccessKeyId"), field("SecretAccessKey"), field("SessionToken")};
}

Aws::Auth::AWSCredentials Identity::GetAWSCredentials() {
  const detail::Lock lock(keys_mutex_);
  return keys_;
}

std::string Identity::redact(std::string_view text) {
  const Aws::Auth::AWSCredentials keys = GetAWSCredentials();
  constexpr std::size_t kShortestSecret = 8;  // Shorter ones are stand-ins' dummies, and parts of ordinary words.
  std::string clean(text);
  for (const std::string& secret :
       {keys.GetSessionToken(), keys.GetAWSSecretKey(), keys.GetAWSAccessKeyId(), given_.external_id}) {
    if (secret.size() >= kShortestSecret) absl::StrReplaceAll({{secret, "[secret]"}}, &clean);
  }
  return clean;
}

}  // namespace millrace::aws
