import java.util.concurrent.atomic.AtomicLong;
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

/**
 * Runs a query to warm up, and again against the clock, from the first event to the last result.
 *
 * <p>Usage: QUERY EVENTS WARM_UP_EVENTS PARALLELISM CHECKPOINT_DIR CHECKPOINT_INTERVAL
 */
public final class Nexmark {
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

  private static void run(String query, long events, String[] args) throws Exception {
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
    final DataStream<NexmarkEvents.Event> source =
        env.fromSource(
            new NexmarkSource(events),
            WatermarkStrategy.noWatermarks(),
            "Replay",
            TypeInformation.of(NexmarkEvents.Event.class));
    final DataStream<Long> digests =
        switch (query) {
          case "source" -> NexmarkBidQueries.sampleSource(source);
          case "0" -> NexmarkBidQueries.passThrough(source);
          case "1" -> NexmarkBidQueries.convertCurrency(source);
          case "2" -> NexmarkBidQueries.selectAuctions(source);
          case "3" -> NexmarkJoinQueries.localItems(source);
          case "4" -> NexmarkJoinQueries.priceByCategory(source);
          case "5" -> NexmarkBidQueries.hotItems(source);
          case "6" -> NexmarkJoinQueries.priceBySeller(source);
          case "7" -> NexmarkBidQueries.highestBids(source);
          case "8" -> NexmarkJoinQueries.newSellers(source);
          case "11" -> NexmarkBidQueries.userSessions(source);
          case "12" -> NexmarkBidQueries.bidsByTheClock(source);
          default -> throw new IllegalArgumentException("no such query");
        };
    digests.transform("AddUp", Types.LONG, new AddUp()).sinkTo(new DiscardingSink<>());
    env.execute("Nexmark");
  }

  public static void main(String[] args) throws Exception {
    final String query = args[0];
    final long events = Long.parseLong(args[1]);
    run(query, Long.parseLong(args[2]), args);
    run(query, events, args);
    System.out.print("checkpoints=" + checkpoints.get() + " ");
    NexmarkEvents.report(events, endedAt.get() - NexmarkSource.startedAt.get(), totalResults.get(), totalChecksum.get());
  }
}
