import java.io.File;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.stream.Stream;
import org.apache.beam.model.pipeline.v1.Endpoints.ApiServiceDescriptor;
import org.apache.beam.model.pipeline.v1.RunnerApi;
import org.apache.beam.runners.flink.FlinkJobInvoker;
import org.apache.beam.runners.flink.FlinkJobServerDriver;
import org.apache.beam.runners.flink.FlinkJobServerDriver.FlinkServerConfiguration;
import org.apache.beam.runners.flink.FlinkPipelineOptions;
import org.apache.beam.runners.flink.FlinkPipelineRunner;
import org.apache.beam.runners.jobsubmission.JobInvocation;
import org.apache.beam.runners.jobsubmission.JobServerDriver;
import org.apache.beam.runners.jobsubmission.PortablePipelineRunner;
import org.apache.beam.sdk.fn.server.ServerFactory;
import org.apache.beam.sdk.io.FileSystems;
import org.apache.beam.sdk.options.PipelineOptionsFactory;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.BindableService;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.Server;
import org.apache.beam.vendor.grpc.v1p69p0.io.grpc.netty.NettyServerBuilder;
import org.apache.beam.vendor.guava.v32_1_2_jre.com.google.common.util.concurrent.ListeningExecutorService;
import org.apache.flink.client.deployment.StandaloneClusterId;
import org.apache.flink.client.program.rest.RestClusterClient;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.runtime.client.JobStatusMessage;
import org.apache.flink.util.ExceptionUtils;

/**
 * Beam's job server for Flink, with two changes. It listens only on loopback, since a job runs any command that it
 * names. And cancelling a job stops it on Flink, where Beam's own only stops watching it.
 *
 * <p>It takes Beam's flags, but finds Flink's configuration only by the variable FLINK_CONF_DIR.
 */
public final class FlinkJobServer extends JobServerDriver {
  private FlinkJobServer(FlinkServerConfiguration config) {
    super(config, new Loopback(config.getPort()), new Loopback(config.getArtifactPort()), () -> new Invoker(config));
  }

  private static final class Loopback extends ServerFactory {
    private final int port;

    Loopback(int port) {
      this.port = port;
    }

    @Override
    public Server allocateAddressAndCreate(List<BindableService> services, ApiServiceDescriptor.Builder address)
        throws IOException {
      final NettyServerBuilder builder =
          NettyServerBuilder.forAddress(new InetSocketAddress(InetAddress.getLoopbackAddress(), port))
              .maxInboundMessageSize(Integer.MAX_VALUE);
      services.forEach(builder::addService);
      final Server server = builder.build().start();
      address.setUrl("localhost:" + server.getPort());
      return server;
    }

    @Override
    public Server create(List<BindableService> services, ApiServiceDescriptor address) throws IOException {
      return allocateAddressAndCreate(services, address.toBuilder());
    }
  }

  private static final class Invoker extends FlinkJobInvoker {
    Invoker(FlinkServerConfiguration config) {
      super(config);
    }

    /** The start of the id tells the submitter that it need not warn of a job left running. */
    @Override
    protected JobInvocation createJobInvocation(
        String id,
        String token,
        ListeningExecutorService executor,
        RunnerApi.Pipeline pipeline,
        FlinkPipelineOptions options,
        PortablePipelineRunner stock) {
      // Each job takes the class path with it, which is slow, and the cluster has Flink's own jars.
      final List<String> jars =
          Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
              .filter(jar -> !new File(jar).getName().startsWith("flink-"))
              .toList();
      final PortablePipelineRunner runner = new FlinkPipelineRunner(options, System.getenv("FLINK_CONF_DIR"), jars);
      final PortablePipelineRunner cancelling =
          (graph, job) -> {
            try {
              return runner.run(graph, job);
            } catch (Exception error) {
              // Any other error may mean only that this server has lost touch with a job that is well.
              if (Thread.interrupted() || ExceptionUtils.findThrowable(error, InterruptedException.class).isPresent()) {
                cancelOnFlink(options, error);
              }
              throw error;
            }
          };
      return super.createJobInvocation("cancellable-" + id, token, executor, pipeline, options, cancelling);
    }
  }

  private static void cancelOnFlink(FlinkPipelineOptions options, Exception cause) {
    final String[] master = options.getFlinkMaster().replaceFirst("^https?://", "").split(":");
    // Any other master is within this process.
    if (master.length != 2) return;
    final Configuration config = new Configuration();
    config.set(RestOptions.ADDRESS, master[0]).set(RestOptions.PORT, Integer.parseInt(master[1]));
    config.set(RestOptions.RETRY_MAX_ATTEMPTS, 1);
    try (RestClusterClient<?> flink = new RestClusterClient<>(config, StandaloneClusterId.getInstance())) {
      for (JobStatusMessage job : flink.listJobs().get()) {
        if (job.getJobName().equals(options.getJobName()) && !job.getJobState().isTerminalState()) {
          flink.cancel(job.getJobId()).get();
        }
      }
    } catch (Exception error) {
      cause.addSuppressed(error);
    }
  }

  public static void main(String[] arguments) {
    FileSystems.setDefaultPipelineOptions(PipelineOptionsFactory.create());
    final FlinkServerConfiguration config = FlinkJobServerDriver.parseArgs(arguments);
    // The expansion service would listen on every interface.
    if (config.getExpansionPort() >= 0) throw new IllegalArgumentException("give --expansion-port=-1");
    new FlinkJobServer(config).run();
  }
}
