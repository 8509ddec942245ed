#pragma once

#include <string>

// A TLS library looks for certificates in a folder of the machine that built it, which a deployed program does not
// have. So every client is told where they are on the machine that runs it.
namespace millrace::detail {

/// The certificate authorities that a TLS client trusts: those of the file and those of the folders.
struct TrustStore {
  std::string file{};  ///< A bundle in PEM. Empty if there is none, and the library's own default then applies.

  /// Folders of certificates under their hashed names, separated by colons. There are often none.
  std::string folders{};
  std::string variable = "SSL_CERT_FILE";  ///< The one that chose the file, or that would.

  /// Returns all of the certificates, for a library that cannot take both a file and folders.
  std::string as_pem() const;

  /// A sentence for the error about a server that is not trusted: what was trusted, and how to change that.
  std::string advice() const;
};

/// If `own_variable`, such as `AWS_CA_BUNDLE`, is set, the file that it names is all that is trusted. Otherwise the
/// file is that of `SSL_CERT_FILE`, `CURL_CA_BUNDLE` or `REQUESTS_CA_BUNDLE`, or else the system's, or else the one
/// that `millrace_bundle` copied. The folders are those of `SSL_CERT_DIR`. Throws `FatalError` if the file that a
/// variable names cannot be read, so call it only for a connection that uses TLS.
TrustStore find_trust_store(const char* own_variable = nullptr);

}  // namespace millrace::detail
