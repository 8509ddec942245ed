#include "millrace/io/transactional_sink.h"
