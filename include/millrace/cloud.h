#pragma once

#include <string>

// Linking Millrace::cloud makes s3:// and gs:// paths work, with the usual settings of each service. This header is
// only for programs that would rather give them in code. Call these before any such path is used.
namespace millrace::cloud {

/// The settings of `s3://` paths.
struct S3Options {
  std::string endpoint_url{};  ///< The default is `AWS_ENDPOINT_URL_S3`, `AWS_ENDPOINT_URL`, the profile's, or AWS's.
  std::string region{};        ///< This is only a first guess, since a bucket says where it is.

  /// By default, AWS's chain finds the keys. If it finds none, requests are anonymous.
  std::string access_key_id{};
  std::string secret_access_key{};
  std::string session_token{};

  /// Set this to `AES256`, `aws:kms` or `aws:kms:dsse` if a bucket's policy demands the header. By default the bucket
  /// decides.
  std::string server_side_encryption{};
  std::string kms_key_id{};  ///< If only this is set, it implies `aws:kms`.

  bool requester_pays = false;  ///< Accepts the charges of buckets that pass them on.
};

/// The settings of `gs://` paths.
struct GcsOptions {
  std::string endpoint_url{};  ///< The default is `STORAGE_EMULATOR_HOST`, or else Google's endpoint.

  /// If this is empty, Google's application default credentials are used. If there are none, requests are anonymous.
  std::string credentials_file{};

  std::string billing_project{};  ///< The project that is charged, which a bucket with Requester Pays demands.
};

/// Serves `s3://` paths with these settings. Call it before any such path is used.
void use_s3(const S3Options& options);

/// Serves `gs://` paths with these settings. Call it before any such path is used.
void use_gcs(const GcsOptions& options);

}  // namespace millrace::cloud
