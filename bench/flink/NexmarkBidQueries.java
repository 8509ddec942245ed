import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.core.memory.DataInputDeserializer;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.streaming.api.functions.windowing.ProcessWindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** The queries that join nothing. Each ends by taking its results' digests. */
public final class NexmarkBidQueries {
  static final Duration SIZE = Duration.ofSeconds(10);
  static final Duration PERIOD = Duration.ofSeconds(5);

  private NexmarkBidQueries() {}

  /** Something that competes, within a window, for the highest score. */
  public static final class Scored {
    public long windowEnd;
    public long score;
    public long digest;

    static Scored of(long windowEnd, long score, long digest) {
      final Scored scored = new Scored();
      scored.windowEnd = windowEnd;
      scored.score = score;
      scored.digest = digest;
      return scored;
    }
  }

  public static final class Leaders {
    public long score;
    public List<Long> digests = new ArrayList<>();

    Leaders add(long otherScore, long digest) {
      if (otherScore > score) {
        score = otherScore;
        digests.clear();
      }
      if (otherScore == score) {
        digests.add(digest);
      }
      return this;
    }

    Leaders merge(Leaders other) {
      other.digests.forEach(digest -> add(other.score, digest));
      return this;
    }
  }

  private abstract static class Highest<T> implements AggregateFunction<T, Leaders, Leaders> {
    @Override
    public Leaders createAccumulator() {
      return new Leaders();
    }

    @Override
    public Leaders getResult(Leaders leaders) {
      return leaders;
    }

    @Override
    public Leaders merge(Leaders a, Leaders b) {
      return a.merge(b);
    }
  }

  private static final class Count implements AggregateFunction<Long, Long, Long> {
    @Override
    public Long createAccumulator() {
      return 0L;
    }

    @Override
    public Long add(Long key, Long count) {
      return count + 1;
    }

    @Override
    public Long getResult(Long count) {
      return count;
    }

    @Override
    public Long merge(Long a, Long b) {
      return a + b;
    }
  }

  private static final class ScoreCount extends ProcessWindowFunction<Long, Scored, Long, TimeWindow> {
    @Override
    public void process(Long key, Context context, Iterable<Long> counts, Collector<Scored> out) {
      final long count = counts.iterator().next();
      final long end = context.window().getEnd();
      out.collect(Scored.of(end, count, NexmarkEvents.digest(key, count, end)));
    }
  }

  private static final class RoundTrip extends RichMapFunction<NexmarkEvents.Event, Long> {
    private transient TypeSerializer<NexmarkEvents.Event> serializer;
    private transient DataOutputSerializer bytes;
    private transient DataInputDeserializer in;

    @Override
    public void open(OpenContext context) {
      serializer = getRuntimeContext().createSerializer(Types.POJO(NexmarkEvents.Event.class));
      bytes = new DataOutputSerializer(1024);
      in = new DataInputDeserializer();
    }

    @Override
    public Long map(NexmarkEvents.Event event) throws IOException {
      bytes.clear();
      serializer.serialize(event, bytes);
      in.setBuffer(bytes.getSharedBuffer(), 0, bytes.length());
      return serializer.deserialize(in).digest();
    }
  }

  private static final class CountByTheClock extends KeyedProcessFunction<Long, Long, Long> {
    private transient ValueState<Long> count;

    @Override
    public void open(OpenContext context) {
      count = getRuntimeContext().getState(new ValueStateDescriptor<>("count", Types.LONG));
    }

    @Override
    public void processElement(Long bidder, Context context, Collector<Long> out) throws IOException {
      final Long soFar = count.value();
      if (soFar == null) {
        context.timerService().registerProcessingTimeTimer(context.timerService().currentProcessingTime() + 10_000);
        context.timerService().registerEventTimeTimer(Long.MAX_VALUE); // The end of the input fires no other kind.
      }
      count.update(soFar == null ? 1 : soFar + 1);
    }

    @Override
    public void onTimer(long time, OnTimerContext context, Collector<Long> out) throws IOException {
      if (count.value() != null) {
        out.collect(NexmarkEvents.digest(context.getCurrentKey()) * count.value());
      }
      count.clear();
      context.timerService().deleteEventTimeTimer(Long.MAX_VALUE);
    }
  }

  private static DataStream<NexmarkEvents.Bid> bids(DataStream<NexmarkEvents.Event> events) {
    return events.flatMap(
        (event, out) -> {
          if (event.bid != null) {
            out.collect(event.bid);
          }
        },
        Types.POJO(NexmarkEvents.Bid.class));
  }

  private static DataStream<Long> highestOfEachWindow(DataStream<Scored> all, Duration period) {
    return all.keyBy(scored -> scored.windowEnd)
        .window(TumblingEventTimeWindows.of(period))
        .aggregate(
            new Highest<Scored>() {
              @Override
              public Leaders add(Scored scored, Leaders leaders) {
                return leaders.add(scored.score, scored.digest);
              }
            })
        .flatMap((leaders, out) -> leaders.digests.forEach(out::collect), Types.LONG);
  }

  static DataStream<Long> sampleSource(DataStream<NexmarkEvents.Event> events) {
    return events.filter(event -> event.time() % 1024 == 0).map(NexmarkEvents.Event::digest);
  }

  static DataStream<Long> passThrough(DataStream<NexmarkEvents.Event> events) {
    return events.map(new RoundTrip());
  }

  static DataStream<Long> convertCurrency(DataStream<NexmarkEvents.Event> events) {
    return bids(events)
        .map(
            bid -> {
              bid.price = bid.price * 89 / 100;
              return bid;
            })
        .map(NexmarkEvents.Bid::digest);
  }

  static DataStream<Long> selectAuctions(DataStream<NexmarkEvents.Event> events) {
    return bids(events).filter(bid -> bid.auction % 123 == 0).map(bid -> NexmarkEvents.digest(bid.auction, bid.price));
  }

  static DataStream<Long> hotItems(DataStream<NexmarkEvents.Event> events) {
    return highestOfEachWindow(
        bids(events)
            .map(bid -> bid.auction)
            .keyBy(auction -> auction)
            .window(SlidingEventTimeWindows.of(SIZE, PERIOD))
            .aggregate(new Count(), new ScoreCount()),
        PERIOD);
  }

  /** Flink has no side inputs, so bids need not wait: it keeps only the highest, with a fan-out. */
  static DataStream<Long> highestBids(DataStream<NexmarkEvents.Event> events) {
    return highestOfEachWindow(
        bids(events)
            .keyBy(bid -> bid.auction % 64)
            .window(TumblingEventTimeWindows.of(SIZE))
            .aggregate(
                new Highest<NexmarkEvents.Bid>() {
                  @Override
                  public Leaders add(NexmarkEvents.Bid bid, Leaders leaders) {
                    return bid.price < leaders.score ? leaders : leaders.add(bid.price, bid.digest());
                  }
                },
                new ProcessWindowFunction<Leaders, Scored, Long, TimeWindow>() {
                  @Override
                  public void process(Long key, Context context, Iterable<Leaders> all, Collector<Scored> out) {
                    final Leaders leaders = all.iterator().next();
                    for (long digest : leaders.digests) {
                      out.collect(Scored.of(context.window().getEnd(), leaders.score, digest));
                    }
                  }
                }),
        SIZE);
  }

  /** No session reaches the count of Beam's trigger, so the default one, which is cheaper, gives the same results. */
  static DataStream<Long> userSessions(DataStream<NexmarkEvents.Event> events) {
    return bids(events)
        .map(bid -> bid.bidder)
        .keyBy(bidder -> bidder)
        .window(EventTimeSessionWindows.withGap(SIZE))
        .aggregate(new Count(), new ScoreCount())
        .map(scored -> scored.digest);
  }

  static DataStream<Long> bidsByTheClock(DataStream<NexmarkEvents.Event> events) {
    return bids(events).map(bid -> bid.bidder).keyBy(bidder -> bidder).process(new CountByTheClock());
  }
}
