#pragma once

// This header turns messages into structs and back, and reads and writes Avro files. It is for
// programs that link Millrace::messages.
#include "millrace/avro/avro_io.h"
#include "millrace/messages/avro_format.h"
#include "millrace/messages/decode.h"
#include "millrace/messages/encode.h"
#include "millrace/messages/json_format.h"
#include "millrace/messages/protobuf_format.h"
