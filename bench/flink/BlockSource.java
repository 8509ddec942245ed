import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource;
import org.apache.flink.api.connector.source.lib.NumberSequenceSource.NumberSequenceSplit;
import org.apache.flink.api.connector.source.lib.util.IteratorSourceEnumerator;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.util.function.SerializableSupplier;

/** Readers take blocks of events in turn, and emit their own watermarks, which is cheaper than any strategy. */
final class BlockSource<T> implements Source<T, NumberSequenceSplit, Collection<NumberSequenceSplit>> {
  private static final long EVENTS_PER_POLL = 100;
  private static final long EVENTS_PER_WATERMARK = 10_000;

  /** When the first event of the latest job was asked for. */
  static final AtomicLong startedAt = new AtomicLong();

  /** Makes one reader's events, by their numbers. */
  interface Events<T> {
    T event(long number);

    long timeOf(long number);

    long watermarkBefore(long number);
  }

  private final long events;
  private final SerializableSupplier<Events<T>> makeEvents;

  BlockSource(long events, SerializableSupplier<Events<T>> makeEvents) {
    this.events = events;
    this.makeEvents = makeEvents;
    startedAt.set(0);
  }

  private final class Reader implements SourceReader<T, NumberSequenceSplit> {
    private final Events<T> maker = makeEvents.get();
    private final long othersBlocks;
    private long next;

    Reader(SourceReaderContext context) {
      othersBlocks = (context.currentParallelism() - 1) * NexmarkEvents.EVENTS_PER_BLOCK;
      next = context.getIndexOfSubtask() * NexmarkEvents.EVENTS_PER_BLOCK;
    }

    @Override
    public InputStatus pollNext(ReaderOutput<T> output) {
      if (startedAt.get() == 0) {
        startedAt.set(System.nanoTime());
      }
      for (final long end = Math.min(next + EVENTS_PER_POLL, events); next < end; next++) {
        output.collect(maker.event(next), maker.timeOf(next));
      }
      if (next % NexmarkEvents.EVENTS_PER_BLOCK == 0) {
        next += othersBlocks;
      }
      if (next % EVENTS_PER_WATERMARK == 0) {
        output.emitWatermark(new Watermark(maker.watermarkBefore(next)));
      }
      return next < events ? InputStatus.MORE_AVAILABLE : InputStatus.END_OF_INPUT;
    }

    @Override
    public List<NumberSequenceSplit> snapshotState(long checkpoint) {
      return next < events ? List.of(new NumberSequenceSplit("rest", next, events - 1)) : List.of();
    }

    @Override
    public void addSplits(List<NumberSequenceSplit> splits) {
      next = splits.get(0).from();
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
      return CompletableFuture.completedFuture(null);
    }

    @Override
    public void start() {}

    @Override
    public void notifyNoMoreSplits() {}

    @Override
    public void close() {}
  }

  @Override
  public Boundedness getBoundedness() {
    return Boundedness.BOUNDED;
  }

  @Override
  public SourceReader<T, NumberSequenceSplit> createReader(SourceReaderContext context) {
    return new Reader(context);
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> createEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context) {
    return restoreEnumerator(context, List.of());
  }

  @Override
  public SplitEnumerator<NumberSequenceSplit, Collection<NumberSequenceSplit>> restoreEnumerator(
      SplitEnumeratorContext<NumberSequenceSplit> context, Collection<NumberSequenceSplit> splits) {
    return new IteratorSourceEnumerator<>(context, splits);
  }

  @Override
  public SimpleVersionedSerializer<NumberSequenceSplit> getSplitSerializer() {
    return new NumberSequenceSource(0, 0).getSplitSerializer();
  }

  @Override
  public SimpleVersionedSerializer<Collection<NumberSequenceSplit>> getEnumeratorCheckpointSerializer() {
    return new NumberSequenceSource(0, 0).getEnumeratorCheckpointSerializer();
  }
}
