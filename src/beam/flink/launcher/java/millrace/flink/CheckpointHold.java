package millrace.flink;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.base.ListSerializer;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.ChainingStrategy;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.LatencyMarker;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Makes a step's input stable: it passes an element on only once a completed checkpoint holds it. The watermark waits
 * with the elements, so that none comes out late.
 *
 * <p>What it releases goes ahead of the next barrier, and bundles end before a checkpoint. So the next checkpoint has
 * the element's effects, and need not hold the element.
 */
final class CheckpointHold<T> extends AbstractStreamOperator<T> implements OneInputStreamOperator<T, T> {
  private static final long serialVersionUID = 1;

  /** What came between two barriers. */
  private static final class Epoch<T> {
    final List<T> elements = new ArrayList<>();
    Watermark watermark = null;
    long checkpoint = Long.MAX_VALUE;
  }

  /** The step runs in this task, and so can still be given elements after the end of a drain. */
  private final boolean isChained;

  /** The last is the one that is being filled. */
  private transient ArrayDeque<Epoch<T>> epochs;

  /** A subtask's elements are one entry, so that they stay in order when the parallelism changes. */
  private transient ListState<List<T>> saved;

  private transient boolean hasFinished;

  CheckpointHold(boolean isChained) {
    this.isChained = isChained;
    setChainingStrategy(ChainingStrategy.ALWAYS);
  }

  @Override
  public void initializeState(StateInitializationContext context) throws Exception {
    final TypeSerializer<T> serializer = getOperatorConfig().getTypeSerializerIn(0, getUserCodeClassloader());
    saved = context.getOperatorStateStore().getListState(
        new ListStateDescriptor<>("held", new ListSerializer<>(serializer)));
    epochs = new ArrayDeque<>(List.of(new Epoch<>()));
    for (List<T> elements : saved.get()) epochs.getLast().elements.addAll(elements);
  }

  /**
   * Restored elements are stable already. They go on at once, so that they are ahead of any that another subtask now
   * gets for the same key.
   */
  @Override
  public void open() {
    if (epochs.getLast().elements.isEmpty()) return;
    closeEpoch(Long.MIN_VALUE);
    getProcessingTimeService().registerTimer(0, time -> release(Long.MIN_VALUE));
  }

  @Override
  public void processElement(StreamRecord<T> record) {
    epochs.getLast().elements.add(record.getValue());
  }

  @Override
  public void processWatermark(Watermark watermark) {
    epochs.getLast().watermark = watermark;
  }

  @Override
  public void prepareSnapshotPreBarrier(long checkpoint) {
    release(Long.MIN_VALUE);
  }

  @Override
  public void snapshotState(StateSnapshotContext context) throws Exception {
    closeEpoch(context.getCheckpointId());
    final List<T> held = new ArrayList<>();
    for (Epoch<T> epoch : epochs) held.addAll(epoch.elements);
    saved.update(List.of(held));
  }

  @Override
  public void notifyCheckpointComplete(long checkpoint) {
    if (isChained || !hasFinished) release(checkpoint);
  }

  @Override
  public void finish() {
    hasFinished = true;
  }

  private void closeEpoch(long checkpoint) {
    epochs.getLast().checkpoint = checkpoint;
    epochs.addLast(new Epoch<>());
  }

  private void release(long checkpoint) {
    while (epochs.getFirst().checkpoint <= checkpoint) {
      final Epoch<T> epoch = epochs.removeFirst();
      for (T element : epoch.elements) output.collect(new StreamRecord<>(element));
      // A job that is stopping has no later chance to end the step's bundle.
      if (!epoch.elements.isEmpty()) output.emitLatencyMarker(new LatencyMarker(0, getOperatorID(), 0));
      if (epoch.watermark != null && !hasFinished) output.emitWatermark(epoch.watermark);
    }
  }
}
