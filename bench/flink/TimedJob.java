import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.function.SerializableSupplier;

/** Runs a query to warm up, and again against the clock, from the first event to the last result. */
final class TimedJob {
  private static final AtomicLong totalResults = new AtomicLong();
  private static final AtomicLong totalChecksum = new AtomicLong();
  private static final AtomicLong endedAt = new AtomicLong();
  private static final AtomicLong checkpoints = new AtomicLong();

  /** An operator, since a function hears of the end only after one more checkpoint. */
  private static final class AddUp extends AbstractStreamOperator<Long>
      implements OneInputStreamOperator<Long, Long>, BoundedOneInput {
    private long results;
    private long checksum;

    @Override
    public void processElement(StreamRecord<Long> digest) {
      results++;
      checksum += digest.getValue();
    }

    @Override
    public void notifyCheckpointComplete(long number) {
      checkpoints.set(number);
    }

    @Override
    public void endInput() {
      totalResults.addAndGet(results);
      totalChecksum.addAndGet(checksum);
      endedAt.set(System.nanoTime());
    }
  }

  private static <T> void run(
      String[] args, Class<T> type, BlockSource<T> source, Function<DataStream<T>, DataStream<Long>> query)
      throws Exception {
    totalResults.set(0);
    totalChecksum.set(0);
    final Configuration config = LocalFlink.configuration();
    config.setString("state.backend.type", "hashmap");
    config.setString("execution.checkpointing.dir", "file://" + args[4]);
    config.setString("execution.checkpointing.interval", args[5]);
    config.setString("pipeline.generic-types", "false");
    config.setString("restart-strategy.type", "none");
    final StreamExecutionEnvironment env =
        StreamExecutionEnvironment.createLocalEnvironment(Integer.parseInt(args[3]), config);
    query
        .apply(env.fromSource(source, WatermarkStrategy.noWatermarks(), "Events", TypeInformation.of(type)))
        .transform("AddUp", Types.LONG, new AddUp())
        .sinkTo(new DiscardingSink<>());
    env.execute(args[0]);
  }

  /** The arguments are QUERY EVENTS WARM_UP_EVENTS PARALLELISM CHECKPOINT_DIR CHECKPOINT_INTERVAL. */
  static <T> void warmUpAndRun(
      String[] args,
      Class<T> type,
      SerializableSupplier<BlockSource.Events<T>> makeEvents,
      Function<DataStream<T>, DataStream<Long>> query)
      throws Exception {
    final long events = Long.parseLong(args[1]);
    run(args, type, new BlockSource<>(Long.parseLong(args[2]), makeEvents), query);
    run(args, type, new BlockSource<>(events, makeEvents), query);
    System.out.print("checkpoints=" + checkpoints.get() + " ");
    NexmarkEvents.report(events, endedAt.get() - BlockSource.startedAt.get(), totalResults.get(), totalChecksum.get());
  }
}
