// The smallest useful program: it fails unless the squares of ten numbers add up.
#include <millrace/millrace.h>

namespace mr = millrace;

int main() {  // NOLINT(bugprone-exception-escape): ending there is this program's error report.
  mr::Pipeline p;
  const auto sum = p | mr::Create({1, 2, 3, 4, 5, 6, 7, 8, 9, 10}) | mr::Map([](int x) { return x * x; }) |
                   mr::Sum::globally() | mr::Collect();
  return p.run().get(sum) == std::vector{385} ? 0 : 1;
}
