#include "millrace/base/words.h"

#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <re2/re2.h>

#include <string>
#include <vector>

namespace millrace::test {
namespace {

using ::testing::ElementsAre;

std::vector<std::string> words_of(std::string_view text) {
  // An exact copy, so that a sanitizer sees any read past the end.
  const std::vector<char> bytes(text.begin(), text.end());
  const Words all = words({bytes.data(), bytes.size()});
  return {all.begin(), Words::end()};
}

TEST(Words, AreRunsOfLettersInAnyScript) {
  EXPECT_THAT(words_of("It's 2 naïve—Привет, 世界!"), ElementsAre("It", "s", "naïve", "Привет", "世界"));
  EXPECT_THAT(words_of(""), ElementsAre());
  EXPECT_THAT(words_of("@[`{_9"), ElementsAre());
}

TEST(Words, KeepTheMarksAndJoinersThatFollowALetter) {
  EXPECT_THAT(words_of("हिन्दी भाषा"), ElementsAre("हिन्दी", "भाषा"));
  EXPECT_THAT(words_of("re\u0301sume\u0301."), ElementsAre("re\u0301sume\u0301"));
  EXPECT_THAT(words_of("می\u200Cروم"), ElementsAre("می\u200Cروم"));
  EXPECT_THAT(words_of("I \u2764\uFE0F 1\uFE0F\u20E3 \u0301"), ElementsAre("I"));
}

TEST(Words, AreSeparatedByBytesThatAreNotUtf8) {
  EXPECT_THAT(words_of("fa\xE7"
                       "ade don\x92t \xC3"),
              ElementsAre("fa", "ade", "don", "t"));
}

TEST(Words, AgreeWithARegularExpressionAcrossBlockEdges) {
  const RE2 letters(R"((\p{L}[\p{L}\p{M}\x{200C}\x{200D}]*))");
  EXPECT_TRUE(rc::check([&] {
    const auto piece =
        rc::gen::element<std::string>("a", "Z", " ", "é", "世", "𐐀", "—", "😀", "\x92", "\xFF", "\xE4\xB8 ", "\u0301",
                                      "\u093F", "\u200D", "\U000E0100", std::string(31, 'w'), std::string(20, '.'));
    std::string text;
    for (const std::string& each : *rc::gen::container<std::vector<std::string>>(piece)) text += each;
    std::vector<std::string> expected;
    re2::StringPiece rest(text);
    for (std::string word; RE2::FindAndConsume(&rest, letters, &word);) expected.push_back(word);
    RC_ASSERT(words_of(text) == expected);
  }));
}

}  // namespace
}  // namespace millrace::test
