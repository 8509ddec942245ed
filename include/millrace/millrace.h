#pragma once

// All of Millrace::core. A large program compiles faster with only the headers that it uses.
// IWYU pragma: begin_exports
#include <fmt/format.h>

#include "millrace/base/log.h"
#include "millrace/base/shared.h"
#include "millrace/base/words.h"
#include "millrace/dstream/streaming_context.h"
#include "millrace/io/channel.h"
#include "millrace/io/file_io.h"
#include "millrace/io/read_partitioned.h"
#include "millrace/io/text_io.h"
#include "millrace/metrics/metrics.h"
#include "millrace/sdk/pipeline.h"
#include "millrace/sdk/run_main.h"
#include "millrace/transforms/batch_elements.h"
#include "millrace/transforms/co_group_by_key.h"
#include "millrace/transforms/combine.h"
#include "millrace/transforms/count.h"
#include "millrace/transforms/deduplicate.h"
#include "millrace/transforms/flatten.h"
#include "millrace/transforms/group_by_key.h"
#include "millrace/transforms/group_into_batches.h"
#include "millrace/transforms/join.h"
#include "millrace/transforms/map.h"
#include "millrace/transforms/pairs.h"
#include "millrace/transforms/par_do.h"
#include "millrace/transforms/regex.h"
#include "millrace/transforms/reshuffle.h"
#include "millrace/transforms/sample.h"
#include "millrace/transforms/sources.h"
#include "millrace/transforms/statistics.h"
#include "millrace/transforms/timestamps.h"
#include "millrace/transforms/top.h"
#include "millrace/transforms/views.h"
#include "millrace/transforms/window.h"
// IWYU pragma: end_exports
