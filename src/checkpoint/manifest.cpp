#include "checkpoint/manifest.h"

#include <fmt/format.h>

#include <stdexcept>

#include "checkpoint/version_1.h"
#include "millrace/base/hash.h"
#include "millrace/coders/encode.h"

namespace millrace::checkpoint {
namespace {

constexpr std::string_view kMagic = "MILLRACE";
constexpr std::size_t kChecksumBytes = 8;

/// Version 3 is the present one without the history.
Manifest migrate_version_3(std::string_view body) {
  Encoder whole;
  whole.put_raw(body);
  encode(History{}, whole);
  Decoder in(whole.bytes());
  return decode<Manifest>(in);
}

Manifest decode_body(std::uint64_t version, std::string_view bytes) {
  Decoder body(bytes);
  if (version == kFormatVersion) return decode<Manifest>(body);
  if (version == 1 || version == 3) {
    Manifest manifest = version == 1 ? migrate_version_1(body) : migrate_version_3(bytes);
    manifest.history.captured_as = manifest.id;
    return manifest;
  }
  if (version == 2) throw ForeignFormat("has format version 2, which no release wrote and this Millrace does not read");
  throw ForeignFormat(
      fmt::format("has format version {}, and this Millrace reads only up to {}", version, kFormatVersion));
}

bool is_possible(const Blob& blob) { return blob.skipped <= blob.size && blob.offset <= blob.end(); }

}  // namespace

std::string encode_manifest(const Manifest& manifest) {
  Encoder out;
  out.put_raw(kMagic);
  out.put_big_endian(kFormatVersion, sizeof kFormatVersion);
  encode(manifest, out);
  out.put_big_endian(detail::hash_bytes(out.bytes()), kChecksumBytes);
  return std::string(out.bytes());
}

Manifest decode_manifest(std::string_view bytes) {
  if (!bytes.starts_with(kMagic) || bytes.size() < kMagic.size() + sizeof kFormatVersion + kChecksumBytes) {
    throw std::runtime_error("is damaged: it does not start as a manifest does");
  }
  const std::string_view checked = bytes.substr(0, bytes.size() - kChecksumBytes);
  if (Decoder(bytes.substr(checked.size())).get_big_endian(kChecksumBytes) != detail::hash_bytes(checked)) {
    throw std::runtime_error("is damaged: its checksum does not match");
  }
  const std::uint64_t version = Decoder(checked.substr(kMagic.size())).get_big_endian(sizeof kFormatVersion);
  Manifest manifest = decode_body(version, checked.substr(kMagic.size() + sizeof kFormatVersion));
  if (manifest.key_groups != detail::kKeyGroups) {
    throw ForeignFormat(fmt::format("divides keys among {} key groups, and this Millrace among {}", manifest.key_groups,
                                    detail::kKeyGroups));
  }
  for (const SavedStep& step : manifest.steps) {
    if (!std::ranges::all_of(step.parts, is_possible, &Part::blob))
      throw std::runtime_error("is damaged: it refers to bytes that no file can have");
  }
  return manifest;
}

}  // namespace millrace::checkpoint
