#include <gmock/gmock.h>
#include <millrace/coders/coder_tree.h>
#include <millrace/coders/decimal.h>
#include <millrace/coders/print.h>

#include <cmath>
#include <functional>
#include <random>
#include <sstream>

#include "support/errors.h"

// tests/connectors/decimal_test.py checks the arithmetic on random numbers against Python's.
namespace millrace::test {
namespace {

const std::string kNines(38, '9');

static_assert(KeyType<Decimal>);
static_assert(std::is_convertible_v<std::uint64_t, Decimal>);
static_assert(!std::is_constructible_v<Decimal, double> && !std::is_constructible_v<Decimal, bool>);

std::string bytes_of(const Decimal& number) { return std::string(detail::encoded(number).bytes()); }

Decimal decoded(std::string_view bytes) {
  Decoder in(bytes);
  return decode<Decimal>(in);
}

TEST(Decimal, DoesTheSumsOfAnInvoice) {
  const Decimal net = Decimal("19.99") * 3 - Decimal("0.10");
  EXPECT_EQ(net, Decimal("59.87"));
  EXPECT_EQ((net * Decimal("0.19")).round(2), Decimal("11.38"));
  EXPECT_EQ(net / 4, Decimal("14.9675"));
  EXPECT_EQ(net.divided_by(3, 2), Decimal("19.96"));
  EXPECT_EQ(Decimal("0.1") + Decimal("0.2"), Decimal("0.3"));
  EXPECT_EQ(net.to_units(2), 5987);
  EXPECT_EQ(Decimal::from_units(5987, 2), net);
  EXPECT_LT(-net, 0);
}

TEST(Decimal, EqualNumbersEncodeAndHashAlike) {
  for (const Decimal& same : {Decimal("1.50"), Decimal("+15e-1"), Decimal("0.75") * 2, Decimal::from_units(1500, 3),
                              Decimal::from_double(1.5)}) {
    EXPECT_EQ(bytes_of(same), bytes_of(Decimal("1.5")));
    EXPECT_EQ(detail::hash_value(same), Decimal("1.5").hash());
  }
  EXPECT_EQ(bytes_of(Decimal("-0.00")), bytes_of(Decimal()));
}

/// All that can be seen of two numbers and of what is made from them, errors included.
std::vector<std::string> outcomes(const Decimal& a, const Decimal& b, int places) {
  const auto total = [&] {
    detail::DecimalTotal sum;
    for (const Decimal& each : {a, b, a}) sum.add(each);
    return sum.sum();
  };
  std::vector<std::string> seen{fmt::format("{} {} {}", a<b, a == b, a> b)};
  for (const std::function<Decimal()>& make : std::vector<std::function<Decimal()>>{
           [&] { return a; }, [&] { return a + b; }, [&] { return Decimal(a) -= b; }, [&] { return a * b; },
           [&] { return a / b; }, [&] { return a.times(b, places); }, [&] { return a.divided_by(b, places); },
           [&] { return a.round(places, Rounding::kHalfEven); },
           [&] { return Decimal::from_units(a.to_units(places), 0); }, total}) {
    try {
      const Decimal result = make();
      seen.push_back(fmt::format("{} {} {} {} {:?}", result, result.places(), result.hash(), result.to_double(),
                                 bytes_of(result)));
    } catch (const std::exception& error) {
      seen.emplace_back(error.what());
    }
  }
  return seen;
}

TEST(Decimal, ActsAlikeWithAnyCountOfZerosAtItsEnd) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed): the cases are to be the same each time.
  const auto below = [&random](int limit) { return static_cast<int>(random() % static_cast<unsigned>(limit)); };
  const auto padded = [&] {
    Decimal::Units units = 0;
    const int digits = below(Decimal::kMaxDigits + 1);
    const int zeros_from = below(digits + 1);
    for (int digit = 0; digit < digits; ++digit) units = (10 * units) + (digit < zeros_from ? below(10) : 0);
    return Decimal::from_units(below(2) == 0 ? units : -units, below(2) == 0 ? 18 : below(Decimal::kMaxDigits + 1));
  };
  for (int round = 0; round < 3'000; ++round) {
    const Decimal a = padded();
    const Decimal b = below(10) == 0 ? Decimal(a.to_string()) : padded();
    const int places = below(20);
    ASSERT_EQ(outcomes(a, b, places), outcomes(Decimal(a.to_string()), Decimal(b.to_string()), places));
  }
}

// Checkpoints hold these bytes, and find keys by these hashes.
TEST(Decimal, HasAFixedEncodingAndHash) {
  EXPECT_EQ(coder_tree<Decimal>().fingerprint(), "custom:millrace.decimal");
  EXPECT_EQ(bytes_of(Decimal("-19.99")), std::string("\x02\x9d\x1f\x00", 4));
  EXPECT_EQ(Decimal("-19.99").hash(), 0x4e049f0d339665fdU);
  for (const std::string& text : {kNines, "-" + kNines, "0." + kNines, std::string("0")})
    EXPECT_EQ(decoded(bytes_of(Decimal(text))).to_string(), text);
}

TEST(Decimal, RefusesBytesThatNoNumberEncodesTo) {
  const std::string all_ones = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
  EXPECT_THROW(decoded(std::string("\x01\x14\x00", 3)), DecodeError);  // 1.0
  EXPECT_THROW(decoded(std::string("\x27\x02\x00", 3)), DecodeError);  // 1e-39
  EXPECT_THROW(decoded('\0' + all_ones + all_ones), DecodeError);
}

TEST(Decimal, SaysWhatCannotBeDoneExactly) {
  EXPECT_THAT(message_of<std::overflow_error>([] { return Decimal(kNines) + 1; }),
              Mentions("+ 1 needs more than the 38"));
  EXPECT_THAT(message_of<std::overflow_error>([] { return Decimal("1e-20") * Decimal("1e-20"); }),
              Mentions("use times"));
  EXPECT_THAT(message_of<std::domain_error>([] { return Decimal(1) / 3; }),
              Mentions("1 / 3 is not exact", "divided_by"));
  EXPECT_THAT(message_of<std::domain_error>([] { return Decimal(1) / 0; }), Mentions("divided by zero"));
  EXPECT_THAT(message_of<std::domain_error>([] { return Decimal("1.5").to_integer(); }), Mentions("round(0)"));
  EXPECT_THROW(Decimal("1e19").to_integer(), std::overflow_error);
  EXPECT_THROW(Decimal("1e37").to_units(2), std::overflow_error);
  EXPECT_THROW(Decimal::from_double(NAN), std::domain_error);
  EXPECT_THROW(Decimal::from_double(1e300), std::overflow_error);
  EXPECT_THROW(Decimal::from_units(1, 1000), std::invalid_argument);
}

TEST(Decimal, ParsesOnlyNumerals) {
  for (const char* text : {"", "-", ".", "1e", "e5", "1.2.3", " 1", "1,5", "--1", "nan", "0x10"}) {
    EXPECT_EQ(Decimal::parse(text), std::nullopt) << text;
    EXPECT_THROW(Decimal{text}, std::invalid_argument) << text;
  }
  const std::string zeros(100'000, '0');
  EXPECT_EQ(Decimal(zeros + "7." + zeros), 7);
  EXPECT_EQ(Decimal("7" + zeros + "e-100000"), 7);
  EXPECT_EQ(Decimal("0e" + kNines), 0);
  EXPECT_THROW(Decimal::parse("1e" + kNines), std::overflow_error);
  EXPECT_THROW(Decimal::parse("1e-39"), std::overflow_error);
}

TEST(Decimal, IsPrinted) {
  const Decimal number("-12.345");
  EXPECT_EQ(fmt::format("{} {:.2f} {:.4f} {:.0f}", number, number, number, number), "-12.345 -12.35 -12.3450 -12");
  EXPECT_EQ(fmt::format("[{0:8.1f}][{0:*<8.1f}][{0:^8.1f}][{0:08.1f}]", number),
            "[   -12.3][-12.3***][ -12.3  ][-00012.3]");
  EXPECT_EQ(fmt::format("{:+.2f} {:.2f}", Decimal(3), Decimal("-0.001")), "+3.00 0.00");
  EXPECT_THROW(static_cast<void>(fmt::format(fmt::runtime("{:x}"), number)), fmt::format_error);
  EXPECT_EQ(detail::printed(std::vector{number}), "[-12.345]");
}

}  // namespace
}  // namespace millrace::test
