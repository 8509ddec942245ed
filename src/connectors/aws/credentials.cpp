#include "millrace/aws/credentials.h"

namespace millrace::aws {

void Credentials::declare(Flags& flags) {
  flags.add("aws_access_key_id", access_key_id, "By default, AWS's usual chain finds the credentials").secret();
  flags.add("aws_secret_access_key", secret_access_key, "The secret of that key").secret();
  flags.add("aws_session_token", session_token, "For a temporary key").secret();
  flags.add("role_arn", role_arn, "A role to assume");
  flags.add("role_session_name", role_session_name, "The name to assume it under");
  flags.add("external_id", external_id, "If the role requires one").secret();
  flags.add("sts_endpoint_url", sts_endpoint_url, "Where to assume it");
}

}  // namespace millrace::aws
