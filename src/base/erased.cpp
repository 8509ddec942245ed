#include "millrace/base/erased.h"

namespace millrace::detail {

std::shared_ptr<const void> share_untyped(const void* object, void (*destroy)(const void*)) {
  return {object, destroy};
}

}  // namespace millrace::detail
