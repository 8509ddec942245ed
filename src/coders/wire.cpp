#include "millrace/coders/wire.h"

namespace millrace::detail {

void encode_prefixed(const CoderTree& prefix, const void* value, Encoder& out,
                     void (*encode_outermost)(const CoderTree&, const void*, Encoder&)) {
  Encoder inner;
  encode_outermost(prefix.components.at(0), value, inner);
  out.put_sized(inner.bytes());
}

}  // namespace millrace::detail
