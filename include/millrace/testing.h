#pragma once

// All of Millrace::testing.
// IWYU pragma: begin_exports
#include "millrace/testing/passert.h"
#include "millrace/testing/test_pipeline.h"
#include "millrace/testing/test_stream.h"
// IWYU pragma: end_exports
