# The image holds the job's bundle and nothing else. From the project's folder:
#
#   cmake --build build --target my_job_bundle
#   docker build --file deploy/Dockerfile --tag my-job:1 build/bundle/my_job
#   docker run --stop-timeout=60 --volume=my-job:/var/lib/my_job my-job:1
FROM debian:12-slim
RUN install --directory --owner=65532 --group=65532 /var/lib/my_job
COPY . /opt/my_job
USER 65532:65532
WORKDIR /var/lib/my_job
VOLUME /var/lib/my_job

# No shell comes between, so SIGTERM reaches the job, which takes a checkpoint before it stops.
ENTRYPOINT ["/opt/my_job/my_job"]
CMD ["--checkpoint_dir=/var/lib/my_job/checkpoints"]
