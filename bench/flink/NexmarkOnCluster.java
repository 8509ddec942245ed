import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.accumulators.LongCounter;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFilterFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;

/** Runs a query as a stream on a cluster. Usage: QUERY EVENTS PARALLELISM REST_PORT THIS_JAR */
public final class NexmarkOnCluster {
  private static final class AddUp extends RichFilterFunction<Long> {
    private final LongCounter results = new LongCounter();
    private final LongCounter checksum = new LongCounter();

    @Override
    public void open(OpenContext context) {
      getRuntimeContext().addAccumulator("results", results);
      getRuntimeContext().addAccumulator("checksum", checksum);
    }

    @Override
    public boolean filter(Long digest) {
      results.add(1L);
      checksum.add(digest);
      return false;
    }
  }

  public static void main(String[] args) throws Exception {
    final Configuration config = LocalFlink.configuration();
    config.setString("pipeline.generic-types", "false");
    final StreamExecutionEnvironment env =
        StreamExecutionEnvironment.createRemoteEnvironment("127.0.0.1", Integer.parseInt(args[3]), config, args[4]);
    env.setParallelism(Integer.parseInt(args[2]));
    final long events = Long.parseLong(args[1]);
    final BlockSource<NexmarkEvents.Event> source = new BlockSource<>(events, Nexmark.Replayed::new);
    final TypeInformation<NexmarkEvents.Event> type = TypeInformation.of(NexmarkEvents.Event.class);
    Nexmark.digestsOf(args[0], env.fromSource(source, WatermarkStrategy.noWatermarks(), "Events", type))
        .filter(new AddUp())
        .sinkTo(new DiscardingSink<>());
    final JobExecutionResult job = env.execute("Nexmark " + args[0]);
    NexmarkEvents.report(
        events,
        job.getNetRuntime() * 1_000_000,
        job.<Long>getAccumulatorResult("results"),
        job.<Long>getAccumulatorResult("checksum"));
  }
}
