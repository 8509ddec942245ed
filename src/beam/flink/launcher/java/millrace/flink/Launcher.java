package millrace.flink;

import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Collectors;
import org.apache.beam.model.jobmanagement.v1.JobApi.PipelineOptionDescriptor;
import org.apache.beam.model.pipeline.v1.RunnerApi;
import org.apache.beam.runners.flink.FlinkPipelineOptions;
import org.apache.beam.runners.flink.FlinkPipelineRunner;
import org.apache.beam.runners.fnexecution.provisioning.JobInfo;
import org.apache.beam.sdk.io.FileSystems;
import org.apache.beam.sdk.options.PipelineOptionsFactory;
import org.apache.beam.sdk.util.construction.PipelineOptionsTranslation;
import org.apache.beam.vendor.grpc.v1p69p0.com.google.protobuf.Struct;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** The main class of a job's jar. It finds the job there, and gives it to the Flink that runs it. */
public final class Launcher {
  private Launcher() {}

  public static void main(String[] arguments) throws Exception {
    FileSystems.setDefaultPipelineOptions(PipelineOptionsFactory.create());
    final RunnerApi.Pipeline pipeline = RunnerApi.Pipeline.parseFrom(read("pipeline.pb"));
    final Struct settings = Struct.parseFrom(read("options.pb"));
    refuseUnknown(settings);
    final FlinkPipelineOptions options = PipelineOptionsTranslation.fromProto(settings).as(FlinkPipelineOptions.class);
    final JobInfo job = JobInfo.create(UUID.randomUUID().toString(), options.getJobName(), "", settings);
    if (!options.isStreaming()) {
      new FlinkPipelineRunner(options, null, List.of()).run(pipeline, job);
      return;
    }

    final Struct description = Struct.parseFrom(read("deployment.pb"));
    final boolean isDeployment = description.getFieldsCount() != 0;
    final StreamExecutionEnvironment flink = new StreamTranslator(isDeployment).translate(pipeline, job, options);
    if (isDeployment) new Deployment(description).addTo(flink);
    flink.execute(options.getJobName());
  }

  private static byte[] read(String name) throws IOException {
    try (InputStream file = Launcher.class.getResourceAsStream("/millrace-job/" + name)) {
      return file.readAllBytes();
    }
  }

  /** Beam would ignore a misspelt option. */
  private static void refuseUnknown(Struct settings) {
    final Set<String> known = PipelineOptionsFactory.describe(PipelineOptionsFactory.getRegisteredOptions())
                                  .stream()
                                  .map(PipelineOptionDescriptor::getName)
                                  .collect(Collectors.toSet());
    for (String urn : settings.getFieldsMap().keySet()) {
      final String name = urn.split(":")[2];
      if (!known.contains(name)) throw new Refusal("--runner_option: the runner has no option named \"" + name + "\"");
    }
  }
}
