// client_test.py starts the servers, and names them in the environment.
#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <chrono>
#include <future>
#include <set>
#include <thread>

#include "base/environment.h"
#include "millrace/base/retry.h"
#include "millrace/http.h"

namespace millrace::http {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;
using testing::ThrowsMessage;

std::string url(const std::string& path, const char* server = "PLAIN_URL") {
  return detail::environment_variable(server) + path;
}

/// Gives a call's outcome as text: the value, or "failed: " or "rejected: " and the cause.
template <class T = std::string>
class Answer {
 public:
  Completion<T> done() const { return Completion<T>(receiver_); }
  std::string get() { return receiver_->promise.get_future().get(); }

 private:
  struct Receiver : Completion<T>::Receiver {
    void succeed(T value) override { promise.set_value(std::optional<std::string>(value).value_or("nothing")); }
    void fail(std::string cause, bool may_retry) override {
      promise.set_value((may_retry ? "failed: " : "rejected: ") + cause);
    }
    std::promise<std::string> promise;
  };
  std::shared_ptr<Receiver> receiver_ = std::make_shared<Receiver>();
};

std::string body_of(const Response& response) { return response.body; }
std::string port_of(const Response& response) { return std::string(response.header("x-client-port").value_or("")); }

std::string outcome_of(Request request, const Client& client = {}) {
  Answer answer;
  client.send(std::move(request), answer.done(), body_of);
  return answer.get();
}

void await_event(const std::string& name) { ASSERT_EQ(Client().send({.url = url("/await/" + name)}).status, 200); }

TEST(HttpClient, SendsMethodHeadersAndBody) {
  const Client client({.headers = {{"X-Common", "all"}, {"X-Own", "client's"}}});
  const std::string body("a\0b", 3);
  const Response response =
      client.send({"PUT", url("/echo?q=1"), {{"x-own", "request's"}, {"X-Empty", ""}, {"Content-Type", "a/b"}}, body});
  EXPECT_EQ(response.status, 200);
  EXPECT_THAT(response.body, AllOf(StartsWith("PUT /echo?q=1\n"), HasSubstr("X-Common=all\n"), HasSubstr("X-Empty=\n"),
                                   HasSubstr("x-own=request's\n"), Not(HasSubstr("client's")),
                                   HasSubstr("Content-Type=a/b\n"), EndsWith("\n\n" + body)));
  EXPECT_EQ(response.header("CONTENT-length"), std::to_string(response.body.size()));
  EXPECT_EQ(response.header("absent"), std::nullopt);
}

TEST(HttpClient, CarriesNothingOverFromTheCallBefore) {
  const Client client;
  const std::string plain = client.send({.url = url("/echo")}).body;
  const std::string with_login = "http://user:secret@" + url("/echo").substr(7);
  EXPECT_THAT(client.send({"POST", with_login, {{"X-Once", "1"}}, "text"}).body,
              AllOf(HasSubstr("Authorization=Basic dXNlcjpzZWNyZXQ=\n"), Not(HasSubstr("Content-Type"))));
  EXPECT_EQ(client.send({.url = url("/echo")}).body, plain);
  EXPECT_EQ(client.send({"HEAD", url("/echo")}).body, "");
  EXPECT_EQ(client.send({.url = url("/echo")}).body, plain);
  EXPECT_THAT(client.send({"POST", url("/echo")}).body, HasSubstr("Content-Length=0\n"));
  EXPECT_THAT(client.send({"DELETE", url("/echo")}).body, AllOf(StartsWith("DELETE "), Not(HasSubstr("Length"))));
  EXPECT_THAT(outcome_of({.url = url("/echo/") + std::string(9'000'000, 'x')}, client), StartsWith("rejected: "));
}

TEST(HttpClient, PostsJsonUnlessToldOtherwise) {
  const std::string large(3'000'000, 'x');
  const Client plain;
  const Client typed({.headers = {{"content-type", "text/csv"}}});
  Answer json;
  Answer csv;
  plain.post(url("/echo"), large, json.done(), body_of);
  typed.post(url("/echo"), "a,b", csv.done(), body_of);
  EXPECT_THAT(json.get(), AllOf(HasSubstr("Content-Type=application/json\n"), EndsWith("\n\n" + large)));
  EXPECT_THAT(csv.get(), AllOf(HasSubstr("=text/csv\n"), Not(HasSubstr("json"))));
}

TEST(HttpClient, FailsOrRejectsByStatus) {
  const Client client;
  const auto request = [](int status) { return Request{.url = url(fmt::format("/status/{}", status))}; };
  EXPECT_EQ(outcome_of(request(201), client), "/status/201");
  EXPECT_EQ(client.send(request(503)).status, 503);
  for (const int status : {401, 403, 408, 429, 500, 503})
    EXPECT_THAT(outcome_of(request(status), client),
                StartsWith(fmt::format("failed: GET {}: HTTP {}", request(status).url, status)));
  for (const int status : {302, 400, 404, 422})
    EXPECT_THAT(outcome_of(request(status), client),
                StartsWith(fmt::format("rejected: GET {}: HTTP {}", request(status).url, status)));
}

TEST(HttpClient, TakesNotFoundAsAnEmptyOptional) {
  const Client client;
  const auto look_up = [&client](const std::string& path) {
    Answer<std::optional<std::string>> answer;
    client.get(url(path), answer.done(), [](const Response& response) { return std::optional(response.body); });
    return answer.get();
  };
  EXPECT_EQ(look_up("/status/200"), "/status/200");
  EXPECT_EQ(look_up("/status/404"), "nothing");
  EXPECT_THAT(look_up("/status/400"), StartsWith("rejected: "));
}

TEST(HttpClient, RejectsWhatTheParserThrowsOn) {
  const Client client;
  Answer thrown;
  client.get(url("/echo"), thrown.done(), [](const Response&) -> std::string { throw std::runtime_error("no score"); });
  EXPECT_EQ(thrown.get(), "rejected: GET " + url("/echo") + ": cannot parse the response: no score");
  Answer blocked;
  client.get(url("/echo"), blocked.done(), [&](const Response&) { return client.send({.url = url("/echo")}).body; });
  EXPECT_THAT(blocked.get(), HasSubstr("must not wait"));
}

TEST(HttpClient, FailsWithoutAWholeResponse) {
  EXPECT_THAT(outcome_of({.url = url("/", "CLOSED_URL")}), AllOf(StartsWith("failed: "), HasSubstr("refused")));
  EXPECT_THAT(outcome_of({.url = url("/cut")}), StartsWith("failed: "));
  EXPECT_THAT(outcome_of({.url = url("/hang/slow")}, Client({.timeout = 50ms})),
              AllOf(StartsWith("failed: "), HasSubstr("timed out")));
  EXPECT_THAT([] { Client().send({.url = url("/cut")}); }, ThrowsMessage<TransportError>(HasSubstr("/cut")));
}

TEST(HttpClient, LimitsTheSizeOfAResponse) {
  const Client client({.timeout = Duration::max(), .largest_response = KiB(100)});
  EXPECT_THAT(outcome_of({.url = url("/bytes/102401")}, client),
              AllOf(StartsWith("rejected: "), HasSubstr("largest_response, 102400 bytes")));
  EXPECT_EQ(client.send({.url = url("/bytes/102400")}).body, std::string(102400, 'x'));
}

TEST(HttpClient, RefusesMalformedRequests) {
  const std::vector<std::pair<Request, std::string>> cases{
      {{.url = url("/echo"), .headers = {{"A", "secret\r\nB: 1"}}}, "line break"},
      {{.url = url("/echo"), .headers = {{"A", "secret\n"}}}, "line break"},
      {{.url = url("/echo"), .headers = {{"A: secret", ""}}}, "name of header 1"},
      {{.method = "GET /secret", .url = url("/echo")}, "method"},
      {{.url = url("/echo?a secret")}, "http::escape"},
      {{.url = url(std::string("/echo\0secret", 12))}, "http::escape"},
      {{.url = "file:///dev/null"}, "must start with http"},
      {{.url = url("/echo").substr(7)}, "must start with http"},
      {{.url = "http://user:secret@127.0.0.1:port/"}, "malformed URL"}};
  for (const auto& [request, cause] : cases) {
    EXPECT_THAT(outcome_of(request), AllOf(StartsWith("rejected: "), HasSubstr(cause), Not(HasSubstr("secret"))));
    EXPECT_THROW(Client().send(request), std::invalid_argument);
  }
  EXPECT_THROW(Client({.headers = {{"A", "\n"}}}), std::invalid_argument);
  EXPECT_THROW(Client({.timeout = 0ms}), std::invalid_argument);
}

TEST(HttpClient, KeepsSecretsOutOfErrors) {
  for (const std::string& target : {url("/status/500"), url("/status/400"), url("/cut"), url("/a", "CLOSED_URL")}) {
    const Request request{.url = "http://secret:secret@" + target.substr(7) + "?key=secret#secret",
                          .headers = {{"X-Key", "secret"}}};
    EXPECT_THAT(outcome_of(request), AllOf(HasSubstr("GET " + target + ": "), Not(HasSubstr("secret"))));
  }
}

TEST(HttpClient, EscapesTextForUrls) {
  EXPECT_EQ(escape("aZ0-._~"), "aZ0-._~");
  EXPECT_EQ(escape(std::string("a b/?&=#%+\0\xc3\xa9", 13)), "a%20b%2F%3F%26%3D%23%25%2B%00%C3%A9");
  EXPECT_THAT(Client().send({.url = url("/echo/" + escape("..") + "/x")}).body, StartsWith("GET /echo/%2E%2E/x\n"));
}

TEST(HttpClient, VerifiesCertificates) {
  const Client client;
  EXPECT_EQ(outcome_of({.url = url("/bytes/100000", "TRUSTED_URL")}, client), std::string(100000, 'x'));
  EXPECT_THAT(outcome_of({.url = url("/echo", "UNTRUSTED_URL")}, client),
              AllOf(StartsWith("failed: "), HasSubstr("certificate"), HasSubstr("SSL_CERT_FILE")));
}

TEST(HttpClient, ReplacesAConnectionThatTheServerClosed) {
  const Client client;
  for (int call = 0; call < 20; ++call) EXPECT_EQ(client.send({.url = url("/close")}).body, "closing");
}

TEST(HttpClient, HasAThousandCallsInFlightAndKeepsTheirConnections) {
  constexpr std::size_t kCalls = 1100;  // This is over the soft limit on open files.
  const Client client({.timeout = 100s, .connect_timeout = 100s});
  std::set<std::string> ports;
  for (int round = 0; round < 2; ++round) {
    std::vector<Answer<>> answers(kCalls);
    for (std::size_t call = 0; call < kCalls; ++call) {
      client.get(url(fmt::format("/gather/many/{}/{}", kCalls, call)), answers[call].done(),
                 [&ports](const Response& response) {
                   ports.insert(port_of(response));
                   return response.body;
                 });
    }
    for (std::size_t call = 0; call < kCalls; ++call) ASSERT_EQ(answers[call].get(), std::to_string(call));
  }
  // The last pool is not full, and the second round may favour another.
  EXPECT_THAT(ports.size(), AllOf(testing::Ge(kCalls), testing::Le(kCalls + 16)));
}

TEST(HttpClient, ServesManyThreads) {
  const Client client;
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    threads.emplace_back([client, thread] {
      for (int call = 0; call < 50; ++call) {
        const std::string path = fmt::format("/echo/{}/{}", thread, call);
        EXPECT_THAT(client.send({.url = url(path)}).body, StartsWith("GET " + path + "\n"));
      }
    });
  }
}

TEST(HttpClient, HangsUpWhenInterrupted) {
  const Client client({.timeout = 1h});
  std::jthread caller([&client](const std::stop_token& stop) {
    const InterruptScope scope(stop);
    EXPECT_THROW(client.send({.url = url("/hang/interrupted")}), Interrupted);
  });
  await_event("interrupted-began");
  caller.request_stop();
  await_event("interrupted-left");
  EXPECT_EQ(client.send({.url = url("/echo")}).status, 200);
}

TEST(HttpClient, FailsCallsInFlightWhenDestroyed) {
  Answer answer;
  {
    const Client client;
    client.get(url("/hang/destroyed"), answer.done(), body_of);
    await_event("destroyed-began");
  }
  EXPECT_THAT(answer.get(), AllOf(StartsWith("failed: "), HasSubstr("client was destroyed")));
}

TEST(HttpClient, MayBeDestroyedByItsOwnCallback) {
  auto client = std::make_unique<Client>();
  Answer hanging;
  Answer last;
  client->get(url("/hang/within"), hanging.done(), body_of);
  client->get(url("/gather/within/2/done"), last.done(), [&client](const Response& response) {
    client.reset();
    return response.body;
  });
  Client().send({.url = url("/gather/within/2/go")});
  EXPECT_EQ(last.get(), "done");
  EXPECT_THAT(hanging.get(), HasSubstr("client was destroyed"));
}

TEST(HttpClientWithFewFiles, QueuesCallsAndLeavesFilesForTheJob) {
  const Client client;
  std::vector<Answer<>> answers(500);
  for (std::size_t call = 0; call < answers.size(); ++call)
    client.get(url(fmt::format("/gather/few/10/{}", call)), answers[call].done(), body_of);
  for (std::size_t call = 0; call < answers.size(); ++call) ASSERT_EQ(answers[call].get(), std::to_string(call));
  std::vector<int> files(50);
  for (int& file : files) file = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
  for (const int file : files) EXPECT_EQ(::close(file), 0);
}

TEST(HttpClientWithFewFiles, TimesOutCallsThatAreQueued) {
  const Client client({.timeout = 200ms});
  std::vector<Answer<>> answers(200);
  for (Answer<>& answer : answers) client.get(url("/hang/queued"), answer.done(), body_of);
  for (Answer<>& answer : answers) EXPECT_THAT(answer.get(), AllOf(StartsWith("failed: "), HasSubstr("timed out")));
}

}  // namespace
}  // namespace millrace::http
