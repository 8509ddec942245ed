// A manifest is read or refused, even if its checksum is right, and one that is read can be written and read again.
#include "checkpoint/manifest.h"
#include "fuzz/target.h"
#include "millrace/base/hash.h"

namespace millrace::test {

void fuzz(std::string_view input) {
  constexpr std::size_t kChecksumBytes = 8;
  if (input.size() < kChecksumBytes) return;
  Encoder sealed;
  sealed.put_raw(input.substr(0, input.size() - kChecksumBytes));
  sealed.put_big_endian(detail::hash_bytes(sealed.bytes()), kChecksumBytes);
  checkpoint::Manifest manifest;
  try {
    manifest = checkpoint::decode_manifest(sealed.bytes());
  } catch (const std::runtime_error&) {
    return;
  }
  const std::string written = checkpoint::encode_manifest(manifest);
  require(checkpoint::encode_manifest(checkpoint::decode_manifest(written)) == written);
  for (const checkpoint::SavedStep& step : manifest.steps) {
    for (const auto& [name, schema] : step.schemas) {
      const detail::Evolution evolution(schema, coder_tree<checkpoint::SavedStep>());
      require(evolution.is_possible() || !evolution.obstacle().value_or(detail::Evolution::Obstacle()).cause.empty());
    }
  }
}

}  // namespace millrace::test
