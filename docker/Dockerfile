# The image for --environment_type=docker and for Dataflow. It serves any Millrace job, which brings its own program.
#
#   millrace_boot --copy_to=image && docker build --file docker/Dockerfile --tag IMAGE image
FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY . /opt/millrace
ENTRYPOINT ["/opt/millrace/millrace_boot"]
