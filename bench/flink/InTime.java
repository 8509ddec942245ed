import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.cep.CEP;
import org.apache.flink.cep.functions.PatternProcessFunction;
import org.apache.flink.cep.nfa.aftermatch.AfterMatchSkipStrategy;
import org.apache.flink.cep.pattern.Pattern;
import org.apache.flink.cep.pattern.conditions.SimpleCondition;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.ProcessJoinFunction;
import org.apache.flink.util.Collector;

/**
 * What toolkit/in_time.cpp does, with Flink's own interval join and FlinkCEP.
 *
 * <p>Usage: join|pattern EVENTS WARM_UP_EVENTS PARALLELISM CHECKPOINT_DIR CHECKPOINT_INTERVAL
 */
public final class InTime {
  private static final long EVENTS_PER_MILLISECOND = 100;
  private static final long MOST_DISORDER = 32;

  public static final class Event {
    public long key;
    public long number;
    public boolean isFirstKind;

    // FlinkCEP asks that events can be compared.
    @Override
    public boolean equals(Object other) {
      return other instanceof Event event && event.number == number;
    }

    @Override
    public int hashCode() {
      return Long.hashCode(number);
    }
  }

  private static long randomBelow(long seed, long limit) {
    return Long.remainderUnsigned(NexmarkEvents.mix(seed + 0x9e3779b97f4a7c15L), limit);
  }

  private record Generator(boolean makesLogins) implements BlockSource.Events<Event> {
    @Override
    public Event event(long number) {
      final Event event = new Event();
      event.number = number;
      if (makesLogins) {
        event.key = randomBelow(number, 1000) * EVENTS_PER_MILLISECOND + number % EVENTS_PER_MILLISECOND;
        event.isFirstKind = randomBelow(-number, 10) < 3;
      } else {
        event.isFirstKind = number % 2 == 0;
        event.key = number / 2 - (event.isFirstKind ? 0 : randomBelow(number, 600_000));
      }
      return event;
    }

    @Override
    public long timeOf(long number) {
      return (number / EVENTS_PER_MILLISECOND) ^ (number % EVENTS_PER_MILLISECOND % MOST_DISORDER);
    }

    @Override
    public long watermarkBefore(long number) {
      return number / EVENTS_PER_MILLISECOND - MOST_DISORDER - 1;
    }
  }

  private static DataStream<Long> join(DataStream<Event> events) {
    return events
        .filter(event -> event.isFirstKind)
        .keyBy(event -> event.key, Types.LONG)
        .intervalJoin(events.filter(event -> !event.isFirstKind).keyBy(event -> event.key, Types.LONG))
        .between(Duration.ZERO, Duration.ofSeconds(10))
        .process(
            new ProcessJoinFunction<Event, Event, Long>() {
              @Override
              public void processElement(Event order, Event payment, Context context, Collector<Long> out) {
                out.collect(NexmarkEvents.digest(order.number, payment.number));
              }
            });
  }

  private static DataStream<Long> match(DataStream<Event> events) {
    // Flink's time limit leaves its end out, and ours includes it.
    final Pattern<Event, ?> pattern =
        Pattern.<Event>begin("failures", AfterMatchSkipStrategy.skipPastLastEvent())
            .where(SimpleCondition.of(event -> event.isFirstKind))
            .times(3)
            .followedBy("success")
            .where(SimpleCondition.of(event -> !event.isFirstKind))
            .within(Duration.ofMillis(5001));
    return CEP.pattern(events.keyBy(event -> event.key, Types.LONG), pattern)
        .process(
            new PatternProcessFunction<Event, Long>() {
              @Override
              public void processMatch(Map<String, List<Event>> match, Context context, Collector<Long> out) {
                out.collect(NexmarkEvents.digest(match.get("failures").get(0).number, match.get("success").get(0).number));
              }
            });
  }

  public static void main(String[] args) throws Exception {
    final boolean isPattern = args[0].equals("pattern");
    TimedJob.warmUpAndRun(args, Event.class, () -> new Generator(isPattern), isPattern ? InTime::match : InTime::join);
  }
}
