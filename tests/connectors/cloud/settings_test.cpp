// Nothing here connects to the hosts that it names.
#include "connectors/aws/settings.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <thread>

#include "connectors/aws/endpoint.h"
#include "connectors/cloud/google_credentials.h"

namespace millrace::aws {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs while a variable changes.
class SharedSettings : public ::testing::Test {
 protected:
  SharedSettings() {
    for (const char* name :
         {"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_PROFILE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_KINESIS",
          "AWS_ENDPOINT_URL_DYNAMODB", "AWS_ENDPOINT_URL_STS", "AWS_USE_FIPS_ENDPOINT", "AWS_USE_DUALSTACK_ENDPOINT"})
      set(name, "");
    set("AWS_EC2_METADATA_DISABLED", "true");
    set("AWS_CONFIG_FILE", config_);
  }

  ~SharedSettings() override {
    std::filesystem::remove(config_);
    for (const auto& [name, value] : before_) {
      if (value) {
        ::setenv(name.c_str(), value->c_str(), 1);
      } else {
        ::unsetenv(name.c_str());
      }
    }
  }

  void set(const std::string& name, const std::string& value) {
    const char* const old = std::getenv(name.c_str());
    before_.try_emplace(name, old == nullptr ? std::nullopt : std::optional<std::string>(old));
    ::setenv(name.c_str(), value.c_str(), 1);
  }

  const std::string config_ = ::testing::TempDir() + "aws-config-" + std::to_string(::getpid());

 private:
  std::map<std::string, std::optional<std::string>> before_;
};
// NOLINTEND(concurrency-mt-unsafe)

std::string kinesis_in(const std::string& region) { return find_endpoint("kinesis", "", region).url; }

std::string beside(const std::string& kinesis_url, std::string_view service) {
  return find_endpoint_beside(find_endpoint("kinesis", kinesis_url, ""), service, "", "").url;
}

TEST_F(SharedSettings, HostsFollowThePartition) {
  EXPECT_EQ(kinesis_in("eusc-de-east-1"), "https://kinesis.eusc-de-east-1.amazonaws.eu");
  EXPECT_EQ(kinesis_in("us-isob-east-1"), "https://kinesis.us-isob-east-1.sc2s.sgov.gov");
  EXPECT_EQ(kinesis_in("xx-new-1"), "https://kinesis.xx-new-1.amazonaws.com");
  EXPECT_EQ(beside("kinesis.eusc-de-east-1.amazonaws.eu", "dynamodb"), "https://dynamodb.eusc-de-east-1.amazonaws.eu");
  EXPECT_FALSE(find_endpoint("kinesis", "kinesis.us-east-1.notamazonaws.com", "").is_aws);
}

TEST_F(SharedSettings, FipsAndDualStackComeFromVariables) {
  set("AWS_USE_FIPS_ENDPOINT", "True");
  EXPECT_EQ(kinesis_in("us-east-1"), "https://kinesis-fips.us-east-1.amazonaws.com");
  EXPECT_EQ(kinesis_in("us-gov-west-1"), "https://kinesis.us-gov-west-1.amazonaws.com");
  set("AWS_USE_DUALSTACK_ENDPOINT", "true");
  EXPECT_EQ(kinesis_in("us-gov-west-1"), "https://kinesis-fips.us-gov-west-1.api.aws");
  set("AWS_USE_FIPS_ENDPOINT", "false");
  EXPECT_EQ(kinesis_in("cn-north-1"), "https://kinesis.cn-north-1.api.amazonwebservices.com.cn");
}

TEST_F(SharedSettings, OtherServicesTakeTheKindOfTheStreamsHost) {
  EXPECT_EQ(beside("kinesis-fips.us-west-2.amazonaws.com", "sts"), "https://sts-fips.us-west-2.amazonaws.com");
  EXPECT_EQ(beside("kinesis.eu-west-1.api.aws", "dynamodb"), "https://dynamodb.eu-west-1.api.aws");
}

TEST_F(SharedSettings, EndpointOfTheServiceComesBeforeTheGeneralOne) {
  set("AWS_ENDPOINT_URL_KINESIS", "http://127.0.0.1:1");
  EXPECT_EQ(beside("", "dynamodb"), "http://127.0.0.1:1");
  set("AWS_ENDPOINT_URL", "http://127.0.0.1:2");
  set("AWS_ENDPOINT_URL_STS", "http://127.0.0.1:3");
  EXPECT_EQ(kinesis_in(""), "http://127.0.0.1:1");
  EXPECT_EQ(beside("", "dynamodb"), "http://127.0.0.1:2");
  EXPECT_EQ(beside("", "sts"), "http://127.0.0.1:3");
  EXPECT_EQ(find_endpoint("kinesis", "http://127.0.0.1:4", "").url, "http://127.0.0.1:4");
  set("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true");
  EXPECT_EQ(kinesis_in(""), "https://kinesis.us-east-1.amazonaws.com");
}

TEST_F(SharedSettings, ProfileComesAfterTheVariables) {
  std::ofstream(config_) << "[profile work]\nregion = eu-north-1\nuse_fips_endpoint = true\nservices = local\n\n"
                            "[services local]\ndynamodb =\n  endpoint_url = http://127.0.0.1:1\n";
  set("AWS_PROFILE", "work");
  EXPECT_EQ(kinesis_in(""), "https://kinesis-fips.eu-north-1.amazonaws.com");
  EXPECT_EQ(beside("", "dynamodb"), "http://127.0.0.1:1");
  set("AWS_DEFAULT_REGION", "us-west-1");
  EXPECT_EQ(configured_region(), "us-west-1");
  set("AWS_REGION", "us-west-2");
  EXPECT_EQ(configured_region(), "us-west-2");
}

/// Gives a token for a PUT, and a zone to whoever has that token.
void serve_instance_metadata(int listener) {
  for (int client = 0; (client = ::accept(listener, nullptr, nullptr)) >= 0; ::close(client)) {
    std::string request;
    std::array<char, 1024> piece{};
    while (request.find("\r\n\r\n") == std::string::npos) {
      const ssize_t count = ::read(client, piece.data(), piece.size());
      if (count <= 0) break;
      request.append(piece.data(), static_cast<std::size_t>(count));
    }
    std::string body;
    if (request.starts_with("PUT /latest/api/token")) body = "ticket";
    if (request.find("ticket") != std::string::npos && request.find("availability-zone") != std::string::npos)
      body = "ap-south-2b";
    const std::string reply =
        "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: " + std::to_string(body.size()) + "\r\n\r\n" + body;
    ::send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
  }
}

TEST_F(SharedSettings, MachineTellsItsRegion) {
  const int listener = ::socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  ASSERT_EQ(::bind(listener, reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(::getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size), 0);
  const std::string url = "http://127.0.0.1:" + std::to_string(ntohs(address.sin_port));
  EXPECT_EQ(region_of_instance(url), "");

  ASSERT_EQ(::listen(listener, 4), 0);
  std::thread server(serve_instance_metadata, listener);
  EXPECT_EQ(region_of_instance(url), "ap-south-2");
  ::shutdown(listener, SHUT_RDWR);
  server.join();
  ::close(listener);
}

TEST_F(SharedSettings, GcloudsFolderCanBeMoved) {
  set("HOME", "/home/someone");
  set("CLOUDSDK_CONFIG", "");
  EXPECT_EQ(cloud::path_of_gcloud_login(), "/home/someone/.config/gcloud/application_default_credentials.json");
  set("CLOUDSDK_CONFIG", "/elsewhere");
  EXPECT_EQ(cloud::path_of_gcloud_login(), "/elsewhere/application_default_credentials.json");
}

}  // namespace
}  // namespace millrace::aws
