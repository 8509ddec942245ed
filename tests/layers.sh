#!/usr/bin/env bash
# Fails if a folder of the library includes one that it must not know of. Usage: layers.sh SOURCE_DIR
set -euo pipefail
cd "$1"

# A layer is known by the last name of its folder. "org" is Beam's protocol.
below_engine="base coders metrics options fs graph stage state runner checkpoint"
declare -A may_include=(
  [base]=""
  [coders]="base"
  [metrics]="base"
  [options]="base"
  [fs]="base"
  [graph]="base"
  [stage]="base coders metrics fs graph"
  [state]="base coders fs graph stage"
  [runner]="base metrics options graph"
  [checkpoint]="base coders fs graph"
  [plan]="$below_engine"
  [lanes]="$below_engine plan"
  [schedule]="$below_engine plan lanes"
  [job]="$below_engine plan lanes schedule"
  [execute]="$below_engine plan lanes schedule job"
  [recovery]="$below_engine plan lanes schedule job"
  [engine]="$below_engine plan lanes schedule job execute recovery"
  [status]="base metrics options graph runner"
  [control]="base options runner"
  [sdk]="base coders metrics options graph stage runner engine plan recovery status control"
  [inspect]="base coders fs stage state checkpoint job status io"
  [command]="base coders options fs graph stage state runner checkpoint control inspect"
  [transforms]="base coders metrics graph stage sdk"
  [io]="base coders metrics options fs stage sdk transforms"
  [formats]="base coders options io"
  [parquet]="base coders fs stage transforms formats"
  [kafka]="base coders metrics sdk transforms io"
  [dstream]="base coders options fs graph stage state sdk transforms"
  [aws]="base options"
  [cloud]="base fs aws"
  [kinesis]="base coders metrics options fs graph stage sdk transforms io dstream aws"
  [msk]="base aws"
  [http]="base"
  [postgres]="base coders metrics options graph sdk transforms io formats"
  [avro]="base coders fs sdk transforms io formats"
  [protobuf]="base coders formats"
  [messages]="base coders metrics options sdk transforms io formats avro protobuf"
  [testing]="base metrics stage sdk transforms"
  [portable]="org base coders metrics options graph stage"
  [harness]="org base coders metrics fs stage state runner portable"
  [submit]="org base coders metrics fs graph stage runner portable harness"
  [flink]="org base coders metrics fs runner checkpoint plan recovery status portable submit"
  [start]="runner harness submit flink"
  [rows]="org base coders formats portable"
  [expansion]="org base coders options graph stage sdk transforms formats portable harness submit rows"
  [boot]="org base coders fs portable"
)

status=0
while IFS=: read -r file included; do
  folder=$(basename "$(dirname "$file")")
  if [[ " $folder ${may_include[$folder]?the folder $folder is not listed} " != *" $included "* ]]; then
    echo "$file must not include $included/"
    status=1
  fi
done < <(grep -roP '#include "(millrace/|beam/|connectors/|engine/(?=\w+/))?+\K\w+(?=/)' src/*/ include/millrace/*/ --exclude-dir=page)
exit $status
