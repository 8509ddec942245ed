// Any message gives a value or a fault. A value can be encoded and decoded again.
#include "fuzz/target.h"
#include "messages/trials.h"

namespace millrace::test {

void fuzz(std::string_view input) {
  static const MessageTrial trial = protobuf_trial();
  trial(input);
  // Later fields replace earlier ones, so this gets past those that must be present.
  trial(trial.sample() + std::string(input));
}

}  // namespace millrace::test
